"""Search and fetch, over both tiers."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from more_itertools import flatten

from memstream import wire
from memstream_workers.context import domains, recap
from memstream_workers.context.brief import Brief
from memstream_workers.context.builder import BuiltContext, build_context
from memstream_workers.domain import identity
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.index.index import Index
from memstream_workers.index.sessions import around
from memstream_workers.models.loader import ModelLoader
from memstream_workers.models.rerank import CANDIDATES, Reranker
from memstream_workers.ranking.query import Query, Ranked
from memstream_workers.ranking.ranking import rank
from memstream_workers.ranking.reasons import DESCRIPTIONS
from memstream_workers.ranking.timeline import timeline
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.feed import of_scopes
from memstream_workers.scopes.reading import IndexCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.caller import Caller
from memstream_workers.services.cursors import from_cursor
from memstream_workers.services.read import notes, present, queries
from memstream_workers.services.write.touches import Touches
from memstream_workers.support import metrics

T = TypeVar("T")


@dataclass
class Recall:
    indexes: IndexCache
    headers: ScopeCache
    directory: Directory
    submitter: Submitter
    touches: Touches
    model: ModelLoader
    reranker: Reranker | None = None

    async def read(
        self,
        scopes: Sequence[Scope],
        after: str | None,
        use: Callable[[list[Index]], T],
        *,
        hurry: bool = False,
    ) -> tuple[T, wire.Read]:
        """Call `use` in a thread with the scopes' indexes, perhaps more than once.

        Also says what it could not see. With `hurry`, work that the scopes await goes first.
        """
        status = wire.Read()
        if after and not await self.submitter.in_time(from_cursor(after), of_scopes(*scopes)):
            status.cursor = after
            status.warnings.append("the write named by `after` has not been applied yet")
        scope_metas = await self.directory.scope_metas(scopes)
        if hurry:
            self.touches.hurry(scope_metas)
        result, unreadable = await self.indexes.read(scopes, scope_metas, use)
        status.warnings += unreadable
        status.partial = bool(status.warnings)
        return result, status

    async def ask(
        self,
        scopes: Sequence[Scope],
        after: str | None,
        query: Query,
        use: Callable[[list[Index], Query], T],
    ) -> tuple[T, wire.Read]:
        """As `read`, and `use` is also given the query with its deep vector.

        If it has none, the answer says so. That leaves out no memory, so it is not `partial`.
        """
        embedded = await self.model.embed(query)
        result, status = await self.read(
            scopes, after, lambda indexes: use(indexes, embedded.get()), hurry=True
        )
        status.warnings += embedded.warnings
        return result, status

    async def search(
        self,
        caller: Caller,
        request: wire.SearchRequest,
        where: Callable[[Memory], bool] | None = None,
    ) -> wire.SearchResult:
        scopes = [caller.scope(name, "read") for name in request.scope_names()]
        asked, reranker = replace(queries.of_search(request), where=where), self.reranker
        widened = replace(asked, limit=max(asked.limit, CANDIDATES)) if reranker else asked

        def find(indexes: list[Index], query: Query) -> tuple[list[Ranked], dict[int, set[str]]]:
            ranked = notes.with_later_notes(indexes, query, rank(indexes, query))
            noted = {each.index for each in ranked if each.memory.header.layer == "note"}
            explained = noted if request.explain else ()
            return ranked, {n: notes.standing_ids(indexes[n], asked) for n in explained}

        with metrics.SEARCH_LATENCY.time():
            (ranked, standing), status = await self.ask(scopes, request.after, widened, find)
            if reranker:
                ranked = await asyncio.to_thread(reranker.reorder, asked.text, ranked)
                ranked = notes.later_first(ranked, asked.limit)
        self.touches.note((scopes[each.index], each.memory) for each in ranked)
        hits = [present.hit(scopes[each.index], each, explain=request.explain) for each in ranked]
        for hit, each in zip(hits, ranked, strict=True) if request.explain else ():
            hit.via = list(each.via) or None
            if hit.layer == "note":
                hit.standing = hit.id in standing[each.index]
                hit.grounds = notes.grounds_of(each.memory)
        signals = {name: DESCRIPTIONS[name] for hit in hits for name in hit.explain or ()}
        return wire.SearchResult(hits=hits, signals=signals or None, **dict(status))

    async def context(self, caller: Caller, request: wire.ContextRequest) -> wire.Context:
        names = request.scope_names()
        scopes = [caller.scope(name, "read") for name in names]

        def build(indexes: list[Index], query: Query) -> BuiltContext:
            brief = Brief(
                max_tokens=request.max_tokens,
                session=request.session,
                user=request.user,
                environment=request.environment or {},
                shares={names.index(name): part for name, part in (request.shares or {}).items()},
                omit=request.omit,
                seen=request.seen,
                recap_examples=self.model.anchors(recap.EXAMPLES),
                domains=self.model.anchors(domains.DOMAINS),
            )
            return build_context(indexes, query, brief)

        built, status = await self.ask(scopes, request.after, queries.of_context(request), build)
        shown = [(scopes[index], memory) for index, memory in built.sources]
        self.touches.note(shown)
        sources = [
            wire.Source(id=memory.content.id, scope=scope.name, layer=memory.header.layer)
            for scope, memory in shown
        ]
        omitted = (present.memory(scopes[index], note) for index, note in built.omitted)
        return wire.Context(
            text=built.text,
            tokens=built.tokens,
            sources=sources,
            parts=[present.part(scopes, part, explain=request.explain) for part in built.parts],
            omitted_constraints=len(built.omitted),
            omitted=list(omitted) if request.explain else None,
            **dict(status),
        )

    async def timeline(self, caller: Caller, request: wire.TimelineRequest) -> wire.Timeline:
        """Reading a timeline, like reading a session, does not make its memories hot."""
        scopes = [caller.scope(name, "read") for name in request.scope_names()]
        query = replace(queries.filtered(request, request.query), limit=request.limit)
        found, status = await self.read(
            scopes,
            request.after,
            lambda indexes: timeline(indexes, query, request.hops),
        )
        return wire.Timeline(
            subjects=found.subjects,
            memories=[present.step(scopes[n], memory, via) for n, memory, via in found.steps],
            omitted=found.omitted,
            unfollowed=[
                wire.Unfollowed(link=via[-1], via=list(via[:-1]), reason=reason, memories=count)
                for via, reason, count in found.unfollowed
            ],
            unexamined=found.unexamined,
            **dict(status),
        )

    async def fetch(self, caller: Caller, request: wire.FetchRequest) -> wire.FetchResult:
        scope = caller.scope(request.scope, "read")
        wanted = [identity.memory_key(id_) for id_ in dict.fromkeys(request.ids)]

        def pick(indexes: list[Index]) -> tuple[list[Memory], list[Memory], list[Memory]]:
            asked, now = _shown(indexes[0], wanted), time.time()
            later = flatten(notes.later_notes(indexes[0], memory) for memory in asked)
            brought = {m.header.key: m for m in later if m.header.key not in wanted}
            found = asked
            if request.around:
                near = (around(indexes[0], memory, request.around, clock=now) for memory in asked)
                found = list({memory.header.key: memory for memory in flatten(near)}.values())
            return asked, found, list(brought.values())

        (asked, found, brought), status = await self.read([scope], request.after, pick)
        self.touches.note((scope, memory) for memory in asked)
        span = request.start, sys.maxsize if request.end is None else request.end
        memories = [present.memory(scope, memory, span) for memory in found]
        memories += [present.memory(scope, memory) for memory in brought]
        return wire.FetchResult(memories=memories, **dict(status))

    async def by_keys(
        self, scope: Scope, wanted: Sequence[str], after: str | None = None
    ) -> tuple[list[Memory], wire.Read]:
        return await self.read([scope], after, lambda indexes: _shown(indexes[0], wanted))


def _shown(index: Index, keys: Sequence[str]) -> list[Memory]:
    searched = (memory for memory in index.get(keys) if memory.header.layer in ("episode", "note"))
    return [memory for memory in searched if memory.header.shown(time.time())]

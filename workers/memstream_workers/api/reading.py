"""Search and fetch, over both tiers."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from memstream import wire
from memstream_workers import keys, metrics
from memstream_workers.api import present
from memstream_workers.api.access import Caller
from memstream_workers.api.cursors import from_cursor
from memstream_workers.api.touches import Touches
from memstream_workers.keys import Scope
from memstream_workers.memory import Memory
from memstream_workers.runtime import Runtime
from memstream_workers.scopes.mirror import View
from memstream_workers.search.context import Context, build_context
from memstream_workers.search.index import Index
from memstream_workers.search.query import Query, Ranked
from memstream_workers.search.ranking import rank

T = TypeVar("T")


class Reading:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.touches = Touches(runtime)

    async def read(
        self, scopes: Sequence[Scope], after: str | None, use: Callable[[list[Index]], T]
    ) -> tuple[T, wire.Read]:
        """Call `use` in a thread with the scopes' indexes. Also says what it could not see."""
        runtime, status = self._runtime, wire.Read()
        if after and not await runtime.news.wait(from_cursor(after), runtime.wait_timeout_s):
            status.cursor = after
            status.warnings.append("the write named by `after` has not been applied yet")

        def run(views: list[View]) -> T:
            status.warnings += [why for view in views for why in view.state.unreadable.values()]
            return use([view.index for view in views])

        result = await runtime.views.views(scopes, run)
        status.partial = bool(status.warnings)
        return result, status

    def embedded(self, query: Query) -> Query:
        """Blocks. Search goes on without the deep model while that is loading or failing."""
        model = self._runtime.model.loaded
        if model is None or not query.text.strip():
            return query
        try:
            return replace(query, deep=model.embed_query(query.text))
        except Exception:
            metrics.ERRORS.labels("embedding").inc()
            return query

    async def search(self, caller: Caller, request: wire.SearchRequest) -> wire.SearchResult:
        scopes = [caller.scope(name, "read") for name in request.scope_names()]

        def run(indexes: list[Index]) -> list[Ranked]:
            return rank(indexes, self.embedded(_query(request)))

        with metrics.SEARCH_LATENCY.time():
            ranked, status = await self.read(scopes, request.after, run)
        self.touches.note((scopes[each.index], each.memory) for each in ranked)
        hits = [present.hit(scopes[each.index], each, explain=request.explain) for each in ranked]
        return wire.SearchResult(hits=hits, **dict(status))

    async def context(self, caller: Caller, request: wire.ContextRequest) -> wire.Context:
        scopes = [caller.scope(name, "read") for name in request.scope_names()]

        def run(indexes: list[Index]) -> Context:
            return build_context(
                indexes,
                self.embedded(Query(request.query, _now(request), layers=request.layers or None)),
                session=request.session,
                max_tokens=request.max_tokens,
                environment=request.environment,
            )

        built, status = await self.read(scopes, request.after, run)
        shown = [(scopes[index], memory) for index, memory in built.sources]
        self.touches.note(shown)
        sources = [
            wire.Source(id=memory.content.id, scope=scope.name, layer=memory.header.layer)
            for scope, memory in shown
        ]
        return wire.Context(text=built.text, tokens=built.tokens, sources=sources, **dict(status))

    async def fetch(self, caller: Caller, request: wire.FetchRequest) -> wire.FetchResult:
        scope = caller.scope(request.scope, "read")

        def run(indexes: list[Index]) -> list[Memory]:
            found = (indexes[0].get(keys.memory_key(id_)) for id_ in dict.fromkeys(request.ids))
            now = time.time()
            return [
                memory
                for memory in found
                if memory and memory.header.layer in ("episode", "note")
                if not memory.header.expired(now)
            ]

        found, status = await self.read([scope], request.after, run)
        self.touches.note((scope, memory) for memory in found)
        span = request.start, 1 << 62 if request.end is None else request.end
        memories = [present.memory(scope, memory, span) for memory in found]
        return wire.FetchResult(memories=memories, **dict(status))


def _epoch(moment: datetime | None) -> float | None:
    return None if moment is None else moment.timestamp()


def _now(request: wire.Reading) -> float:
    return time.time() if request.now is None else request.now.timestamp()


def _query(request: wire.SearchRequest) -> Query:
    return Query(
        text=request.query,
        now=_now(request),
        limit=request.limit,
        since=_epoch(request.since),
        until=_epoch(request.until),
        session=request.session,
        kinds=request.kinds or None,
        roles=request.roles or None,
        layers=request.layers or None,
        actor=request.actor,
        agent=request.agent,
        tool=request.tool,
        metadata=request.metadata or None,
        min_relevance=request.min_relevance,
        half_life_s=None if request.half_life is None else request.half_life.total_seconds(),
    )

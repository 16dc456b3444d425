"""Forgetting, and counting what a forget took or, in a dry run, would take."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from more_itertools import chunked
from msgspec.structs import replace as amend

from memstream import wire
from memstream.errors import Unavailable
from memstream_workers.domain import identity
from memstream_workers.domain.filters import Condition, Selector, condition_of
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import UNSEARCHED, Memory
from memstream_workers.domain.note import Statement, callers_metadata
from memstream_workers.domain.policy import UNCHECKED
from memstream_workers.domain.records import Forget
from memstream_workers.domain.state import ScopeState
from memstream_workers.index.index import Index
from memstream_workers.index.segment import EPISODE
from memstream_workers.ranking.listing import ListQuery, Phrase
from memstream_workers.scopes.feed import of_scopes
from memstream_workers.services.caller import Caller
from memstream_workers.services.cursors import to_cursor
from memstream_workers.services.read import present, queries
from memstream_workers.services.read.recall import Recall

# Ingest applies these filters itself, in log order, so they also cover events that are still in
# the log. For any other filter, the API finds the memories and names them by key.
_KNOWN_TO_INGEST = {"session", "actor", "metadata"}
HIDDEN_TOO = -1
"""A time so early that a read at it also sees the memories that are hidden."""
_UNFINISHED = (
    "the forget is unfinished: some cold memories could not be read, and may match it. "
    "The other matches are forgotten. Send it again once the cold store answers"
)


async def forget(recall: Recall, caller: Caller, request: wire.ForgetRequest) -> wire.Forgotten:
    scope, selection = caller.scope(request.scope, "write"), _Selection.of(request)
    if request.filters() <= _KNOWN_TO_INGEST and not request.dry_run:
        return await _apply(recall, scope, [_record(scope, request, selection.keys)])

    if not await recall.submitter.caught_up_with(scope):
        raise Unavailable("nothing was forgotten: ingest has yet to apply earlier writes")
    doomed, status = await recall.read([scope], None, selection.among)
    if request.dry_run:
        shown = [memory for memory in doomed if memory.header.layer != UNSEARCHED]
        episodes = sum(memory.header.layer == "episode" for memory in shown)
        result = wire.Forgotten(
            cursor=to_cursor({}), episodes=episodes, notes=len(shown) - episodes
        )
        shown = [memory for memory in shown if not memory.header.hidden]
        result.memories = [present.memory(scope, memory) for memory in shown[: wire.MAX_HITS]]
    else:
        runs = chunked((memory.header.key for memory in doomed), wire.MAX_IDS)
        result = await _apply(recall, scope, [Forget.of(scope, time.time(), keys=r) for r in runs])
        if status.partial:
            raise Unavailable(_UNFINISHED)
    result.warnings = status.warnings
    return result


def _record(scope: Scope, request: wire.ForgetRequest, keys: list[str] | None) -> Forget:
    tags, selector = identity.tags(request.session, request.actor, request.metadata or {}), None
    if request.metadata:
        named = identity.tags(request.session, request.actor, {})
        selector = Selector(named, condition_of(request.metadata))
    return Forget.of(scope, time.time(), keys=keys, tags=tags, selector=selector)


async def _apply(recall: Recall, scope: Scope, records: Sequence[Forget]) -> wire.Forgotten:
    log, name = recall.submitter.log, uuid.uuid4().hex[:12]
    ends = await log.source_ends(scope.tenant)
    offsets = await log.append([amend(each, request=name, source_ends=ends) for each in records])
    done = await recall.submitter.in_time(offsets, of_scopes(scope))
    result = wire.Forgotten(cursor=to_cursor(offsets), pending=not done)

    def went(state: ScopeState) -> tuple[int, int]:
        """Each record leaves one tombstone, which is the evidence that it is in effect."""
        own = {each.position: each for each in state.tombstones.values() if each.request == name}
        if len(own) < sum(record.keys != [] for record in records):
            raise Unavailable("the forget could not be applied: see the dead letters")
        if not own.keys().isdisjoint(state.value_of(UNCHECKED, ())):
            raise Unavailable(_UNFINISHED)
        return sum(each.episodes for each in own.values()), sum(each.notes for each in own.values())

    if not result.pending:
        result.episodes, result.notes = await recall.headers.state(scope, went)
    return result


@dataclass(frozen=True)
class _Selection:
    listing: ListQuery
    keys: list[str] | None
    in_history: Phrase | None
    """Also select the notes' earlier texts that hold this, which no search shows."""
    on_notes: Condition | None
    """A note must meet this with the metadata that a caller gave it."""

    @classmethod
    def of(cls, request: wire.ForgetRequest) -> "_Selection":
        query, filters = queries.filtered(request), request.filters()
        on_notes = None
        if not request.layers and request.metadata:
            on_notes = condition_of(request.metadata)
        # A note goes with its episodes.
        elif not request.layers and filters and filters <= _KNOWN_TO_INGEST:
            query = replace(query, layers=["episode"])
        return cls(
            ListQuery(replace(query, clock=HIDDEN_TOO), request.containing),
            None if request.ids is None else [identity.memory_key(id_) for id_ in request.ids],
            Phrase(request.containing) if request.containing and len(filters) == 1 else None,
            on_notes,
        )

    def among(self, indexes: list[Index]) -> list[Memory]:
        """The selected memories and all that was derived from them, oldest first."""
        (index,), now = indexes, time.time()
        found = self.listing.of(index) if self.keys is None else index.get(self.keys)
        doomed = {memory.header.key: memory for memory in found if self._meets(memory)}
        rows = index.in_order(index.shown(HIDDEN_TOO) & (index.rows["layer"] != EPISODE))
        derived = index.bodies.scan(rows)
        doomed |= {m.header.key: m for m in derived if self._follows(m, doomed)}
        live = (memory for memory in doomed.values() if not memory.header.expired(now))
        return sorted(live, key=lambda memory: memory.place)

    def _meets(self, memory: Memory) -> bool:
        if self.on_notes is None or memory.header.layer == "episode":
            return True
        metadata = callers_metadata(memory.content)
        return bool(metadata) and self.on_notes.holds(metadata)

    def _follows(self, memory: Memory, doomed: dict[str, Memory]) -> bool:
        if any(key in doomed for key, _ in memory.header.sources):
            return True
        if memory.header.layer != UNSEARCHED or memory.content.session is not None:
            return False
        past = Statement.of(memory.content)
        is_draft = past.status == "edited" and identity.memory_key(past.successor or "") in doomed
        return is_draft or (self.in_history is not None and self.in_history.is_in(memory))

"""The dreaming role: decides from the scopes' metadata which are due, and dreams them in turn."""

import asyncio
import time
from dataclasses import dataclass
from typing import Literal

from memstream.errors import Unavailable
from memstream_workers.domain.categories import WHOLE_TENANT
from memstream_workers.domain.documents import Checkpoint
from memstream_workers.domain.due import undreamt
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.priority import Priority, priority_of
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.due_queue import DueQueue
from memstream_workers.scopes.fair_queue import FairQueue
from memstream_workers.services.notes.dreaming.dreamer import Dreamer
from memstream_workers.stores.hot.selections import to_dream
from memstream_workers.stores.log.base import Owns
from memstream_workers.support import metrics, progress
from memstream_workers.support.faults import RestingScopes
from memstream_workers.support.retry import until_available

_LOOK_EVERY_S = 0.5
_PREPARE_EVERY_S = 60

Need = Literal["now", "due", "if a session is quiet"]


@dataclass(frozen=True, slots=True)
class Schedule:
    every_s: float
    quiet_s: float


def need(scope_meta: ScopeMetadata, schedule: Schedule, now: float) -> Need | None:
    urgent, since, _, outdated = undreamt(scope_meta)
    if urgent or outdated:
        return "now" if urgent else "due"
    if since is None:
        return None
    if now >= min(since + schedule.every_s, scope_meta.last_accepted + schedule.quiet_s):
        return "due"
    return "if a session is quiet" if now >= since + schedule.quiet_s else None


def first_need(scope_meta: ScopeMetadata, schedule: Schedule) -> float | None:
    """From when `need` is not None."""
    urgent, since, _, outdated = undreamt(scope_meta)
    if urgent or outdated:
        return 0 if urgent else scope_meta.last_accepted
    if since is None:
        return None
    return min(since + schedule.every_s, min(since, scope_meta.last_accepted) + schedule.quiet_s)


class DreamingWorker:
    def __init__(
        self,
        dreamer: Dreamer,
        scopes: ScopeCache,
        directory: Directory,
        schedule: Schedule,
        owns: Owns,
    ) -> None:
        self._dreamer = dreamer
        self._scopes = scopes
        self._directory = directory
        self._schedule = schedule
        self._resting = RestingScopes("dreaming")
        self._looked: dict[Scope, float] = {}
        self._due_queue = DueQueue(directory, owns, to_dream(provisional=False), self._when)
        self._queue = FairQueue()
        self._prepared = False
        """Whether the note model has loaded, so that what the fallback read is due again."""
        self._prepare_at = 0.0
        self._met_provisional = False

    def _when(self, scope_meta: ScopeMetadata) -> float | None:
        if scope_meta.scope == WHOLE_TENANT:
            return None
        when = first_need(scope_meta, self._schedule)
        if when == 0 or not undreamt(scope_meta).provisional:
            return when
        self._met_provisional = True
        return scope_meta.last_accepted if self._prepared else when

    async def _prepare(self) -> None:
        """Asking loads the model, so it is done only while some scope awaits that."""
        if not self._met_provisional and time.monotonic() >= self._prepare_at:
            self._met_provisional = (await self._directory.tally(None)).provisional > 0
            self._prepare_at = time.monotonic() + _PREPARE_EVERY_S
        if self._met_provisional and await self._dreamer.prepared():
            self._prepared = True
            self._due_queue.widen(to_dream(provisional=True))

    async def run(self) -> None:
        with progress.watching("dreaming"):
            while True:
                await until_available("dreaming", self._round)
                progress.made("dreaming")
                await asyncio.sleep(_LOOK_EVERY_S)

    async def _round(self) -> None:
        """One batch of each due scope, cut short so that an urgent one never waits for long."""
        await self._enqueue()
        look_again = time.monotonic() + 4 * _LOOK_EVERY_S
        while self._queue and time.monotonic() <= look_again:
            scope, now = self._queue.pop(), time.time()
            scope_meta = self._due_queue.get(scope.key)
            if scope_meta and self._due_queue.is_due(scope.key, now):
                await self._dream(scope, need(scope_meta, self._schedule, now) or "due")
        if not self._resting.keys():
            metrics.LAST_SUCCESS.labels("dreaming").set_to_current_time()

    async def _enqueue(self) -> None:
        if not self._prepared:
            await self._prepare()
        now, due_queue = time.time(), self._due_queue
        for scope_meta in await due_queue.due(now, skip=self._resting.keys() | self._busy(now)):
            is_urgent = due_queue.is_due((scope := scope_meta.owner).key, 0)
            self._queue.put(scope, Priority.URGENT if is_urgent else priority_of(scope_meta, now))
        self._looked = {s: at for s, at in self._looked.items() if due_queue.is_due(s.key, now)}

    def _busy(self, now: float) -> set[str]:
        """Those that were just found to have no quiet session, and must not crowd out the rest."""
        return {
            scope.key
            for scope, at in self._looked.items()
            if now - at < self._schedule.quiet_s / 2
            and (scope_meta := self._due_queue.get(scope.key))
            and need(scope_meta, self._schedule, now) == "if a session is quiet"
        }

    async def _has_quiet_session(self, scope: Scope) -> bool:
        """In a scope that is busy as a whole."""
        now, quiet_s = time.time(), self._schedule.quiet_s
        self._looked[scope] = now
        return await self._scopes.state(scope, _earliest_last_word) <= now - quiet_s

    async def _dream(self, scope: Scope, why: Need) -> None:
        try:
            with self._resting.on_fault(scope.key):
                if why != "if a session is quiet" or await self._has_quiet_session(scope):
                    self._looked[scope] = time.time()
                    await self._dreamer.dream(scope, batches=1)
        except Unavailable as error:
            # It may be this scope's own outage, such as a segment that cannot be read.
            self._resting.add(scope.key, error)


def _earliest_last_word(state: ScopeState) -> float:
    """Of the sessions with episodes to dream, when the one that fell silent first did so."""
    read = Checkpoint.of(state).read
    last: dict[tuple[str, ...], float] = {}
    for stored in state.memories.values():
        header = stored.header
        if header.version > read and header.layer == "episode":
            last[header.tags[:1]] = max(header.accepted, last.get(header.tags[:1], 0))
    return min(last.values(), default=0)

"""A pass over one scope: read what is new, propose the changes, and move the checkpoint."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakValueDictionary

from msgspec.structs import replace

from memstream.errors import Unavailable
from memstream_workers.domain import identity
from memstream_workers.domain.categories import Category
from memstream_workers.domain.documents import Checkpoint, Latest, Switches
from memstream_workers.domain.feedback import reputation
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import FORMAT, Statement
from memstream_workers.domain.policy import in_runs
from memstream_workers.domain.records import Dreamt, Write, in_parts
from memstream_workers.extraction import plan
from memstream_workers.extraction.backend import Backend, Extraction, Guidance, ModelFailed
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.notes.categories import in_force
from memstream_workers.services.notes.dreaming.episodes import neighbours, with_keys
from memstream_workers.services.notes.dreaming.heeding import Heeding
from memstream_workers.services.notes.dreaming.recap import recap
from memstream_workers.services.notes.snapshot import Moved, NoteSnapshot, read_all, read_notes
from memstream_workers.support import metrics

_BATCH_CHARS = 4_000_000
_ATTEMPTS = 10
_SAMPLED = 50
_BUSY = "the scope kept changing under the pass; try again"


@dataclass(slots=True)
class _Batch:
    episodes: list[Memory]
    keys: frozenset[str]
    categories: list[Category]
    reading: Extraction


class Dreamer:
    """Any number may run on one scope: the log lets only one of two rival proposals apply."""

    def __init__(
        self, scopes: ScopeCache, log: Submitter, backend: Backend, heeding: Heeding
    ) -> None:
        self._scopes = scopes
        self._log = log
        self._backend = backend
        self._heeding = heeding
        self._locks: WeakValueDictionary[Scope, asyncio.Lock] = WeakValueDictionary()
        self._failing: set[Scope] = set()
        """The back end has failed on these, and they have not caught up since."""

    async def prepared(self) -> bool:
        return await self._backend.prepared()

    async def dream(
        self, scope: Scope, *, batches: int | None = None, again: bool = False
    ) -> Counter[str]:
        """Read all that was applied before this call. A failure keeps the checkpoint.

        With `again`, that includes what was read before, whose notes give way to the new ones.
        """
        outcomes: Counter[str] = Counter()
        try:
            async with self._locks.setdefault(scope, asyncio.Lock()):
                await self._rewind(scope, again)
                with self._heeding.readers.sharing():
                    await self._catch_up(scope, outcomes, batches)
        except Exception as error:
            metrics.ERRORS.labels("dreaming").inc()
            if isinstance(error, ModelFailed):
                self._failing.add(scope)
            raise
        return outcomes

    async def _rewind(self, scope: Scope, wholly: bool) -> None:
        """Move the checkpoint back to the start, or to where the note model has yet to read."""
        for _ in range(_ATTEMPTS):
            stored, latest, switches = await self._scopes.state(
                scope, lambda state: (Checkpoint.of(state), Latest.of(state), Switches.of(state))
            )
            if not switches.dreaming:
                return
            checkpoint = replace(stored, format=FORMAT)
            if stored.is_outdated and self._backend.is_free and await self._was_quoted(scope):
                checkpoint = replace(checkpoint, provisional=-1)
            read = -1 if wholly else checkpoint.provisional
            if read is not None and read < stored.read and (wholly or await self.prepared()):
                again = max(stored.again, stored.read)
                checkpoint = replace(checkpoint, read=read, again=again, provisional=None)
            if checkpoint == stored or await self._submit(scope, latest.change, [], [], checkpoint):
                return
        raise Unavailable(_BUSY)

    async def _was_quoted(self, scope: Scope) -> bool:
        """Whether the default back end made the notes. It must not replace a language model's."""
        notes = plan.dreamt((await read_notes(self._scopes, scope)).statements)[:_SAMPLED]
        keys = {source.key for note in notes for source in note.sources}
        sources = await self._scopes.state(scope, lambda state: with_keys(state, keys))
        return plan.are_quotations(notes, await read_all(self._scopes, scope, sources))

    async def _submit(
        self, scope: Scope, follows: str, writes: list[Write], removals: list[str], to: Checkpoint
    ) -> bool:
        """False if something else changed the notes first."""
        records = [
            replace(each, saw_removal=to.removal)
            for each in _records(scope, follows, writes, removals)
        ]
        records[-1] = replace(
            records[-1],
            read=to.read,
            removal=to.removal,
            again=to.again,
            provisional=to.provisional,
            format=to.format,
        )
        await self._log.submit(*records)
        return (await self._scopes.state(scope, Checkpoint.of)).change == records[-1].change

    async def _catch_up(self, scope: Scope, outcomes: Counter[str], batches: int | None) -> None:
        goal: int | None = None
        batch: _Batch | None = None
        snapshot: NoteSnapshot | None = None
        failures = done = 0
        while failures < _ATTEMPTS:
            # One more than a batch, to tell whether it is the last.
            wanted = self._backend.batch + 1
            snapshot = await read_notes(self._scopes, scope, unread=wanted, earlier=snapshot)
            goal = snapshot.position if goal is None else goal
            if not snapshot.switches.dreaming:
                outcomes["paused"] += 1
                return
            if not goal:
                return
            if snapshot.unreadable_through > snapshot.checkpoint.read:
                raise Unavailable("a cold segment that may hold new episodes cannot be read")
            unread = [stored for stored in snapshot.unread if stored.header.version <= goal]
            taken = next(in_runs(unread, self._backend.batch, _BATCH_CHARS), [])
            # The checkpoint also passes expired episodes, or the backlog would never clear.
            newest = max(snapshot.checkpoint.read, min(goal, snapshot.last_episode))
            read = newest if len(taken) == len(unread) else taken[-1].header.version
            try:
                new = await read_all(self._scopes, scope, taken)
                # This comes first, so that no back end sees what someone asked to forget.
                if hidden := await self._heeding.heed(scope, snapshot, new):
                    outcomes["hidden"] += hidden
                    goal = None  # Read on to the new end, for the rest of any episode that was cut.
                    continue
                batch = await self._read(scope, snapshot, new, batch)
                applied = await self._propose(scope, snapshot, batch, read, len(taken))
            except Moved:
                applied = None
                await self._scopes.changed(0.25)
            if applied is None:
                failures += 1
                continue
            outcomes += applied
            failures, done = 0, done + 1
            if len(taken) == len(unread):
                self._failing.discard(scope)
            if len(taken) == len(unread) or done == batches:
                return
        raise Unavailable(_BUSY)

    async def _read(
        self, scope: Scope, snapshot: NoteSnapshot, taken: list[Memory], last: _Batch | None
    ) -> _Batch:
        again = plan.to_read_again(snapshot.statements)
        keys = again.union(episode.header.key for episode in taken)
        wanted = await self._scopes.state(scope, lambda state: with_keys(state, keys))
        if not {stored.header.version for stored in wanted} >= {s.header.version for s in taken}:
            raise Moved("episodes changed while they were being read")
        versions = frozenset(f"{s.header.key} {s.header.version}" for s in wanted)
        own, tenants = await in_force(self._scopes, scope, snapshot)
        if last is not None and (last.keys, last.categories) == (versions, own + tenants):
            return last  # The proposal lost a race. The model need not be asked again.
        new = frozenset(stored.header.key for stored in wanted)
        held = {episode.header.key for episode in taken}
        others = [stored for stored in wanted if stored.header.key not in held]
        episodes = await read_all(self._scopes, scope, others) + taken
        # A model shown the source of a deleted note would write that note again.
        barred = {
            source.key
            for statement in snapshot.statements.values()
            if statement.status == "deleted"
            for source in statement.sources
        }
        around = await self._scopes.state(scope, lambda s: neighbours(s, episodes, new | barred))
        context = await read_all(self._scopes, scope, around)
        subjects = plan.subjects(snapshot.statements)
        guidance = Guidance(subjects, own + tenants, insist=scope in self._failing)
        reading = await self._backend.read(plan.excerpts(episodes + context, new), guidance)
        return _Batch(episodes, versions, own + tenants, reading)

    async def _propose(
        self, scope: Scope, snapshot: NoteSnapshot, batch: _Batch, read: int, taken: int
    ) -> Counter[str] | None:
        """What changed, or None if something else changed the notes first."""
        cited = {e.header.key for finding in batch.reading.findings for e in finding.sources}
        found = await self._scopes.state(scope, lambda state: with_keys(state, cited))
        live = {(stored.header.key, stored.header.digest) for stored in found}
        findings = [
            finding
            for finding in batch.reading.findings
            if all((e.header.key, e.header.digest) in live for e in finding.sources)
        ]
        before, provisional = snapshot.checkpoint, batch.reading.provisional
        # The fallback finds less than an earlier reader did, so its notes replace none.
        replacing = {
            e.header.key
            for e in batch.episodes
            if before.read < e.header.version <= before.again and not provisional
        }
        spared = {
            note.id
            for header, note in snapshot.texts.items()
            if isinstance(note, Statement) and (header.pinned or reputation(header.votes) > 0)
        }
        planned = await asyncio.to_thread(
            plan.plan,
            snapshot.statements,
            findings,
            batch.reading.reader,
            replacing=replacing,
            spared=spared,
        )
        summaries, stale = await recap(
            self._scopes, scope, self._backend, snapshot, planned, batch.episodes, read
        )
        writes = [*map(Write.of, planned.changed), *summaries]
        removals = [*map(identity.memory_key, planned.removed), *stale]
        settled = replace(before, read=read, removal=snapshot.last_removal, change=snapshot.latest)
        if provisional and taken and before.provisional is None:
            settled = replace(settled, provisional=before.read)
        if not writes and not removals and settled == before:
            return Counter()
        if not await self._submit(scope, snapshot.latest, writes, removals, settled):
            return None
        reading = batch.reading
        counts = Counter(read=taken, unreadable=reading.unreadable, handed_over=reading.handed_over)
        for counter, counted in (
            (metrics.DREAM_EPISODES, counts),
            (metrics.DREAM_NOTES, planned.outcomes),
        ):
            for outcome, count in counted.items():
                counter.labels(outcome).inc(count)
        return counts + planned.outcomes + Counter(provisional=taken * provisional)


def _records(
    scope: Scope, follows: str, writes: list[Write], removals: list[str]
) -> Iterator[Dreamt]:
    """A chain of records, each of which applies only if the one before it did.

    Writes come first, since some of them record why a note was removed.
    """
    for written, removed in in_parts(writes, removals):
        change = uuid.uuid4().hex
        fields = {"change": change, "follows": follows, "writes": written, "removals": removed}
        yield Dreamt.of(scope, time.time(), **fields)
        follows = change

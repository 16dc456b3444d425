"""One tenant's dead letters: listing, showing and replaying them."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

from msgspec.structs import replace

from memstream import operating as wire
from memstream.errors import InvalidInput, NotFound, Unavailable
from memstream.events import Event
from memstream.times import from_epoch
from memstream_workers.apply.edit import content_digest
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope, digest, memory_key
from memstream_workers.domain.letters import masked_letter
from memstream_workers.domain.log import Address, DeadLetter
from memstream_workers.domain.memory import Content, Origin
from memstream_workers.domain.records import Accepted, pack_events
from memstream_workers.domain.redacting import redacted
from memstream_workers.domain.state import ScopeState
from memstream_workers.scopes.ports import Scopes
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.forgotten_letters import ForgottenLetters
from memstream_workers.services.admin.replays import Replays

# One request reads at most this many letters, however many of them are other tenants'.
_WINDOWS_A_PAGE = 10
_WINDOW = 2000
_COUNT_WAIT_S = 1
_LIST_WAIT_S = 10
_MISSING = "no dead letter has this id; it may have expired"
_FORGOTTEN = "a later forget covers it, so its value is withheld"


@dataclass(frozen=True)
class Letters:
    """There may be millions, of all tenants, so they are read a bounded amount at a time."""

    submitter: Submitter
    scopes: Scopes
    read: Callable[[DeadLetter, bytes], Event]
    """Reads a value with today's mapping of that letter's source topic."""
    redact: bool
    replays: Replays
    forgotten: ForgottenLetters
    tenant: str

    async def waiting(self) -> int:
        """How many have not been replayed."""
        await self.replays.refresh(_COUNT_WAIT_S)
        return self.replays.waiting(self.tenant)

    async def page(self, below: Address | None, limit: int) -> wire.LetterList:
        """Newest first."""
        await self.replays.refresh(_LIST_WAIT_S)
        letters: list[wire.Letter] = []
        for _ in range(_WINDOWS_A_PAGE):
            if (window := await self._window(below)) is None:
                break
            partition, span = window
            newest = deque[tuple[Address, DeadLetter]](maxlen=limit - len(letters))
            async for place, letter in self.submitter.log.letters(partition, span):
                if self._owns(letter):
                    newest.append((place, letter))
            served = await self._served(list(reversed(newest)))
            letters += await asyncio.to_thread(list, starmap(self._describe, served))
            if len(letters) == limit:
                below = Address.of(letters[-1].id)
                break
            below = Address(partition, span.start)
        more = below is not None and await self._window(below) is not None
        return wire.LetterList(letters=letters, next=str(below) if more else None)

    async def show(self, place: Address) -> wire.Letter:
        found = [letter for _, letter in await self._owned_at({place})]
        if not found:
            raise NotFound(_MISSING)
        await self.replays.refresh(_LIST_WAIT_S)
        shown = await asyncio.to_thread(self._describe, place, found[0])
        # A damaged record of the log could be any tenant's.
        if found[0].tenant is not None:
            # An earlier release may have stored it with its secrets or its private text.
            letter = await asyncio.to_thread(masked_letter, found[0], secrets=self.redact)
            shown.value = letter.value.decode(errors="backslashreplace")
            shown.headers = {k: v.decode(errors="backslashreplace") for k, v in letter.headers}
        return shown

    async def replay(self, ids: Sequence[str], value: bytes | None) -> list[wire.Replayed]:
        """Returns once they are applied. Replaying a letter again changes nothing."""
        places, now = {Address.of(id_): id_ for id_ in ids}, time.time()
        results = {
            place: wire.Replayed(id=id_, outcome="refused", detail=_MISSING)
            for place, id_ in places.items()
        }
        events: dict[Address, tuple[Scope, Accepted]] = {}
        for place, letter in await self._owned_at(set(places)):
            if letter.reason == _FORGOTTEN:
                results[place].outcome, results[place].detail = "dropped", _FORGOTTEN
                continue
            try:
                scope, event = await asyncio.to_thread(self._accept, letter, value, now)
            except InvalidInput as error:
                results[place].detail = str(error)
                continue
            if letter.source == "log" and await self._is_rewritten(scope, event, letter.time):
                results[place] = await self._outcome(places[place], scope, event.content)
            else:
                events[place] = scope, event
        await self.submitter.submit(*pack_events(events.values(), now))
        for place, (scope, event) in events.items():
            results[place] = await self._outcome(places[place], scope, event.content)
        outcomes = {at: each.outcome for at, each in results.items() if each.outcome != "refused"}
        await self._mark(outcomes, now)
        return list(results.values())

    async def _is_rewritten(self, scope: Scope, event: Accepted, since: float) -> bool:
        """An event that ingest set aside has no source offset by which ingest could tell."""
        key = memory_key(event.content.id)
        stored = await self.scopes.state(scope, lambda state: state.memories.get(key))
        return stored is not None and stored.header.accepted > since

    async def _owned_at(self, places: set[Address]) -> list[tuple[Address, DeadLetter]]:
        return await self._served([each async for each in self._at(places) if self._owns(each[1])])

    async def _served(
        self, found: list[tuple[Address, DeadLetter]]
    ) -> list[tuple[Address, DeadLetter]]:
        """Empties the letters that a forget covers. The reason goes too: it may quote the value."""
        covered = await self.forgotten.among([letter for _, letter in found])
        return [
            (place, replace(letter, reason=_FORGOTTEN, value=b"", headers=[]) if gone else letter)
            for (place, letter), gone in zip(found, covered, strict=True)
        ]

    async def _mark(self, outcomes: Mapping[Address, str], now: float) -> None:
        await self.replays.refresh(_LIST_WAIT_S)
        receipts = [
            DeadLetter("replay", 0, 0, now, outcome, b"", self.tenant, answers=place)
            for place, outcome in outcomes.items()
            if self.replays.outcome(place) != outcome
        ]
        await self.submitter.log.bury(receipts)

    async def _window(self, below: Address | None) -> tuple[int, range] | None:
        """The newest stretch of offsets below a place, if any is left."""
        for partition, span in sorted(
            (await self.submitter.log.letter_spans()).items(), reverse=True
        ):
            if below is not None and partition > below.partition:
                continue
            if below is not None and partition == below.partition:
                span = range(span.start, min(span.stop, below.offset))
            if span:
                return partition, span[-_WINDOW:]
        return None

    async def _at(self, places: set[Address]) -> AsyncIterator[tuple[Address, DeadLetter]]:
        """Those of the places that hold a letter, oldest first."""
        spans, runs = await self.submitter.log.letter_spans(), list[tuple[int, range]]()
        for partition, offset in sorted(
            p for p in places if p.offset in spans.get(p.partition, ())
        ):
            near = runs and runs[-1][0] == partition and offset - runs[-1][1].stop < _WINDOW
            runs.append((partition, range(runs.pop()[1].start if near else offset, offset + 1)))
        for partition, span in runs:
            async for place, letter in self.submitter.log.letters(partition, span):
                if place in places:
                    yield place, letter

    def _owns(self, letter: DeadLetter) -> bool:
        return letter.answers is None and (letter.tenant or DEFAULT_TENANT) == self.tenant

    def _describe(self, place: Address, letter: DeadLetter) -> wire.Letter:
        try:
            replayable = self._read(letter, None) is not None
        except InvalidInput:
            replayable = False
        return wire.Letter(
            id=str(place),
            source=letter.source,
            partition=letter.partition,
            offset=letter.offset,
            time=from_epoch(letter.time),
            reason=letter.reason,
            size=len(letter.value),
            truncated=letter.truncated,
            replayable=replayable,
            replayed=self.replays.outcome(place),
        )

    def _read(self, letter: DeadLetter, value: bytes | None) -> Event:
        """The event that intake would make of it today. Raises InvalidInput."""
        if letter.tenant is None:
            raise InvalidInput("it is a damaged record of the log, and holds no event to replay")
        if value is None and letter.truncated:
            raise InvalidInput("only the start of the record was kept; give a corrected value")

        try:
            return self.read(letter, letter.value if value is None else value)
        except (InvalidInput, Unavailable) as error:
            raise InvalidInput(str(error)) from None
        except Exception as error:
            # This error may be why it became a dead letter, and must not fail the whole list.
            raise InvalidInput(f"reading it raised {type(error).__name__}") from None

    def _accept(
        self, letter: DeadLetter, value: bytes | None, now: float
    ) -> tuple[Scope, Accepted]:
        event = redacted(self._read(letter, value), secrets=self.redact)
        # With its first offset, the event yields to any forget or rewrite that has come since.
        # The record's own timestamp was not kept, and zero lets the offset alone decide.
        origin = Origin(f"{letter.source}:{letter.partition}", letter.offset, 0.0)
        seed = f"{origin.source}:{origin.offset}:".encode() + letter.value
        content = Content.of(event, event.id or digest(seed))
        return Scope(self.tenant, event.scope), Accepted(content, now, origin)

    async def _outcome(self, letter_id: str, scope: Scope, content: Content) -> wire.Replayed:
        def stored_digest(state: ScopeState) -> str | None:
            stored = state.memories.get(memory_key(content.id))
            return stored.header.digest if stored else None

        found = await self.scopes.state(scope, stored_digest)
        result = wire.Replayed(
            id=letter_id, outcome="stored", scope=scope.name, memory_id=content.id
        )
        if found is None:
            result.outcome = "dropped"
            result.detail = "a later forget covers it, or the scope is not recording"
        elif found != content_digest(content):
            result.outcome = "superseded"
            result.detail = "a later record or an earlier replay gave this id other content"
        return result

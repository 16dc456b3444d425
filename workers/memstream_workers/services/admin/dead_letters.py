"""One tenant's dead letters: listing, showing, replaying and dismissing them."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from itertools import starmap

from msgspec.structs import replace

from memstream import operating as wire
from memstream.errors import InvalidInput, NotFound, Unavailable
from memstream.events import Event
from memstream.times import from_epoch
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope, digest
from memstream_workers.domain.letters import masked_letter
from memstream_workers.domain.log import Address, DeadLetter, Target
from memstream_workers.domain.memory import Content, Origin
from memstream_workers.domain.records import Accepted, Addressed
from memstream_workers.domain.redacting import redacted
from memstream_workers.services.admin.forgotten_letters import ForgottenLetters
from memstream_workers.services.admin.replayer import Replayer
from memstream_workers.services.admin.replays import (
    DISMISSED,
    PENDING,
    READ_WAIT_S,
    STORED,
    WAITING,
    Receipt,
    Replays,
)
from memstream_workers.stores.log.base import Log

# One request reads at most this many letters, however many of them are other tenants'.
_WINDOWS_A_PAGE = 10
_WINDOW = 2000
_BRIEF_WAIT_S = 1
_MISSING = "no dead letter has this id; it may have expired"
_FORGOTTEN = "a later forget covers it, so its value is withheld"
_DETAILS = {
    PENDING: "it is safe in the log, and is stored when ingest catches up",
    "superseded": "a later record gave this id other content",
    "dropped": "a later forget covers it, its scope is not recording, or ingest set it aside",
}
_BOUND = {
    PENDING: "an earlier replay of it is waiting for ingest",
    STORED: "an earlier replay already made it a memory. Edit that memory, or send a new event "
    "and forget that memory",
}


@dataclass(frozen=True)
class Letters:
    """There may be millions, of all tenants, so they are read a bounded amount at a time."""

    log: Log
    read: Callable[[DeadLetter, bytes], Event]
    """Reads a value with today's mapping of that letter's source topic."""
    redact: bool
    replays: Replays
    replayer: Replayer
    forgotten: ForgottenLetters
    tenant: str
    key_id: str | None = None
    """The caller's, which the change feed names for a replay."""

    async def waiting(self) -> int:
        """How many have been neither replayed nor dismissed."""
        await self.replays.refresh(_BRIEF_WAIT_S)
        await self.replayer.settle(0)
        return self.replays.waiting(self.tenant)

    async def page(
        self, below: Address | None, limit: int, *, dismissed: bool = False
    ) -> wire.LetterList:
        """Newest first: either the dismissed letters, or all the others."""
        await self._refresh()
        letters: list[wire.Letter] = []
        for _ in range(_WINDOWS_A_PAGE):
            if (window := await self._window(below)) is None:
                break
            partition, span = window
            newest = deque[tuple[Address, DeadLetter]](maxlen=limit - len(letters))
            async for place, letter in self.log.letters(partition, span):
                if self._owns(letter) and (self._outcome(place) == DISMISSED) == dismissed:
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
        await self._refresh()
        found = [letter for _, letter in await self._owned_at({place})]
        if not found:
            raise NotFound(_MISSING)
        shown = await asyncio.to_thread(self._describe, place, found[0])
        if (target := self._became(place)) and (memory := await self.replayer.memory_of(target)):
            shown.scope, shown.memory_id = memory
        # A damaged record of the log could be any tenant's.
        if found[0].tenant is not None:
            # An earlier release may have stored it with its secrets or its private text.
            letter = await asyncio.to_thread(masked_letter, found[0], secrets=self.redact)
            shown.value = letter.value.decode(errors="backslashreplace")
            shown.headers = {k: v.decode(errors="backslashreplace") for k, v in letter.headers}
        return shown

    async def replay(self, ids: Sequence[str], value: bytes | None) -> list[wire.Replayed]:
        """Waits for as long as a request may. Repeating a replay changes nothing."""
        results, now = _all_missing(ids), time.time()
        events: dict[Address, Addressed] = {}
        buried_at, dropped = {}, {}
        await self._refresh()
        for place, letter in await self._owned_at(set(results)):
            if letter.reason == _FORGOTTEN:
                results[place].outcome, results[place].detail = "dropped", _FORGOTTEN
                dropped[place] = Receipt(self.tenant, "dropped")
                continue
            try:
                events[place] = await asyncio.to_thread(self._accept, letter, value, now)
            except InvalidInput as error:
                results[place].detail = _BOUND.get(self._outcome(place), str(error))
            if letter.source == "log":
                buried_at[place] = letter.time
        await self.replays.record(dropped)
        outcomes = await self.replayer.replay(self.tenant, events, buried_at) if events else {}
        for place, (scope, event) in events.items():
            if (outcome := outcomes.get(place)) is None:
                results[place].detail = _BOUND.get(self._outcome(place), _BOUND[PENDING])
                continue
            said = {"outcome": outcome, "detail": _DETAILS.get(outcome)}
            memory = {"scope": scope.name, "memory_id": event.content.id}
            results[place] = results[place].model_copy(update=said | memory)
        return list(results.values())

    async def dismiss(self, ids: Sequence[str]) -> list[wire.Replayed]:
        """They are no longer counted or listed, but can still be replayed until they expire."""
        results = _all_missing(ids)
        await self._refresh()
        owned = [place async for place, letter in self._at(set(results)) if self._owns(letter)]
        await self.replays.record(dict.fromkeys(owned, Receipt(self.tenant, DISMISSED)))
        for place in owned:
            results[place].detail = _BOUND.get(self._outcome(place))
            if results[place].detail is None:
                results[place].outcome = "dismissed"
        return list(results.values())

    async def _refresh(self) -> None:
        await self.replays.refresh(READ_WAIT_S)
        await self.replayer.settle(_BRIEF_WAIT_S)

    def _outcome(self, place: Address) -> str:
        receipt = self.replays.receipt(place)
        return receipt.outcome if receipt else WAITING

    def _became(self, place: Address) -> Target | None:
        receipt = self.replays.receipt(place)
        return receipt.target if receipt and receipt.outcome == STORED else None

    async def _owned_at(self, places: set[Address]) -> list[tuple[Address, DeadLetter]]:
        return await self._served([each async for each in self._at(places) if self._owns(each[1])])

    async def _served(
        self, found: list[tuple[Address, DeadLetter]]
    ) -> list[tuple[Address, DeadLetter]]:
        """Empties the letters that a forget covers. The reason goes too: it may quote the value."""
        became = [self._became(place) for place, _ in found]
        covered = await self.forgotten.among([letter for _, letter in found], became)
        return [
            (place, replace(letter, reason=_FORGOTTEN, value=b"", headers=[]) if gone else letter)
            for (place, letter), gone in zip(found, covered, strict=True)
        ]

    async def _window(self, below: Address | None) -> tuple[int, range] | None:
        """The newest stretch of offsets below a place, if any is left."""
        for partition, span in sorted((await self.log.letter_spans()).items(), reverse=True):
            if below is not None and partition > below.partition:
                continue
            if below is not None and partition == below.partition:
                span = range(span.start, min(span.stop, below.offset))
            if span:
                return partition, span[-_WINDOW:]
        return None

    async def _at(self, places: set[Address]) -> AsyncIterator[tuple[Address, DeadLetter]]:
        """Those of the places that hold a letter, oldest first."""
        spans, runs = await self.log.letter_spans(), list[tuple[int, range]]()
        for partition, offset in sorted(
            p for p in places if p.offset in spans.get(p.partition, ())
        ):
            near = runs and runs[-1][0] == partition and offset - runs[-1][1].stop < _WINDOW
            runs.append((partition, range(runs.pop()[1].start if near else offset, offset + 1)))
        for partition, span in runs:
            async for place, letter in self.log.letters(partition, span):
                if place in places:
                    yield place, letter

    def _owns(self, letter: DeadLetter) -> bool:
        return letter.answers is None and (letter.tenant or DEFAULT_TENANT) == self.tenant

    def _describe(self, place: Address, letter: DeadLetter) -> wire.Letter:
        try:
            replayable = self._read(letter, None) is not None
        except InvalidInput:
            replayable = False
        outcome = self._outcome(place)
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
            replayed=None if outcome in (WAITING, DISMISSED) else outcome,
            dismissed=outcome == DISMISSED,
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

    def _accept(self, letter: DeadLetter, value: bytes | None, now: float) -> Addressed:
        event = redacted(self._read(letter, value), secrets=self.redact)
        # With its first offset, the event yields to any forget or rewrite that has come since.
        # The record's own timestamp was not kept, and zero lets the offset alone decide.
        origin = Origin(f"{letter.source}:{letter.partition}", letter.offset, 0.0)
        seed = f"{origin.source}:{origin.offset}:".encode() + letter.value
        content = Content.of(event, event.id or digest(seed))
        return Scope(self.tenant, event.scope, by=self.key_id), Accepted(content, now, origin)


def _all_missing(ids: Sequence[str]) -> dict[Address, wire.Replayed]:
    return {
        Address.of(id_): wire.Replayed(id=id_, outcome="refused", detail=_MISSING) for id_ in ids
    }

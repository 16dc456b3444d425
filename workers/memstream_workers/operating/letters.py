"""One tenant's dead letters: listing, showing and replaying them."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from memstream.errors import InvalidInput, NotFound
from memstream.events import Event
from memstream.redaction import redact_event
from memstream.times import from_epoch
from memstream_workers.ingest.edit import content_digest
from memstream_workers.keys import DEFAULT_TENANT, Scope, digest, memory_key
from memstream_workers.log.base import DeadLetter
from memstream_workers.memory import Content, Origin
from memstream_workers.operating import wire
from memstream_workers.operating.shelf import Place, Shelf
from memstream_workers.records import Accepted, pack_events
from memstream_workers.runtime import Runtime
from memstream_workers.scopes.state import ScopeState

# One request reads no more than this, however many letters of other tenants lie in the way.
_WINDOWS_A_PAGE = 10
_MISSING = "no dead letter has this id; it may have expired"


class Letters:
    def __init__(self, runtime: Runtime, shelf: Shelf, tenant: str) -> None:
        self._runtime = runtime
        self._shelf = shelf
        self._tenant = tenant

    async def page(self, below: Place | None, limit: int) -> wire.LetterList:
        """Newest first."""
        letters: list[wire.Letter] = []
        for _ in range(_WINDOWS_A_PAGE):
            if (window := await self._shelf.window(below)) is None:
                break
            partition, span = window
            newest = deque[wire.Letter](maxlen=limit - len(letters))
            async for place, letter in self._shelf.read(partition, span):
                if self._owns(letter):
                    newest.append(self._describe(place, letter))
                    await asyncio.sleep(0)
            letters += reversed(newest)
            if len(letters) == limit:
                below = Place.of(letters[-1].id)
                break
            below = Place(partition, span.start)
        more = below is not None and await self._shelf.window(below) is not None
        return wire.LetterList(letters=letters, next=str(below) if more else None)

    async def show(self, place: Place) -> wire.Letter:
        found = [letter async for _, letter in self._shelf.at({place}) if self._owns(letter)]
        if not found:
            raise NotFound(_MISSING)
        shown = self._describe(place, found[0])
        # A damaged record of the log could be any tenant's.
        if found[0].tenant is not None:
            text = found[0].value.decode(errors="backslashreplace")
            masked = await asyncio.to_thread(
                self._masked, Event.model_construct(scope="", text=text)
            )
            shown.value = masked.text
        return shown

    async def replay(self, ids: Sequence[str], value: bytes | None) -> list[wire.Replayed]:
        """Returns once they are applied. Replaying a letter again changes nothing."""
        places, now = {Place.of(id_): id_ for id_ in ids}, time.time()
        results = {
            place: wire.Replayed(id=id_, outcome="refused", detail=_MISSING)
            for place, id_ in places.items()
        }
        events: dict[Place, tuple[Scope, Accepted]] = {}
        async for place, letter in self._shelf.at(set(places)):
            if self._owns(letter):
                try:
                    events[place] = await asyncio.to_thread(self._accept, letter, value, now)
                except InvalidInput as error:
                    results[place].detail = str(error)
        await self._runtime.submit(*pack_events(events.values(), now))
        for place, (scope, event) in events.items():
            results[place] = await self._outcome(places[place], scope, event.content)
        return list(results.values())

    def _owns(self, letter: DeadLetter) -> bool:
        return (letter.tenant or DEFAULT_TENANT) == self._tenant

    def _describe(self, place: Place, letter: DeadLetter) -> wire.Letter:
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
        )

    def _read(self, letter: DeadLetter, value: bytes | None) -> Event:
        """As intake would today. Raises InvalidInput."""
        if letter.tenant is None:
            raise InvalidInput("it is a damaged record of the log, and holds no event to replay")
        source = {source.topic: source for source in self._runtime.settings.sources}.get(
            letter.source
        )
        if source is None or source.tenant != letter.tenant:
            raise InvalidInput(f"{letter.source} is no longer one of this tenant's source topics")
        if value is None and letter.truncated:
            raise InvalidInput("only the start of the record was kept; give a corrected value")

        from aiokafka import TopicPartition

        from memstream_workers.log.kafka.intake import read_event
        from memstream_workers.log.kafka.reader import Message

        where = TopicPartition(letter.source, letter.partition)
        try:
            return read_event(
                Message(where, letter.offset, None, letter.value if value is None else value),
                source,
            )
        except InvalidInput:
            raise
        except Exception as error:
            # It may be a letter for this very reason, and must not take the list down with it.
            raise InvalidInput(f"reading it raised {type(error).__name__}") from None

    def _accept(
        self, letter: DeadLetter, value: bytes | None, now: float
    ) -> tuple[Scope, Accepted]:
        event = self._masked(self._read(letter, value))
        # With its first offset, the event yields to any forget or rewrite that has come since.
        # The record's own timestamp was not kept, and zero lets the offset alone decide.
        origin = Origin(f"{letter.source}:{letter.partition}", letter.offset, 0.0)
        seed = f"{origin.source}:{origin.offset}:".encode() + letter.value
        content = Content.of(event, event.id or digest(seed))
        return Scope(self._tenant, event.scope), Accepted(content, now, origin)

    def _masked(self, event: Event) -> Event:
        return redact_event(event)[0] if self._runtime.settings.redact else event

    async def _outcome(self, letter_id: str, scope: Scope, content: Content) -> wire.Replayed:
        def stored_digest(state: ScopeState) -> str | None:
            stored = state.memories.get(memory_key(content.id))
            return stored.header.digest if stored else None

        found = await self._runtime.headers.state(scope, stored_digest)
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

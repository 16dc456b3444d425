"""Reading dead letters by place, a bounded amount at a time. There may be millions."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from memstream_workers.log.base import DeadLetter, Log
from memstream_workers.runtime import Runtime

_WINDOW = 2000


class Place(NamedTuple):
    """Where a letter itself is kept. As text, it is the letter's id."""

    partition: int
    offset: int

    @classmethod
    def of(cls, letter_id: str) -> "Place":
        return cls(*map(int, letter_id.split("-")))

    def __str__(self) -> str:
        return f"{self.partition}-{self.offset}"


Shelved = tuple[Place, DeadLetter]


class Shelf(ABC):
    """It holds every tenant's letters."""

    @abstractmethod
    async def spans(self) -> dict[int, range]:
        """The offsets in use, by partition."""

    @abstractmethod
    def read(self, partition: int, span: range) -> AsyncIterator[Shelved]:
        """Oldest first."""

    async def window(self, below: Place | None) -> tuple[int, range] | None:
        """The newest stretch of offsets below a place, if any is left."""
        for partition, span in sorted((await self.spans()).items(), reverse=True):
            if below is not None and partition > below.partition:
                continue
            if below is not None and partition == below.partition:
                span = range(span.start, min(span.stop, below.offset))
            if span:
                return partition, span[-_WINDOW:]
        return None

    async def at(self, places: set[Place]) -> AsyncIterator[Shelved]:
        """Those of the places that hold a letter, oldest first."""
        spans, runs = await self.spans(), list[tuple[int, range]]()
        for partition, offset in sorted(
            p for p in places if p.offset in spans.get(p.partition, ())
        ):
            near = runs and runs[-1][0] == partition and offset - runs[-1][1].stop < _WINDOW
            runs.append((partition, range(runs.pop()[1].start if near else offset, offset + 1)))
        for partition, span in runs:
            async for place, letter in self.read(partition, span):
                if place in places:
                    yield place, letter


class _Embedded(Shelf):
    """With no source topics, only a damaged record of the log ends here, so there are few."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._letters: list[DeadLetter] = []

    async def spans(self) -> dict[int, range]:
        self._letters = (await self._log.dead_letters(1 << 31))[::-1]
        return {0: range(len(self._letters))}

    async def read(self, partition: int, span: range) -> AsyncIterator[Shelved]:
        for offset in span:
            yield Place(partition, offset), self._letters[offset]


@asynccontextmanager
async def open_shelf(runtime: Runtime) -> AsyncIterator[Shelf]:
    if runtime.settings.kafka is None:
        yield _Embedded(runtime.log)
        return
    from memstream_workers.operating.kafka_shelf import KafkaShelf

    shelf = KafkaShelf(runtime.settings)
    try:
        await shelf.broker.start()
        yield shelf
    finally:
        await shelf.broker.close()

"""Huge scopes: a labelled set's events among filler, put into a data folder without a server.

A filler memory is two sentences, said by the set's own speakers within its span of time. Its deep
vector is the mean of theirs, since the model would take hours over a million.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice

import numpy as np
from more_itertools import chunked, flatten

from memstream.times import from_epoch
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import Parts, open_parts
from memstream_workers.domain import identity, importance
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope
from memstream_workers.domain.memory import Content, Header, PackedMemory
from memstream_workers.domain.packing import pack, unit_rows
from memstream_workers.domain.policy import SEGMENT_ROWS
from memstream_workers.domain.records import (
    MAX_EVENTS,
    AddSegment,
    DeepVectors,
    Refined,
    SetSwitches,
)
from memstream_workers.evaluation.recall import LabelledSet
from memstream_workers.models.deep import DeepModel
from memstream_workers.scopes import index_files
from memstream_workers.services.caller import Caller

_SESSION_TURNS = 20
_SENT_AT_ONCE = 1000


def id_of(scope: str, name: str | None) -> str:
    return f"{scope}/{name}"


class Haystack:
    def __init__(self, labelled: LabelledSet, sentences: Sequence[str], model: DeepModel) -> None:
        def embedded(contents: list[Content]) -> list[np.ndarray]:
            return list(flatten(map(model.embed_memories, chunked(contents, 64))))

        needles = [
            Content.of(
                e.model_copy(update={"session": id_of(e.scope, e.session)}), id_of(e.scope, e.id)
            )
            for e in labelled.events
        ]
        pairs = zip(needles, map(pack, embedded(needles)), strict=True)
        self._sessions = [list(own) for _, own in groupby(pairs, lambda pair: pair[0].session)]
        self._sentences, self.model_id = sentences, model.id
        self._vectors = np.stack([own[0] for own in embedded([Content("", s) for s in sentences])])

    def memories(self, count: int) -> Iterator[PackedMemory]:
        """The same each time, with the set's sessions spread evenly through the filler's."""
        now = time.time()
        for n, (content, deep) in enumerate(islice(self._contents(count), count), 1):
            about = {"size": len(content.text), "importance": importance.initial(content)}
            tags = identity.tags(content.session, content.actor, {})
            key = identity.memory_key(content.id)
            yield PackedMemory(Header(key, n, n, key, now, now, tags=tags, **about), content, deep)

    def _contents(self, count: int) -> Iterator[tuple[Content, bytes]]:
        rng, sessions = np.random.default_rng(1), self._sessions
        fillers = -(-(count - sum(map(len, sessions))) // _SESSION_TURNS)
        for own, numbers in zip(
            sessions, np.array_split(range(fillers), len(sessions)), strict=True
        ):
            yield from own
            for number in numbers.tolist():
                like = sessions[rng.integers(len(sessions))]
                start = (like[0][0].time or 0) + rng.uniform(-30, 30) * 86400
                pairs = rng.integers(len(self._sentences), size=(_SESSION_TURNS, 2))
                vectors = unit_rows(self._vectors[pairs].sum(axis=1))
                for turn, pair in enumerate(pairs.tolist()):
                    text, speaker = (
                        " ".join(self._sentences[n] for n in pair),
                        like[turn % len(like)][0],
                    )
                    labels = {"session": str(number), "role": speaker.role, "actor": speaker.actor}
                    content = Content(f"{number}.{turn}", text, round(start) + turn, **labels)
                    yield content, pack(vectors[turn : turn + 1])


async def fill(settings: Settings, haystack: Haystack, shapes: dict[str, tuple[int, int]]) -> None:
    """For each scope, its number of memories and how many of them are cold."""
    async with open_parts(settings) as parts:
        tasks = list(map(asyncio.create_task, (parts.log.follow(parts.feed), parts.run_ingest())))
        await parts.feed.subscribed()
        for name, (count, cold) in shapes.items():
            scope, memories = Scope(DEFAULT_TENANT, name), haystack.memories(count)
            # So many, that the log's positions pass those which the cold rows are given here.
            no_dreams = SetSwitches.of(scope, time.time(), dreaming=False)
            await parts.submitter.submit(*[no_dreams] * (1 + count // MAX_EVENTS))
            listings = []
            for run in chunked(islice(memories, cold), SEGMENT_ROWS):
                segment = await asyncio.to_thread(parts.store.cold.write, scope.key, run)
                listings.append(AddSegment.of(scope, time.time(), name=segment.name))
            await _send(parts, scope, list(memories), haystack.model_id)
            for some in chunked(listings, 100):
                await parts.submitter.submit(*some)
            # As the tiering role does, once a scope is quiet.
            await asyncio.to_thread(index_files.renew, parts.store, scope.key)
        await parts.archiver.trim(await parts.log.acked())
        for task in tasks:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def _send(parts: Parts, scope: Scope, memories: list[PackedMemory], model: str) -> None:
    for some in chunked(memories, _SENT_AT_ONCE):
        events = [
            {"scope": scope.name, "time": from_epoch(content.time or 0).isoformat()}
            | {name: getattr(content, name) for name in ("id", "text", "session", "role", "actor")}
            for _, content, _ in some
        ]
        await parts.services.writing.send(Caller(), events)
        await parts.submitter.caught_up()
    held = (await asyncio.to_thread(parts.store.load, scope)).memories
    for some in chunked(memories, _SENT_AT_ONCE):
        vectors = [DeepVectors(h.key, held[h.key].header.version, deep) for h, _, deep in some]
        await parts.submitter.submit(Refined.of(scope, time.time(), model=model, vectors=vectors))

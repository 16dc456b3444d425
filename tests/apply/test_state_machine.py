"""Random histories of one scope, with crashes between the writer's steps, against a model.

LIFECYCLE_SEEDS=100 runs more of them.
"""

import os
import random
import re
from dataclasses import dataclass

import pytest
from msgspec.structs import replace

from memstream.errors import Unavailable
from memstream_workers.domain import identity
from memstream_workers.domain.packing import pack
from memstream_workers.domain.records import AddSegment, Forget, Revise, SetSwitches
from memstream_workers.roles.ingest import owned
from memstream_workers.scopes import index_files
from support.bench import DAY, Crash, vectors_of
from support.changes import bench_page, told
from support.decoding import files_holding
from support.loading import with_bodies
from support.samples import memories_in

IDS = [f"m{n}" for n in range(9)]
SESSIONS = ["s1", "s2", "s3"]
STEPS = 110
TOKEN = re.compile(r"zq\d+x")


@dataclass
class Expected:
    event: dict
    touched: float
    expires: float | None
    tier: str = "hot"
    pinned: bool = False
    writes: int = 0
    edited: bool = False


class Machine:
    def __init__(self, bench, seed):
        self.bench, self.clock = bench, bench.clock
        self.rng, bench.rng = random.Random(seed), random.Random(seed)
        self.model, self.forgotten = {}, set()
        self.sent, self.erased = [], set()
        self.recording = True
        self.in_flight, self.backup = None, None
        self.mirror, self.cursor = set(), None

    def live(self):
        now = self.clock.now
        return {id_: m for id_, m in self.model.items() if m.expires is None or m.expires > now}

    def some(self):
        return self.rng.sample(IDS, self.rng.randint(1, 3))

    def remove(self, ids):
        for id_ in ids:
            self.forgotten.add(id_)
            if (gone := self.model.pop(id_, None)) is not None:
                self.erased.update(TOKEN.findall(gone.event["text"]))

    async def write(self):
        for id_ in self.some():
            text = f"I always drink zq{len(self.sent)}x tea."
            event = {"id": id_, "text": text, "role": "user", "session": self.rng.choice(SESSIONS)}
            if self.rng.random() < 0.15:  # Too long for one row of Milvus.
                event["metadata"] = {"pad": "p" * 65_480}
            if self.rng.random() < 0.15:
                event["ttl"] = "20d"
            self.sent.append(event)
            await self._send(event, live=True)

    async def resend(self):
        if self.sent:
            await self._send(self.rng.choice(self.sent[-12:]), live=self.rng.random() < 0.5)

    async def _send(self, event, *, live):
        await self.bench.send(event, revive=live)
        self.erased -= set(TOKEN.findall(event["text"]))
        old = (self.live() if live else self.model).get(event["id"])
        refused = not live and (event["id"] in self.forgotten or (old and old.edited))
        if self.recording and not refused and (old is None or old.event != event):
            expires = self.clock.now + 20 * DAY if "ttl" in event else None
            self.model[event["id"]] = Expected(event, self.clock.now, expires)

    async def edit(self):
        for id_, stored in list((await self.bench.memories()).items())[:1]:
            memory, text = self.model[id_], f"I always drink zq{self.clock.now:.0f}x tea."
            content = replace(stored.content, text=text, time=stored.header.accepted)
            await self.bench.append(Revise, content=content, expects=stored.header.digest)
            self.erased.update(TOKEN.findall(memory.event["text"]))
            self.erased -= set(TOKEN.findall(text))
            memory.event, memory.edited = memory.event | {"text": text}, True
            self._restamp(memory)

    async def touch(self):
        await self.bench.touch(*(ids := self.some()))
        for memory in filter(None, map(self.live().get, ids)):
            if memory.tier == "cold" or memory.touched <= self.clock.now - 3600:
                self._restamp(memory)

    async def pin(self):
        await self.bench.pin(*(ids := self.some()), pinned=(pinned := self.rng.random() < 0.4))
        for memory in filter(None, map(self.live().get, ids)):
            if memory.pinned != pinned:
                memory.pinned = pinned
                self._restamp(memory)

    def _restamp(self, memory):
        memory.touched, memory.tier, memory.writes = self.clock.now, "hot", memory.writes + 1

    async def forget(self):
        way, session = self.rng.random(), self.rng.choice(SESSIONS)
        if way < 0.6:
            ids = [self.rng.choice(IDS)]
            await self.bench.append(Forget, keys=[identity.memory_key(id_) for id_ in ids])
        elif way < 0.93:
            ids = [id_ for id_, m in self.model.items() if m.event["session"] == session]
            await self.bench.append(Forget, tags=identity.tags(session, None, {}))
        else:
            ids = list(self.model)
            await self.bench.append(Forget)
        self.remove(ids)

    async def switch(self):
        self.recording = not self.recording or self.rng.random() < 0.3
        await self.bench.append(SetSwitches, recording=self.recording)

    async def wait(self):
        self.clock.now += self.rng.choice([1, 12, 31]) * DAY

    async def tier(self):
        await self.bench.tier()
        self.in_flight = self.in_flight and (self.in_flight[0], [])  # It is an orphan now.
        self.remove(self.model.keys() - self.live().keys())
        for memory in self.model.values():
            if not memory.pinned and memory.touched + 30 * DAY <= self.clock.now:
                memory.tier = "cold"
        assert not files_holding(self.bench.folder / "cold", *self.erased)

    async def rival(self):
        """A second tiering worker: it writes a segment in one step, and proposes it in another."""
        bench = self.bench
        if self.in_flight is not None:
            (name, read), self.in_flight = self.in_flight, None
            await bench.append(AddSegment, name=name)
            for memory, writes in read:
                memory.tier = "cold" if memory.writes == writes else memory.tier
        elif found := {
            id_: s for id_, s in (await bench.memories()).items() if not s.header.pinned
        }:
            rows = bench.store.read(bench.scope, list(found.values()), deep=True)
            read = [(self.model[id_], self.model[id_].writes) for id_ in found]
            self.in_flight = bench.store.cold.write(bench.scope.key, rows).name, read

    async def dream(self):
        await self.bench.settle()
        await self.bench.parts.dreamer.dream(self.bench.scope)

    async def refine(self):
        await self.bench.refine()

    async def restore(self):
        """Each memory of an old export is here, replaced, forgotten or expired."""
        if self.backup is not None:
            await self.bench.restore(self.backup)
        if self.backup is None or self.rng.random() < 0.5:
            self.backup = await self.bench.export() if self.model else None

    async def hold(self):
        await self.bench.settle()
        self.bench.ingesting.clear()

    async def crash(self):
        error = self.rng.choice([Crash(), Crash(), Unavailable("injected")])
        self.bench.fault = self.rng.randint(0, 3), error

    async def replay(self):
        await self.bench.restart(batch_size=self.rng.choice([3, 10, 2000]))

    async def trim(self):
        await self.bench.trim()

    async def check(self, *, afresh):
        bench = self.bench
        await bench.settle()
        if afresh:
            state = with_bodies(bench.store, bench.scope)
            assert not state.unreadable
            self._compare(state.memories.values())
            if self.model:
                head, tiers = await bench.scope_meta(), [m.tier for m in self.model.values()]
                assert (head.hot, head.cold) == (tiers.count("hot"), tiers.count("cold"))
        recall = bench.parts.services.recall
        found, status = await recall.read([bench.scope], None, lambda i: memories_in(*i))
        assert not status.partial
        self._compare(found)
        await self._check_the_feed()

    async def _check_the_feed(self):
        """A consumer that follows it knows which episodes and notes there are."""
        page = await bench_page(self.bench, self.cursor)
        self.cursor = page.next
        for change in page.changes:
            ((kind, ids),) = told([change])
            if kind in ("memory.stored", "note.added"):
                self.mirror.update(ids)
            elif kind in ("memory.forgotten", "memory.expired", "note.retired"):
                self.mirror -= self.mirror & set(IDS) if change.data.all else set(ids)
        held = await self.bench.state(lambda state: list(state.memories.values()))
        keys = {each.header.key for each in held if each.header.layer != "summary"}
        assert set(map(identity.memory_key, self.mirror)) == keys

    def _compare(self, memories):
        live = [s for s in memories if not s.header.expired(self.clock.now)]
        found = {
            s.content.id: (s.content.text, s.tier, s.header.pinned, s.header.touched)
            for s in live
            if s.header.layer == "episode"
        }
        expected = self.live().items()
        assert found == {id_: (m.event["text"], m.tier, m.pinned, m.touched) for id_, m in expected}
        said = {token for text, *_ in found.values() for token in TOKEN.findall(text)}
        for stored in live:
            deep = stored.deep if isinstance(stored.deep, bytes | None) else pack(stored.deep)
            assert deep in (None, vectors_of(stored.content.text))
            assert said.issuperset(TOKEN.findall(repr(stored.content)))


WEIGHTS = {
    "write": 16,
    "resend": 6,
    "edit": 5,
    "touch": 8,
    "pin": 4,
    "forget": 6,
    "switch": 3,
    "wait": 9,
    "tier": 7,
    "rival": 7,
    "dream": 4,
    "refine": 3,
    "restore": 2,
    "hold": 7,
    "crash": 14,
    "replay": 3,
    "trim": 1,
}


@pytest.mark.parametrize("seed", range(int(os.environ.get("LIFECYCLE_SEEDS", 3))))
async def test_any_history_matches_the_model(bench, seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(owned, "HUGE", 3)
        monkeypatch.setattr(index_files, "LARGE", 3)
    machine = Machine(bench, seed)
    for number in range(STEPS):
        (step,) = machine.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
        print(number, step)
        bench.clock.now += 1
        await getattr(machine, step)()
        if bench.ingesting.is_set():
            await machine.check(afresh=number % 4 == 0)
    await machine.tier()
    await machine.replay()
    await machine.check(afresh=True)
    assert bench.faults
    assert (await bench.verify(abandon=False)).problems == []

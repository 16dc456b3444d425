"""The real log, writer, tiering and Milvus Lite in this process, with a clock and faults."""

import asyncio
import random
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from memstream import wire
from memstream.errors import SetupError, Unavailable
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import Parts
from memstream_workers.domain import identity
from memstream_workers.domain.packing import pack, unit_rows, unpack
from memstream_workers.domain.records import DeepVectors, Pin, Refined, Touch
from memstream_workers.roles.ingest.worker import Ingest
from memstream_workers.scopes.store import Store
from memstream_workers.services.admin.backup.export import export
from memstream_workers.services.admin.backup.restore import Restoring
from memstream_workers.services.admin.backup.validation import read_piece
from memstream_workers.services.caller import Caller
from memstream_workers.services.tiering.verify import verify_scopes
from memstream_workers.services.write.forgetting import forget
from memstream_workers.stores.cold.buckets import Folder
from memstream_workers.stores.cold.segments import ColdStore
from memstream_workers.stores.hot.lite.process import LiteProcess
from memstream_workers.stores.hot.milvus import Milvus
from memstream_workers.stores.hot.parts import part_keys
from memstream_workers.stores.hot.store import HotStore
from support.loading import with_bodies

DAY = 86400
MODEL = SimpleNamespace(id="bench", dim=8, embed_query=lambda text: unpack(vectors_of(text))[0])
UNRECORDED = SimpleNamespace(note=lambda _: None, hurry=lambda _: None)


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


class Crash(SetupError):
    """The ingest worker dies."""


class FlakyFolder(Folder):
    away = False

    def get(self, path, span=None):
        if self.away:
            raise Unavailable("the cold store failed: injected")
        return super().get(path, span)


def vectors_of(text):
    rng = np.random.default_rng(int(identity.digest(text.encode(), 4), 16))
    return pack(unit_rows(rng.standard_normal((1, MODEL.dim), np.float32)))


class Bench:
    def __init__(self, uri, folder, clock, scope):
        self.uri, self.folder, self.clock = uri, folder, clock
        self.scope = identity.Scope(identity.DEFAULT_TENANT, scope)
        self.options = {"data": folder, "model": "none", "batch_wait": "0s"}
        self.bucket = FlakyFolder(folder / "cold")
        self.milvus = Milvus(uri)
        self.fault, self.faults = None, 0
        self.rng = random.Random(0)
        self.ingesting = asyncio.Event()
        self.ingesting.set()
        self.use(MODEL)

    def use(self, model, prefix="bench"):
        """Takes effect at the next start."""
        self.model = model
        self.hot = HotStore(self.milvus, prefix, model.id)
        self.hot.open()
        self.store = Store(self.hot, ColdStore(self.bucket, model.id))
        self._inject_faults()

    async def start(self, **options):
        self.options |= options
        settings = Settings(**self.options)
        self.log = open_log(settings)
        await self.log.start()
        self.parts = Parts(settings, self.log, self.store)
        self.parts.model.loaded = self.model
        self.writing = self.parts.services.writing
        self._tasks = [
            asyncio.create_task(self.log.follow(self.parts.feed)),
            asyncio.create_task(self._ingest()),
        ]
        await self.settle()

    async def stop(self):
        await self._halt()
        self.milvus.close()

    async def _halt(self):
        for task in self._tasks:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        await self.log.close()

    async def restart(self, **options):
        """Forgets every cache, and replays whatever was not trimmed."""
        await self.settle()
        await self._halt()
        await self.start(**options)

    async def trim(self):
        await self.settle()
        await self.parts.archiver.trim(await self.log.acked())

    async def _ingest(self):
        while True:
            ingest = Ingest(self.log, self.store, self.parts.rules)
            try:
                with suppress(Crash):
                    await self.log.consume(self._gated(ingest))
            finally:
                await ingest.assign().close()

    def _gated(self, ingest):
        """While it is held, records queue up, and are then read again as one batch."""

        async def apply(assigned, entries):
            if not self.ingesting.is_set():
                await self.ingesting.wait()
                raise Crash
            return await assigned.apply(entries)

        return SimpleNamespace(
            assign=lambda: SimpleNamespace(apply=partial(apply, ingest.assign()))
        )

    def _inject_faults(self):
        """`fault` is (writes to let pass, error). The failing write is done in part."""

        def strikes():
            if self.fault is None:
                return None
            left, error = self.fault
            self.fault = (left - 1, error) if left else None
            self.faults += not left
            return None if left else error

        def wrap(owner, name, collect):
            real = getattr(owner, name)

            def write(items):
                items = collect(items)
                if not items or (error := strikes()) is None:
                    return real(items)
                done = list(items)[: self.rng.randint(0, len(items))]
                real({key: items[key] for key in done} if collect is dict else done)
                if name == "upsert" and done and len(parts := part_keys(done[-1].key)) > 1:
                    self.milvus.client.delete(owner.name, filter=f'pk in ["{parts[-1]}"]')
                raise error

            setattr(owner, name, write)

        for table in (self.hot.rows, self.hot.deep):
            wrap(table, "upsert", list)
            wrap(table, "delete", list)
        wrap(self.hot, "put_scope_metas", dict)

    async def settle(self):
        self.ingesting.set()
        ends = await self.log.ends()
        while await self.log.acked() != ends or self.log._redoing is not None:
            if self._tasks[1].done():
                self._tasks[1].result()
            await asyncio.sleep(0.002)
            ends = await self.log.ends()

    async def send(self, *events, revive=True):
        events = [{"scope": self.scope.name} | event for event in events]
        assert not (await self.writing.send(Caller(), events, revive=revive)).rejected

    async def append(self, kind, **fields):
        await self.log.append([kind.of(self.scope, self.clock.now, **fields)])

    async def forget(self, **selection):
        await self.settle()
        request = wire.ForgetRequest(scope=self.scope.name, **selection)
        assert not (await forget(self.parts.services.recall, Caller(), request)).pending

    async def touch(self, *ids):
        await self.append(Touch, keys=[identity.memory_key(id_) for id_ in ids])

    async def pin(self, *ids, pinned=True):
        await self.append(Pin, keys=[identity.memory_key(id_) for id_ in ids], pinned=pinned)

    async def tier(self, after_days=0):
        await self.settle()
        self.clock.now += after_days * DAY
        return await self.parts.tiering.run_pass([self.scope], thorough=True)

    async def refine(self):
        await self.settle()
        due = await self.state(lambda state: [state.memories[key] for key in state.unrefined])
        vectors = [
            DeepVectors(header.key, header.version, vectors_of(content.text))
            for header, content, _ in self.store.read(self.scope, due)
        ]
        await self.append(Refined, model=MODEL.id, vectors=vectors)

    async def search(self, query, **options):
        """Its hits are not recorded as read."""
        await self.settle()
        recall = replace(self.parts.services.recall, touches=UNRECORDED)
        request = wire.SearchRequest(scope=self.scope.name, query=query, **options)
        return await recall.search(Caller(), request)

    async def export(self):
        await self.settle()
        return b"".join([chunk async for chunk in export(self.parts.headers, [self.scope])])

    async def restore(self, data):
        """Into the bench's present scope, whichever one the export names."""
        await self.settle()
        start, items = read_piece(data)
        scopes = {item.scope: self.scope for item in items}
        return await Restoring(self.parts.headers, self.parts.submitter, self.model, start).run(
            items, scopes
        )

    async def verify(self, abandon=False):
        parts = self.parts
        return await verify_scopes(
            parts.headers, parts.submitter, parts.archiver, [self.scope], abandon=abandon
        )

    async def state(self, use):
        await self.settle()
        return await self.parts.headers.state(self.scope, use)

    async def scope_meta(self):
        await self.settle()
        return self.hot.scope_metas([self.scope.key])[self.scope.key]

    async def memories(self, layer="episode"):
        """By id, as a reader that starts now finds them."""
        await self.settle()
        stored = with_bodies(self.store, self.scope).memories.values()
        return {
            each.content.id: each
            for each in stored
            if each.header.layer == layer and not each.header.expired(self.clock.now)
        }

    async def texts(self, layer="episode"):
        return {id_: each.content.text for id_, each in (await self.memories(layer)).items()}

    async def tiers(self):
        return {id_: each.tier for id_, each in (await self.memories()).items()}

    def objects(self):
        return sorted((self.folder / "cold").rglob("*.parquet"))


@pytest.fixture(scope="session")
def lite(tmp_path_factory):
    """The URI of one Milvus Lite, and its folder."""
    folder = tmp_path_factory.mktemp("lite")
    process = LiteProcess(folder)
    yield process.wait_for_uri(), folder
    process.stop()


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(time, "time", clock)
    return clock


@pytest.fixture
async def bench(lite, tmp_path, clock, scope):
    bench = Bench(lite[0], tmp_path, clock, scope)
    await bench.start()
    yield bench
    await bench.stop()

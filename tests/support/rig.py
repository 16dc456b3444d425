"""A bench with collections of its own, which starts, checkpoints and recovers as processes do."""

import asyncio
import shutil
import uuid

import pytest

from memstream.errors import SetupError
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import rules_of
from memstream_workers.roles.ingest.recovery.steps import Recovery
from memstream_workers.scopes.store_identity import join
from support.bench import MODEL, Bench


class Rig(Bench):
    joins = True

    def lose_milvus(self):
        self.prefix = f"i{uuid.uuid4().hex}"
        self.use(MODEL, self.prefix)

    def opener(self, settings):
        log = open_log(settings)
        start = log.start

        async def start_and_join():
            await start()
            try:
                if self.joins:
                    await join(log, self.store)
            except SetupError:
                await log.close()
                raise

        log.start = start_and_join
        return log

    def _gated(self, ingest):
        self.ingest = ingest
        return super()._gated(ingest)

    async def halt(self):
        await self.settle()
        await self._halt()

    async def checkpoint(self):
        """Unlike `trim`, from the writer's journal."""
        await asyncio.sleep(0)  # Just after a start, ingest has yet to take its partition.
        await self.settle()
        await self.ingest._current.checkpoint(self.parts.archiver)

    async def recover(self, **options):
        settings = Settings(**self.options)
        log = open_log(settings)
        await log.start()
        try:
            return await Recovery(log, self.store, rules_of(settings, MODEL.id), **options).run()
        finally:
            await log.close()

    async def rebuild(self, **options):
        await self.halt()
        self.lose_milvus()
        done = await self.recover(**options)
        await self.start()
        return done

    def remove_log(self):
        for path in self.folder.glob("log.sqlite*"):
            path.unlink()

    def remove_archive(self):
        for folder in self.folder.glob("cold/archive*"):
            shutil.rmtree(folder)

    def archived(self):
        return set(self.folder.glob("cold/archive/*"))


@pytest.fixture
def rig(lite, tmp_path, clock, scope, monkeypatch):
    rig = Rig(lite[0], tmp_path, clock, scope)
    rig.lose_milvus()
    monkeypatch.setattr("support.bench.open_log", rig.opener)
    yield rig
    rig.milvus.close()

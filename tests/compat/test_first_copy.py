"""A release's store gets its archive unasked, and is then rebuilt from it whole."""

import asyncio
import shutil

import pytest

from memstream_workers.app.connections import open_stores
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import open_parts, rules_of
from memstream_workers.domain.identity import Scope
from memstream_workers.roles.ingest.recovery.steps import Recovery
from support.loading import with_bodies

from .releases import RELEASES
from .test_stores import unpacked


def held(store):
    found = {}
    for key, scope_meta in store.hot.all_scope_metas().items():
        state = with_bodies(store, Scope.nameless(key))
        found[key] = (
            (scope_meta.owner, scope_meta.position, scope_meta.memories),
            {name: (s.header, s.content, s.segment) for name, s in state.memories.items()},
            {name: entry.value for name, entry in state.documents.items()},
            state.forgotten,
        )
    return found


@pytest.mark.parametrize("release", RELEASES)
async def test_it_is_copied_and_rebuilt(release, tmp_path):
    data = unpacked(release, tmp_path) / "data"
    settings = Settings(data=data, model="none", checkpoint_every="100ms")
    async with open_parts(settings) as parts, asyncio.TaskGroup() as group:
        log = parts.log
        assert not await parts.archiver.is_complete()
        tasks = [group.create_task(job) for job in (log.follow(parts.feed), parts.run_ingest())]
        while await log.starts() != await log.ends() or not await parts.archiver.is_complete():
            await asyncio.sleep(0.05)
        for task in tasks:
            task.cancel()
        before = held(parts.store)
    assert len(before) > 2

    shutil.rmtree(data / "milvus")
    async with open_stores(settings, recovering=True) as (log, store, _):
        done = await Recovery(log, store, rules_of(settings, None)).run()
        assert (done.replayed, done.losses) == (0, [])
        assert held(store) == before

"""The runbook's moves: from one machine to a cluster, and from one Milvus to another."""

import asyncio
import os
from unittest.mock import patch

import pytest

from memstream.errors import SetupError
from memstream_workers.app.connections import open_cold
from memstream_workers.app.recovering import recover
from memstream_workers.app.settings import load_settings
from memstream_workers.app.wiring import open_parts
from memstream_workers.domain.identity import Scope
from memstream_workers.services.caller import Caller
from support.loading import with_bodies

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("cluster")]

SCOPES = [Scope("default", f"s{n}") for n in range(8)]


def each_scope(id_, text):
    return [{"scope": scope.name, "id": id_, "text": text} for scope in SCOPES]


def held(store):
    states = [with_bodies(store, scope) for scope in SCOPES]
    return [{(s.content.text, s.tier) for s in state.memories.values()} for state in states]


async def run_recover(new_log=False):
    options = {"accept_loss": False, "new_log": new_log}
    return await asyncio.to_thread(recover, load_settings(), lambda _: None, **options)


async def test_from_embedded_to_a_cluster_and_on_to_another_milvus(rig, stack, monkeypatch):
    await rig.start()
    await rig.send(*each_scope("a", "Cold."))
    await rig.settle()
    rig.clock.now += 31 * 86400
    await rig.parts.tiering.run_pass(SCOPES)
    await rig.checkpoint()
    await rig.send(*each_scope("b", "Only in the log."))
    await rig.halt()
    await rig.recover()

    env = stack.env() | {"MEMSTREAM_MODEL": "none", "MEMSTREAM_DATA": str(rig.folder / "unused")}
    monkeypatch.undo()  # MinIO refuses a wrong clock.
    monkeypatch.setattr("memstream_workers.app.recovering.configure_logging", lambda *_: None)
    with patch.dict(os.environ, env):
        bucket, cold = open_cold(load_settings()), rig.folder / "cold"
        for path in filter(os.path.isfile, cold.rglob("*")):
            bucket.put(str(path.relative_to(cold)), path.read_bytes())
        with pytest.raises(SetupError, match="--new-log"):
            await run_recover()
        done = await run_recover(new_log=True)
        assert (done.scopes, done.hot, done.cold, done.losses) == (8, 8, 8, [])

        async with open_parts(load_settings()) as parts:
            assert (parts.log.partitions, await parts.archiver.is_complete()) == (4, True)
            assert held(parts.store) == [{("Cold.", "cold"), ("Only in the log.", "hot")}] * 8
            await parts.services.writing.send(Caller(), each_scope("b", "Written on the cluster."))

        os.environ["MEMSTREAM_MILVUS_PREFIX"] += "b"
        with pytest.raises(SetupError, match="memstream recover"):
            async with open_parts(load_settings()):
                pass
        assert (await run_recover()).replayed == 8
        async with open_parts(load_settings()) as parts:
            assert (
                held(parts.store) == [{("Cold.", "cold"), ("Written on the cluster.", "hot")}] * 8
            )

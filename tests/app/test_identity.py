"""A store that has lost a part refuses to run, destroys nothing, and can be recovered."""

import json
import shutil
import subprocess
import time

import pytest

from memstream.errors import SetupError
from support.decoding import files_holding
from support.deployment import COMMAND, Deployment, eventually, free_port


async def fill(rig):
    await rig.start()
    await rig.send(*({"id": id_, "text": f"zq{id_}x", "session": id_} for id_ in "abcd"))
    await rig.tier(after_days=31)
    await rig.send({"id": "hot", "text": "Only in Milvus."})
    await rig.trim()


async def test_a_store_without_an_identity_adopts_one_only_if_its_parts_agree(rig):
    rig.joins = False
    await fill(rig)
    await rig.halt()
    cold, away, rig.joins = rig.folder / "cold", rig.folder / "away", True
    rig.remove_archive()

    cold.rename(away)
    with pytest.raises(SetupError, match=r"none of the segments.*MEMSTREAM_COLD"):
        await rig.start()
    away.rename(cold)
    (stranger := cold / ("0" * 32)).mkdir()
    (stranger / "theirs.parquet").touch()
    with pytest.raises(SetupError, match="1 scopes that Milvus does not know"):
        await rig.start()
    assert rig.hot.mark() is rig.store.cold.mark() is None
    shutil.rmtree(stranger)

    await rig.start()
    assert rig.hot.mark() == rig.store.cold.mark() != None  # noqa: E711
    await rig.send({"id": "a", "text": "Rewritten."})
    assert (await rig.texts())["a"] == "Rewritten." and len(await rig.texts()) == 5
    await rig.halt()


async def test_segments_that_an_older_release_lost_track_of_are_kept_and_recovered(rig):
    """It ran on an empty Milvus, and was written to, before it was upgraded."""
    rig.joins = False
    await fill(rig)
    await rig.halt()
    rig.remove_archive()
    rig.lose_milvus()
    await rig.start()
    await rig.send({"id": "new", "text": "Written since."})
    await rig.forget(ids=["a"])
    rig.joins = True
    await rig.restart()
    (segment,) = rig.objects()
    await rig.tier()
    assert rig.objects() == [segment]
    result = await rig.verify()
    assert (result.ok, [problem.kind for problem in result.problems]) == (False, ["unlisted"])
    assert rig.parts.tiering.is_due(await rig.scope_meta(), rig.clock.now)

    await rig.halt()
    assert (await rig.recover()).salvaged == 3
    await rig.start()
    await rig.tier()
    assert (await rig.texts()).keys() == {"b", "c", "d", "new"}
    assert files_holding(rig.folder, "zqax") == []
    await rig.halt()


async def test_a_scope_whose_name_is_lost_answers_to_it(rig):
    rig.joins = False
    await fill(rig)
    await rig.halt()
    rig.remove_archive()
    rig.joins = True
    rig.lose_milvus()
    with pytest.raises(SetupError, match="memstream recover"):
        await rig.start()
    with pytest.raises(SetupError, match=r"has no archive.*--accept-loss"):
        await rig.recover()
    assert (await rig.recover(accept_loss=True)).nameless == 1
    await rig.start()
    assert (await rig.search("zqdx")).hits[0].id == "d"
    await rig.tier()
    scope_meta = await rig.scope_meta()
    assert (scope_meta.scope, scope_meta.cold) == (rig.scope.name, 4)
    await rig.halt()


@pytest.mark.parametrize("part", ["cold", "log.sqlite"])
async def test_another_stores_bucket_or_log_is_refused(rig, part):
    await fill(rig)
    await rig.halt()
    theirs = (rig.folder / part).rename(rig.folder / "theirs")
    shutil.rmtree(rig.folder / "cold", ignore_errors=True)
    rig.remove_log()
    rig.lose_milvus()
    await rig.start()
    await rig.halt()
    shutil.rmtree(rig.folder / "cold") if part == "cold" else rig.remove_log()
    theirs.rename(rig.folder / part)
    for attempt in (rig.start, rig.recover):
        with pytest.raises(SetupError, match="belongs to the store"):
            await attempt()


async def test_a_new_log_begins_a_generation_and_an_older_copy_needs_recovery(rig):
    await fill(rig)
    await rig.halt()
    rig.remove_log()
    rig.clock.now -= 86400
    await rig.start()
    await rig.send({"id": "hot", "text": "v2"})
    await rig.halt()
    copy = shutil.copy(rig.folder / "log.sqlite", rig.folder / "copy")
    await rig.start()
    await rig.forget(ids=["hot"])
    await rig.send({"id": "a", "text": "v3"})
    await rig.halt()
    shutil.copy(copy, rig.folder / "log.sqlite")
    with pytest.raises(SetupError, match=r"has lost records.*memstream recover"):
        await rig.start()
    await rig.recover()
    await rig.start()
    await rig.send({"id": "a", "text": "v4"})
    assert await rig.texts() == {"a": "v4", "b": "zqbx", "c": "zqcx", "d": "zqdx"}
    await rig.halt()


def test_the_commands_after_milvus_data_is_removed(tmp_path):
    settings = {"model": "none", "cold_after": "1s", "tier_every": "1d"}
    with Deployment(tmp_path, **settings) as server:
        server.client.send([{"scope": "s", "id": id_, "text": "Spare fuse."} for id_ in "ab"])
        time.sleep(1.1)
        assert server.client.tier().demoted == 2
        server.client.forget("s", ids=["a"])
        server.client.send({"scope": "s", "id": "hot", "text": "Last fuse.", "pinned": True})
        assert "already serving" in server.cli("recover").stderr
        assert eventually(lambda: server.http.get("/v1/status").json()["archive_complete"])
        server.api.stop()
        shutil.rmtree(server.data / "milvus")

        serve = [*COMMAND, "serve", "--port", str(free_port())]
        refused = subprocess.run(serve, env=server.env, capture_output=True, text=True, timeout=120)
        assert (refused.returncode, "memstream recover" in refused.stderr) == (1, True)
        findings = json.loads(server.cli("doctor", "--json").stdout)["findings"]
        assert next(each["part"] for each in findings if each["level"] == "error") == "identity"
        assert "holds 1 hot memories, 1 cold ones and 0 notes" in server.cli("recover").stdout
        server.restart()
        assert {hit.id for hit in server.client.search("s", "fuse").hits} == {"b", "hot"}

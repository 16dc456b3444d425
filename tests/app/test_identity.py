"""A store that has lost a part refuses to run, destroys nothing, and can be recovered."""

import json
import shutil
import subprocess
import time

import pytest

from memstream.errors import SetupError
from support.decoding import files_holding
from support.deployment import COMMAND, Deployment, eventually, free_port


async def fill(site):
    await site.start()
    await site.send(*({"id": id_, "text": f"zq{id_}x", "session": id_} for id_ in "abcd"))
    await site.tier(after_days=31)
    await site.send({"id": "hot", "text": "Only in Milvus."})
    await site.trim()


async def test_a_store_without_an_identity_adopts_one_only_if_its_parts_agree(site):
    site.joins = False
    await fill(site)
    await site.halt()
    cold, away, site.joins = site.folder / "cold", site.folder / "away", True
    site.remove_archive()

    cold.rename(away)
    with pytest.raises(SetupError, match=r"none of the segments.*MEMSTREAM_COLD"):
        await site.start()
    away.rename(cold)
    (stranger := cold / ("0" * 32)).mkdir()
    (stranger / "theirs.parquet").touch()
    with pytest.raises(SetupError, match="1 scopes that Milvus does not know"):
        await site.start()
    assert site.hot.mark() is site.store.cold.mark() is None
    shutil.rmtree(stranger)

    await site.start()
    assert site.hot.mark() == site.store.cold.mark() != None  # noqa: E711
    await site.send({"id": "a", "text": "Rewritten."})
    assert (await site.texts())["a"] == "Rewritten." and len(await site.texts()) == 5
    await site.halt()


async def test_segments_that_an_older_release_lost_track_of_are_kept_and_recovered(site):
    """It ran on an empty Milvus, and was written to, before it was upgraded."""
    site.joins = False
    await fill(site)
    await site.halt()
    site.remove_archive()
    site.lose_milvus()
    await site.start()
    await site.send({"id": "new", "text": "Written since."})
    await site.forget(ids=["a"])
    site.joins = True
    await site.restart()
    (segment,) = site.objects()
    await site.tier()
    assert site.objects() == [segment]
    result = await site.verify()
    assert (result.ok, [problem.kind for problem in result.problems]) == (False, ["unlisted"])
    assert site.parts.tiering.is_due(await site.scope_meta(), site.clock.now)

    await site.halt()
    assert (await site.recover()).salvaged == 3
    await site.start()
    await site.tier()
    assert (await site.texts()).keys() == {"b", "c", "d", "new"}
    assert files_holding(site.folder, "zqax") == []
    await site.halt()


async def test_a_scope_whose_name_is_lost_answers_to_it(site):
    site.joins = False
    await fill(site)
    await site.halt()
    site.remove_archive()
    site.joins = True
    site.lose_milvus()
    with pytest.raises(SetupError, match="memstream recover"):
        await site.start()
    with pytest.raises(SetupError, match=r"has no archive.*--accept-loss"):
        await site.recover()
    assert (await site.recover(accept_loss=True)).nameless == 1
    await site.start()
    assert (await site.search("zqdx")).hits[0].id == "d"
    await site.tier()
    scope_meta = await site.scope_meta()
    assert (scope_meta.scope, scope_meta.cold) == (site.scope.name, 4)
    await site.halt()


@pytest.mark.parametrize("part", ["cold", "log.sqlite"])
async def test_another_stores_bucket_or_log_is_refused(site, part):
    await fill(site)
    await site.halt()
    theirs = (site.folder / part).rename(site.folder / "theirs")
    shutil.rmtree(site.folder / "cold", ignore_errors=True)
    site.remove_log()
    site.lose_milvus()
    await site.start()
    await site.halt()
    shutil.rmtree(site.folder / "cold") if part == "cold" else site.remove_log()
    theirs.rename(site.folder / part)
    for attempt in (site.start, site.recover):
        with pytest.raises(SetupError, match="belongs to the store"):
            await attempt()


async def test_a_new_log_begins_a_generation_and_an_older_copy_needs_recovery(site):
    await fill(site)
    await site.halt()
    site.remove_log()
    site.clock.now -= 86400
    await site.start()
    await site.send({"id": "hot", "text": "v2"})
    await site.halt()
    copy = shutil.copy(site.folder / "log.sqlite", site.folder / "copy")
    await site.start()
    await site.forget(ids=["hot"])
    await site.send({"id": "a", "text": "v3"})
    await site.halt()
    shutil.copy(copy, site.folder / "log.sqlite")
    with pytest.raises(SetupError, match=r"has lost records.*memstream recover"):
        await site.start()
    await site.recover()
    await site.start()
    await site.send({"id": "a", "text": "v4"})
    assert await site.texts() == {"a": "v4", "b": "zqbx", "c": "zqcx", "d": "zqdx"}
    await site.halt()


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

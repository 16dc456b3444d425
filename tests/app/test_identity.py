"""A store that has lost a part refuses to run, destroys nothing, and can be recovered."""

import json
import shutil
import subprocess
import time
import uuid

import pytest

from memstream.errors import SetupError
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import rules_of
from memstream_workers.roles.ingest.recovery import Recovery
from memstream_workers.scopes.store_identity import join
from support.bench import MODEL, Bench
from support.decoding import files_holding
from support.deployment import COMMAND, Deployment, free_port


class Site(Bench):
    """A bench with collections of its own, which starts as a process does."""

    joins = True

    def lose_milvus(self):
        self.use(MODEL, f"i{uuid.uuid4().hex}")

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

    async def halt(self):
        await self.settle()
        await self._halt()

    async def checkpoint(self):
        await self.settle()
        await self.parts.trimmer.trim(await self.log.acked())

    async def recover(self):
        settings = Settings(**self.options)
        log = open_log(settings)
        await log.start()
        try:
            return await Recovery(log, self.store, rules_of(settings, MODEL.id)).run()
        finally:
            await log.close()

    def remove_log(self):
        for path in self.folder.glob("log.sqlite*"):
            path.unlink()


@pytest.fixture
def site(lite, tmp_path, clock, scope, monkeypatch):
    site = Site(lite[0], tmp_path, clock, scope)
    site.lose_milvus()
    monkeypatch.setattr("support.bench.open_log", site.opener)
    yield site
    site.milvus.close()


async def fill(site):
    await site.start()
    await site.send(*({"id": id_, "text": f"zq{id_}x", "session": id_} for id_ in "abcd"))
    await site.tier(after_days=31)
    await site.send({"id": "hot", "text": "Only in Milvus."})
    await site.checkpoint()


@pytest.mark.parametrize("log_is_lost_too", [False, True])
async def test_a_lost_milvus_is_refused_and_recovered_with_its_forgets(site, log_is_lost_too):
    await fill(site)
    await site.forget(ids=["a"])
    await site.forget(session="b")
    await site.checkpoint()
    await site.forget(ids=["c"])
    await site.send({"id": "queued", "text": "Still in the log."})
    if log_is_lost_too:
        await site.checkpoint()
    await site.halt()
    site.lose_milvus()
    if log_is_lost_too:
        site.remove_log()
    with pytest.raises(SetupError, match=r"MILVUS_PREFIX.*memstream recover"):
        await site.start()

    done = await site.recover()
    assert (done.segments, done.nameless, done.unreadable) == (1, 0, [])
    assert done.lost == 1 + log_is_lost_too
    assert (await site.recover()).segments == 0
    await site.start()
    await site.send({"id": "a", "text": "zqax"}, revive=False)
    await site.send({"id": "new", "text": "Written since."})
    await site.tier()
    expected = {"d": "cold", "new": "hot"} | ({} if log_is_lost_too else {"queued": "hot"})
    assert await site.tiers() == expected
    assert files_holding(site.folder, "zqax", "zqbx", "zqcx") == []
    assert (await site.verify()).problems == []
    await site.forget(ids=["d"])
    assert "d" not in await site.tiers()
    await site.halt()


async def test_a_store_without_an_identity_adopts_one_only_if_its_parts_agree(site):
    site.joins = False
    await fill(site)
    await site.halt()
    cold, away, site.joins = site.folder / "cold", site.folder / "away", True
    shutil.rmtree(cold / "ledgers")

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
    shutil.rmtree(site.folder / "cold/ledgers")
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
    assert (await site.recover()).memories == 3
    await site.start()
    await site.tier()
    assert (await site.texts()).keys() == {"b", "c", "d", "new"}
    assert files_holding(site.folder, "zqax") == []
    await site.halt()


async def test_a_scope_whose_name_no_ledger_gives_answers_to_it(site):
    site.joins = False
    await fill(site)
    await site.halt()
    shutil.rmtree(site.folder / "cold/ledgers")
    site.joins = True
    site.lose_milvus()
    with pytest.raises(SetupError, match="memstream recover"):
        await site.start()
    assert (await site.recover()).nameless == 1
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
        assert "already serving" in server.cli("recover").stderr
        server.api.stop()
        shutil.rmtree(server.data / "milvus")

        serve = [*COMMAND, "serve", "--port", str(free_port())]
        refused = subprocess.run(serve, env=server.env, capture_output=True, text=True, timeout=120)
        assert (refused.returncode, "memstream recover" in refused.stderr) == (1, True)
        findings = json.loads(server.cli("doctor", "--json").stdout)["findings"]
        assert next(each["part"] for each in findings if each["level"] == "error") == "identity"
        assert "only from a backup" in server.cli("recover").stdout
        server.restart()
        assert [hit.id for hit in server.client.search("s", "fuse").hits] == ["b"]

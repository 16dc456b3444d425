"""Dead letters, made by real intake from a real topic."""

import asyncio
import json
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from memstream import NotFound, Unavailable
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import load_settings
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Address, DeadLetter
from memstream_workers.services.admin import dead_letters
from memstream_workers.services.admin.dead_letters import Letters
from memstream_workers.services.admin.forgotten_letters import ForgottenLetters
from memstream_workers.services.admin.replayer import Replayer
from memstream_workers.services.admin.replays import Replays
from memstream_workers.stores.log.kafka.mapping import read_letter
from support.deployment import eventually
from support.logs import kafka_settings
from support.sources import produce

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
NONE_FORGOTTEN = ForgottenLetters(
    SimpleNamespace(store=SimpleNamespace(hot=SimpleNamespace(scope_metas=lambda _: {}))),
    lambda _: {},
)


def letters_in(log, tenant):
    """As a new API copy has them."""
    replays, read = Replays(log), partial(read_letter, [])
    return Letters(log, read, True, replays, Replayer(None, None, replays), NONE_FORGOTTEN, tenant)


def listed(http):
    return http.get("/v1/dead-letters").raise_for_status().json()["letters"]


def bury(site, value):
    """The letter that this record becomes."""
    before = len(listed(site.shop))
    produce(site.stack.kafka, site.topic, value)
    return eventually(lambda: len(found := listed(site.shop)) > before and found[0], every_s=0.3)


def replay(http, letter, value=None):
    body = {"ids": [letter["id"]], "value": value and json.dumps(value)}
    return http.post("/v1/dead-letters/replay", json=body).raise_for_status().json()["results"][0]


def texts(site, scope):
    hits = site.shop.post("/v1/search", json={"scope": scope, "query": ""}).json()["hits"]
    return [hit["text"] for hit in hits]


def test_list_show_correct_and_replay_from_the_command_line(site, scope, tmp_path):
    def dlq(*words):
        return site.cli("dlq", *words, env={"MEMSTREAM_API_KEY": site.shop_key})

    letter = bury(site, {"customer": scope, "bdoy": f"Deploy with {TOKEN}"})
    assert f"{letter['id']}  " in (shown := dlq("list").stdout)
    assert "text: the record has nothing at 'body'" in shown
    value = dlq("show", letter["id"]).stdout
    assert json.loads(value)["customer"] == scope
    assert TOKEN not in value

    refused = dlq("replay", letter["id"])
    assert (refused.returncode, "nothing at 'body'" in refused.stdout) == (1, True)
    fixed = value.replace("bdoy", "body")
    (tmp_path / "fixed.json").write_text(fixed, encoding="utf-8-sig", newline="\r\n")
    assert dlq("replay", letter["id"], "--file", tmp_path / "fixed.json").returncode == 0
    assert (again := replay(site.shop, letter, json.loads(fixed)))["outcome"] == "stored"
    assert texts(site, scope) == [json.loads(fixed)["body"]]
    assert "(replayed: stored)" in dlq("list", "--limit=1").stdout
    became = dlq("show", letter["id"]).stderr
    assert f"It became {again['memory_id']!r} in {scope!r}." in became

    junk = bury(site, b"junk")
    dismissed = dlq("dismiss", junk["id"], letter["id"])
    assert dismissed.returncode == 1
    assert [line.split()[1] for line in dismissed.stdout.splitlines()] == ["dismissed", "refused"]
    assert listed(site.shop)[0]["id"] == letter["id"]
    assert dlq("list", "--dismissed").stdout.startswith(f"{junk['id']}  ")


def test_a_tenant_sees_and_replays_only_its_own(site, scope):
    letter = bury(site, b"\xff not JSON")
    assert (
        site.shop.get("/v1/dead-letter", params={"id": letter["id"]}).json()["value"][:4] == r"\xff"
    )
    for tenant in ("default", "rival"):
        other = site.http_of(site.key(tenant))
        assert letter["id"] not in [each["id"] for each in listed(other)]
        assert other.get("/v1/dead-letter", params={"id": letter["id"]}).status_code == 404
        assert replay(other, letter, {"customer": scope, "body": "x"})["outcome"] == "refused"
        dismissed = other.post("/v1/dead-letters/dismiss", json={"ids": [letter["id"]]})
        assert dismissed.json()["results"][0]["outcome"] == "refused"
    assert texts(site, scope) == []


def test_a_replay_undoes_no_later_forget_or_rewrite(site, scope):
    forgotten = bury(site, {"customer": scope})
    site.shop.post("/v1/forget", json={"scope": scope, "all": True}).raise_for_status()
    assert site.shop.get("/v1/dead-letter", params={"id": forgotten["id"]}).json()["value"] == ""
    assert replay(site.shop, forgotten, {"customer": scope, "body": "old"})["outcome"] == "dropped"

    stale = bury(site, {"customer": scope, "ref": "r1"})
    produce(site.stack.kafka, site.topic, {"customer": scope, "ref": "r1", "body": "new"})
    eventually(lambda: texts(site, scope), every_s=0.3)
    late = replay(site.shop, stale, {"customer": scope, "ref": "r1", "body": "old"})
    assert (late["outcome"], texts(site, scope)) == ("superseded", ["new"])


async def test_letters_of_yesterdays_mapping_pass_under_todays(site, scope):
    settings = load_settings(
        kafka=site.stack.kafka, kafka_prefix=site.env["MEMSTREAM_KAFKA_PREFIX"]
    )
    values = [json.dumps({"customer": scope, "body": f"order {n}"}).encode() for n in range(3)]
    log = open_log(settings)
    await log.start()
    try:
        await log.bury(
            [DeadLetter(site.topic, 0, 900 + n, 1, "no", v, "shop") for n, v in enumerate(values)]
        )
    finally:
        await log.close()
    assert [letter["replayable"] for letter in listed(site.shop)[:3]] == [True] * 3
    for stored in (3, 0):
        done = site.cli(
            "dlq", "replay", "--all", "--json", env={"MEMSTREAM_API_KEY": site.shop_key}
        )
        outcomes = [each["outcome"] for each in json.loads(done.stdout)["results"]]
        assert outcomes.count("stored") == stored
    assert sorted(texts(site, scope)) == ["order 0", "order 1", "order 2"]


@pytest.fixture
async def desk(bench):
    """One embedded letter, `0-0`, and ways to replay it with corrections and to look at it."""
    tenant = bench.scope.tenant
    await bench.log.bury([DeadLetter("log", 0, 0, bench.clock.now, "no", b"zq", tenant)])

    def letters():
        return bench.parts.services.letters(tenant)

    async def replay(through=None, **fields):
        value = json.dumps({"scope": bench.scope.name, "text": "First."} | fields).encode()
        return (await (through or letters()).replay(["0-0"], value))[0]

    async def shown():
        await letters().replays.refresh(60)
        await letters().replayer.settle(60)
        return await letters().show(Address(0, 0))

    return SimpleNamespace(letters=letters, replay=replay, shown=shown)


async def test_a_letter_becomes_one_memory_and_is_forgotten_with_it(bench, desk):
    ours, replays = desk.letters(), Replays(bench.log)
    replayer = Replayer(bench.parts.submitter, bench.parts.headers, replays)
    theirs = replace(ours, replays=replays, replayer=replayer)
    raced = await asyncio.gather(desk.replay(ours, id="a"), desk.replay(theirs, id="b"))
    assert sorted(each.outcome for each in raced) == ["refused", "stored"]
    ((id_, _),) = (await bench.texts()).items()

    elsewhere = f"{bench.scope.name}-other"
    for correction in ({"text": "Second."}, {"scope": elsewhere}):
        result = await desk.replay(id=id_, **correction)
        assert (result.outcome, "already made it a memory" in result.detail) == ("refused", True)
    assert (await desk.replay(id=id_)).outcome == "stored"
    assert await bench.texts() == {id_: "First."}
    assert not bench.store.load(Scope(bench.scope.tenant, elsewhere)).memories
    shown = await desk.shown()
    assert (shown.scope, shown.memory_id, shown.value) == (bench.scope.name, id_, "zq")

    # Nothing in the letter itself names the scope or the id.
    await bench.forget(ids=[id_])
    shown = await desk.shown()
    assert (shown.replayed, shown.memory_id, shown.value) == ("stored", None, "")
    assert (await desk.replay(scope=elsewhere)).outcome == "dropped"


async def test_a_replay_in_a_stall_is_pending_until_it_is_stored(bench, desk):
    await bench.restart(wait_timeout="0.05s")
    bench.ingesting.clear()
    assert (await desk.replay()).outcome == "pending"
    assert (await desk.replay(text="Second.")).outcome == "refused"
    assert (await desk.letters().dismiss(["0-0"]))[0].outcome == "refused"
    assert ((await desk.shown()).replayed, await desk.letters().waiting()) == ("pending", 0)
    await bench.settle()
    assert (await desk.shown()).replayed == "stored"
    assert list((await bench.texts()).values()) == ["First."]


async def test_a_replay_that_never_reached_the_log_leaves_its_letter_waiting(bench, desk):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(bench.log, "_max_bytes", 0)
        await desk.replay()
    assert (await desk.shown()).replayed == "pending"
    bench.clock.now += 121
    assert ((await desk.shown()).replayed, await desk.letters().waiting()) == (None, 1)
    await desk.letters().dismiss(["0-0"])
    assert ((await desk.shown()).dismissed, await desk.letters().waiting()) == (True, 0)
    assert (await desk.replay(text="Second.")).outcome == "stored"


@pytest.fixture(params=["sqlite", "kafka"])
async def log(request, tmp_path):
    if request.param == "kafka":
        log = open_log(kafka_settings(request.getfixturevalue("stack")))
    else:
        log = open_log(load_settings(data=tmp_path))
    await log.start()
    yield log
    await log.close()


async def test_pages_reach_a_tenants_letters_behind_anothers_flood(log, monkeypatch):
    monkeypatch.setattr(dead_letters, "_WINDOW", 7)
    monkeypatch.setattr(dead_letters, "_WINDOWS_A_PAGE", 2)
    tenants = [None] + ["quiet"] * 5 + ["loud"] * 40 + ["quiet"]
    await log.bury([DeadLetter("t", 0, n, 1, "no", b"x", t) for n, t in enumerate(tenants)])
    letters_of = partial(letters_in, log)
    quiet = letters_of("quiet")
    pages = [await quiet.page(None, 2)]
    while pages[-1].next:
        pages.append(await quiet.page(Address.of(pages[-1].next), 2))
    assert [each.offset for page in pages for each in page.letters] == [46, 5, 4, 3, 2, 1]
    # A damaged record of the log may hold any tenant's text.
    ownerless = await letters_of("default").show(Address(0, 0))
    assert (ownerless.value, ownerless.replayable) == (None, False)


async def test_a_replay_is_remembered_by_every_api_copy(log):
    letters_of = partial(letters_in, log)
    await log.bury([DeadLetter("t", 0, n, 1, "no", b"", t, True) for n, t in enumerate("aab")])
    ours = letters_of("a")
    assert await ours.waiting() == 2
    receipt = DeadLetter("t", 0, 0, 2, "stored", b"", "a", answers=(0, 0))
    await log.bury([receipt, receipt])
    for letters in (ours, letters_of("a")):
        found = (await letters.page(None, 10)).letters
        assert [(each.id, each.replayed) for each in found] == [("0-1", None), ("0-0", "stored")]
        assert await letters.waiting() == 1
    assert await letters_of("b").waiting() == 1
    with pytest.raises(NotFound):
        await ours.show(Address(0, 3))

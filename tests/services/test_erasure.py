import itertools
import json
import threading
import time

import pytest

from memstream_workers.app.remains import out_of_reach
from memstream_workers.app.settings import Settings
from memstream_workers.domain import identity
from memstream_workers.domain.log import Address, DeadLetter
from memstream_workers.domain.records import Forget
from support.decoding import files_holding
from support.deployment import Deployment, eventually
from support.logs import newest_letters

SELECTIONS = {
    "id": {"ids": ["id-cold", "id-hot"]},
    "session": {"session": "zqsessionx"},
    "actor": {"actor": "zqactorx"},
    "metadata": {"metadata": {"case": "zqmetadatax"}},
}


def secret(scope, way, tier):
    text = f"I always hide the key under zq{way}x{tier}."
    fields = {name: value for name, value in SELECTIONS.get(way, {}).items() if name != "ids"}
    return {"scope": scope, "id": f"{way}-{tier}", "text": text, "role": "user", **fields}


@pytest.fixture
def alone(tmp_path):
    with Deployment(tmp_path, model="none", cold_after="1s", tier_every="1d") as running:
        yield running


def test_a_pass_takes_forgotten_text_out_of_every_file_while_writes_go_on(alone):
    client, ways = alone.client, [*SELECTIONS, "scope"]

    def secrets(tier):
        return [secret("other" if way == "scope" else "s", way, tier) for way in ways]

    client.send([*secrets("cold"), {"scope": "s", "id": "kept", "text": "zqkeptx"}])
    time.sleep(1.1)
    assert client.tier().demoted == 6
    client.send([event | {"pinned": True} for event in secrets("hot")])
    client.send({"scope": "s", "id": "id-hot", "text": "Rewritten, with zqidxlater."})
    client.send({"scope": "s", "text": "zqexpiredx", "ttl": "1s", "pinned": True})
    alone.http.post("/v1/dream").raise_for_status()
    needles = [f"zq{way}x" for way in (*ways, "expired")]
    holders = {path.parts[0].partition(".")[0] for path in files_holding(alone.data, *needles)}
    assert holders == {"cold", "milvus", "log"}

    stop, written = threading.Event(), []

    def write():
        for n in itertools.takewhile(lambda _: not stop.wait(0.02), itertools.count()):
            written.extend(client.send({"scope": "s", "text": f"Busy {n}."}).ids)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        eventually(lambda: written)
        for selection in SELECTIONS.values():
            client.forget("s", **selection)
        client.forget("other", all=True)
        time.sleep(1)
        client.tier()
        assert files_holding(alone.data, *needles) == []
    finally:
        stop.set()
        writer.join()
    assert not any(needle in alone.api.log() for needle in needles)
    assert files_holding(alone.data / "cold", "zqkeptx")

    alone.restart(kill=True)
    assert len(client.fetch("s", written).memories) == len(written)
    assert files_holding(alone.data, *needles) == []


def test_an_erased_scopes_name_is_in_no_file_and_troubles_nothing(alone):
    client, name = alone.client, "zqnamex@example.com"
    client.send([secret(name, "scope", "cold"), {"scope": "kept", "text": "Kept."}])
    client.dream(name)
    time.sleep(1.1)
    assert client.tier().demoted == 2
    client.send(secret(name, "scope", "hot"))
    client.forget(name, all=True)
    client.forget("zqnamex-mistyped", all=True)
    # The forget sets off a dream, whose record would name the scope again until the next trim.
    client.dream(name)
    assert files_holding(alone.data, "zqnamex")
    client.tier()
    assert files_holding(alone.data, "zqnamex") == []

    alone.restart(kill=True, cold_after="2s")
    assert client.tier().scopes == 1
    client.dream()
    assert alone.http.post("/v1/verify").json()["ok"]
    assert [each.scope for each in client.scopes().scopes] == ["kept"]
    exported = alone.http.get("/v1/export").raise_for_status().text
    assert ("Kept." in exported, "zqnamex" in exported) == (True, False)
    assert files_holding(alone.data, "zqnamex") == []


async def test_a_pass_empties_the_dead_letters_that_name_the_scope(bench):
    await bench.send({"id": "a", "text": "Said."})
    values = [f"\x01{bench.scope.name} zqletterx".encode(), b"\x01someone else"]
    await bench.log.bury([DeadLetter("log", 0, 0, 0, "torn", value) for value in values])
    await bench.forget(ids=["a"])
    assert files_holding(bench.folder, "zqletterx")
    await bench.tier()
    assert files_holding(bench.folder, "zqletterx") == []
    letters = await newest_letters(bench.log, 10)
    assert [(each.reason, each.value) for each in letters] == [("torn", values[1]), ("torn", b"")]


@pytest.mark.parametrize(
    ("selection", "withheld"),
    [
        ({"all": True}, {0, 1, 2, 3}),
        ({"ids": ["e1"]}, {0}),
        ({"session": "s"}, {1}),
        ({"metadata": {"k": {"in": [7, 8]}}}, {0}),
    ],
    ids=str,
)
async def test_the_dead_letters_that_a_forget_covers_are_not_served(bench, selection, withheld):
    name, tenant = bench.scope.name, bench.scope.tenant

    async def bury(*values):
        encoded = (json.dumps(v).encode() if isinstance(v, dict) else v for v in values)
        now = bench.clock.now
        await bench.log.bury([DeadLetter("t", 0, 0, now, "zq", v, tenant) for v in encoded])

    await bury(
        {"scope": name, "id": "e1", "txet": "zq", "metadata": {"k": 7}},
        {"scope": name, "session": "s", "text": ["zq"]},
        f'{{"scope": "{name}", "text": "zq, cut sh'.encode(),
        f"{name};zq".encode() + b"\xff",
        {"scope": "another", "txet": f"zq {name}", "actor": name},
    )
    await bench.forget(**selection)
    bench.clock.now += 1
    await bury({"scope": name, "id": "e1", "session": "s", "txet": "zq, sent after the forget"})
    letters = bench.parts.services.letters(tenant)
    shown = [(await letters.show(Address(0, n))).model_dump_json() for n in range(6)]
    listed = [each.model_dump_json() for each in (await letters.page(None, 9)).letters[::-1]]
    for served in (shown, listed):
        assert {n for n, letter in enumerate(served) if "zq" not in letter} == withheld


def test_erasure_names_each_store_out_of_reach_and_no_other_tenants_topic():
    sources = [{"topic": "ours", "tenant": "shop"}, {"topic": "theirs", "tenant": "rival"}]
    stores = {"kafka": "127.0.0.1:9", "milvus": "http://127.0.0.1:9", "cold": "s3://bucket"}
    settings = Settings(**stores, kafka_sources=sources)
    named = " ".join(each.where for each in out_of_reach(settings, "shop"))
    expected = ("ours", settings.dead_topic, settings.log_topic, "write-ahead", "bucket's server")
    assert all(each in named for each in expected) and "theirs" not in named


async def test_forgetting_twenty_thousand_in_both_tiers_and_the_queue(bench, lite):
    async def send(start, end):
        fields = {"text": "zqbulkx", "session": "bulk"}
        await bench.send(*({"id": f"m{n}", **fields} for n in range(start, end)))

    await bench.send({"id": "kept", "text": "Kept."})
    await send(0, 2000)
    await bench.tier(after_days=31)
    await send(2000, 7000)
    await bench.settle()
    bench.ingesting.clear()
    await send(7000, 14_000)
    await send(14_000, 20_000)
    await bench.append(Forget, tags=identity.tags("bulk", None, {}))
    await bench.send({"id": "later", "text": "Sent after the forget.", "session": "bulk"})

    assert await bench.tiers() == {"kept": "cold", "later": "hot"}
    await bench.tier()
    assert files_holding(bench.folder, "zqbulkx") == files_holding(lite[1], "zqbulkx") == []
    await bench.send({"id": "m19999", "text": "zqbulkx"}, revive=False)
    assert (await bench.texts()).keys() == {"kept", "later"}

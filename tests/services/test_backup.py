import gzip
import json
import random
import time

import pytest

from memstream.errors import InvalidInput, Unavailable
from memstream_workers.app.wiring import schedule_of
from memstream_workers.domain.documents import Switches
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.records import Saved, SetSwitches
from memstream_workers.roles.dreaming import need
from memstream_workers.services.admin.backup import export_format
from memstream_workers.services.admin.backup.validation import read_piece
from support.bench import DAY, vectors_of
from support.deployment import eventually

TALK = [
    {"id": "tea", "text": "I always drink green tea.", "session": "s1", "role": "user"},
    {"id": "home", "text": "I live in Leeds.", "session": "s1", "role": "user"},
    {"id": "moved", "text": "I live in Porto now.", "session": "s2", "role": "user"},
    {"id": "odd", "text": 'a\u2028b\n"c"\x00 倉', "metadata": {"n": [1.5]}, "ttl": "400d"},
]


def elsewhere(bench):
    bench.scope = Scope(bench.scope.tenant, bench.scope.name + "-copy")


async def dream(bench):
    await bench.settle()
    return await bench.parts.dreamer.dream(bench.scope)


async def everything(bench):
    layers = [await bench.memories(layer) for layer in ("episode", "note", "summary")]
    return {
        id_: (Saved.of(each.header, each.content), each.deep)
        for layer in layers
        for id_, each in layer.items()
    }


async def test_a_copy_has_all_that_the_original_has_and_dreams_only_what_is_new(bench):
    await bench.send(*TALK, {"id": "gone", "text": "Forgotten before the export."})
    await bench.forget(ids=["gone"])
    await dream(bench)
    await bench.refine()
    await bench.tier(after_days=31)
    await bench.pin("home")
    await bench.send({"id": "late", "text": "I like olives.", "role": "user"})
    await bench.append(SetSwitches, recording=False)
    original, data = await everything(bench), await bench.export()
    assert {saved.layer for saved, _ in original.values()} == {"episode", "note", "summary"}
    assert original["tea"][1] == vectors_of(TALK[0]["text"])

    elsewhere(bench)
    bench.clock.now += DAY
    assert await bench.restore(data) == {"restored": len(original)}
    assert await bench.restore(data) == {"unchanged": len(original)}
    await bench.restart()
    assert await everything(bench) == original
    assert await bench.state(Switches.of) == Switches(recording=False)
    assert (
        need(await bench.scope_meta(), schedule_of(bench.parts.settings), bench.clock.now) == "due"
    )
    assert (await dream(bench))["read"] == 1

    await bench.append(SetSwitches, recording=True)
    await bench.send({"id": "gone", "text": "Forgotten before the export."}, revive=False)
    assert "gone" not in await bench.texts()


async def test_a_scope_with_episodes_of_its_own_still_dreams_them(bench):
    await bench.send(*TALK)
    await dream(bench)
    notes, data = await bench.texts("note"), await bench.export()
    elsewhere(bench)
    await bench.send({"id": "own", "text": "I like olives.", "role": "user"})
    await bench.restore(data)
    await dream(bench)
    merged = await bench.texts("note")
    assert merged.items() > notes.items() and len(merged) == len(notes) + 1


@pytest.mark.parametrize("selection", [{"ids": ["tea"]}, {"session": "s1"}, {"all": True}])
async def test_nothing_that_the_target_has_forgotten_comes_back(bench, selection):
    await bench.send(*TALK)
    await dream(bench)
    data = await bench.export()
    assert b"green tea" in data
    for _ in ("where it was", "where it never was"):
        bench.clock.now += 1
        await bench.forget(**selection)
        assert (await bench.restore(data))["forgotten"] >= 2
        assert "green tea" not in str(await everything(bench))
        assert ("moved" in await bench.texts()) == ("all" not in selection)
        elsewhere(bench)


async def test_the_later_version_wins_and_what_has_expired_stays_out(bench):
    await bench.send({"id": "a", "text": "Monday."}, {"id": "b", "text": "Brief.", "ttl": "1h"})
    await bench.send({"id": "c", "text": "Forgotten on Tuesday."})
    monday = await bench.export()
    bench.clock.now += DAY
    await bench.send({"id": "a", "text": "Tuesday."})
    await bench.forget(ids=["c"])
    tuesday = await bench.export()
    for order in ((monday, tuesday), (tuesday, monday)):
        elsewhere(bench)
        for data in order:
            await bench.restore(data)
        assert await bench.texts() == {"a": "Tuesday."}


async def test_a_backup_mends_an_abandoned_segment(bench):
    await bench.send(*TALK)
    await bench.tier(after_days=31)
    before, data = await bench.texts(), await bench.export()
    await bench.trim()
    bench.objects()[0].write_bytes(b"rot")
    with pytest.raises(Unavailable, match="corrupt"):
        list(export_format.checked((await bench.export()).splitlines()))
    assert (await bench.verify(abandon=True)).ok
    assert await bench.texts() == {}
    await bench.restore(data)
    assert await bench.texts() == before


async def test_damage_is_noticed_and_an_editors_habits_are_not_damage(bench):
    await bench.send(*TALK)
    await dream(bench)
    await bench.refine()
    data = await bench.export()
    lines = data.split(b"\n")[:-1]
    saved = b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines)
    assert read_piece(saved) == read_piece(data)

    rng = random.Random(1)
    for _ in range(200):
        at, line = rng.randrange(len(data) - 120), rng.randrange(len(lines))
        for damaged in (
            data[:at],
            data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :],
            b"\n".join(lines[:line] + lines[line + 1 :]),
        ):
            with pytest.raises(InvalidInput):
                list(export_format.checked(damaged.split(b"\n")))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"accepted": 1e300}, "time is out of range"),
        ({"importance": 7}, "importance"),
        ({"layer": "note"}, "not a note"),
        ({"content": {"id": "a", "text": "x" * 600_000}}, "512 KiB"),
        ({"content": {"id": "a", "text": "x", "role": "boss"}}, "role"),
    ],
)
def test_an_edited_line_that_would_harm_the_scope_is_refused(change, cause):
    memory = {"content": {"id": "a", "text": "x"}, "accepted": 1, "touched": 1, "importance": 0.5}
    start = {"type": "memstream.export", "format": 1}
    lines = start, {"type": "memory", "scope": "s", "memory": memory | change}
    with pytest.raises(InvalidInput, match=cause):
        read_piece("\n".join(map(json.dumps, lines)).encode())


def test_from_embedded_to_a_cluster_searches_give_the_same_hits(embedded, cluster, scope, tmp_path):
    source, target, file = embedded.client, cluster.client, tmp_path / "backup.jsonl.gz"
    crates = [{"id": f"c{n}", "text": f"Crate {n} holds {'rope ' * n}."} for n in range(12)]
    source.send([{"scope": scope, **event} for event in (*crates, *TALK)], wait="refined")
    embedded.http.post("/v1/dream", json={"scope": scope}).raise_for_status()
    time.sleep(1.1)
    assert source.tier(scope).demoted
    source.send({"scope": scope, "text": "The ferry leaves at nine.", "kind": "knowledge"})
    embedded.http.post("/v1/dream", json={"scope": scope}).raise_for_status()
    eventually(lambda: not source.stats(scope).unrefined)

    assert embedded.cli("export", "--scope", scope, file).returncode == 0
    cut = tmp_path / "cut.jsonl"
    cut.write_bytes(b"".join(gzip.decompress(file.read_bytes()).splitlines(keepends=True)[:-1]))
    refused = cluster.cli("restore", cut)
    assert refused.returncode == 1 and "cut short" in refused.stderr
    assert target.stats(scope).hot == 0

    refined = cluster.metric("memstream_refined_total")
    restored = cluster.cli("restore", file, "--json")
    assert json.loads(restored.stdout)["restored"] > 17, restored.stderr
    assert target.stats(scope).unrefined == 0
    assert cluster.metric("memstream_refined_total") == refined
    for query in ("where do I live", "hot drinks", "rope", "boat timetable"):
        found = [
            [(hit.id, hit.text, hit.time, round(hit.score, 5)) for hit in result.hits]
            for result in (client.search(scope, query, now=2e9) for client in (source, target))
        ]
        assert found[0] and found[0] == found[1]
    notes = [each.http.get("/v1/notes", params={"scope": scope}) for each in (embedded, cluster)]
    assert notes[0].json()["notes"] and notes[0].json() == notes[1].json()

"""One tenant's size or traffic holds up no other, in the log or in the writer."""

import asyncio

import pytest

from memstream.errors import Unavailable
from memstream_workers.domain import records
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import plain
from memstream_workers.roles.ingest import owned
from memstream_workers.scopes.store import Store
from memstream_workers.services.caller import Caller
from memstream_workers.services.write import pacing
from support.logs import record


def events(scope, count):
    return [{"scope": scope, "id": str(n), "text": f"Event {n}."} for n in range(count)]


async def queued(bench):
    """The tenant of each event that awaits ingest."""
    span = range(plain((await bench.log.acked())[0]), plain((await bench.log.ends())[0]))
    found = (records.decode(entry.value) for entry in await bench.log.read(0, span))
    return [record.tenant for record in found for _ in record.events]


async def test_a_flood_waits_outside_the_log_and_arrives_whole(bench, monkeypatch):
    monkeypatch.setattr(pacing, "_LEAST_PER_S", 1)
    monkeypatch.setattr(pacing, "_STALLED_AFTER_S", 600)
    name, neighbour = bench.scope.name, Caller("neighbour")
    await bench.writing.send(neighbour, events(name, 1), wait="searchable")
    await bench.settle()
    bench.ingesting.clear()
    flood = asyncio.create_task(bench.writing.send(Caller(), events(name, 1500)))
    while len(await queued(bench)) < 256:
        await asyncio.sleep(0.01)
    await bench.writing.send(neighbour, events(name, 1))
    await bench.send({"id": "own", "text": "The flooder's single event does not wait either."})
    assert await queued(bench) == ["default"] * 256 + ["neighbour", "default"]
    assert not flood.done()

    monkeypatch.setattr(pacing, "MAX_WAITING", 2000)
    with pytest.raises(Unavailable, match="the limit is 2,000"):
        await bench.writing.send(Caller(), events("refused", 501))
    assert (await bench.writing.send(neighbour, events(name, 100))).accepted == 100

    bench.ingesting.set()
    assert (await flood).accepted == 1500
    memories = await bench.memories()
    versions = [memories[str(n)].header.version for n in range(1500)]
    assert versions == sorted(versions)


async def test_intake_forwards_no_more_than_ingest_keeps_up_with(bench, monkeypatch):
    monkeypatch.setattr(pacing, "_LEAST_PER_S", 0.1)
    monkeypatch.setattr(pacing, "_FORWARDED_ALONE", 1)
    forward = pacing.Pacing(bench.parts.submitter).forward
    await bench.settle()
    bench.ingesting.clear()
    flood = [(bench.scope, record(text).events[0]) for text in ("One.", "Two.", "Three.")]
    forwarding = asyncio.create_task(forward(flood, bench.clock.now))
    await asyncio.sleep(0.2)
    assert len(await queued(bench)) == 2
    bench.ingesting.set()
    await forwarding
    assert len(await bench.texts()) == 3


async def test_nothing_waits_for_an_ingest_that_has_stalled(bench, monkeypatch):
    monkeypatch.setattr(pacing, "_STALLED_AFTER_S", 0.2)
    monkeypatch.setattr(pacing, "_SLICE_ALONE", 100)
    await bench.settle()
    bench.ingesting.clear()
    await bench.send(*events(bench.scope.name, 1500))
    assert len(await queued(bench)) == 1500


async def test_the_pass_after_a_forget_makes_ingest_read_nothing(bench, monkeypatch):
    await bench.send(*events(bench.scope.name, 50))
    await bench.forget(ids=["7"])
    await bench.state(lambda state: None)
    loads, load_all = [], Store.load_all
    monkeypatch.setattr(Store, "load_all", lambda *a, **k: loads.extend(a[1]) or load_all(*a, **k))
    assert (await bench.parts.tiering.run_pass([bench.scope]))["scopes"] == 1
    scope_meta = await bench.scope_meta()
    assert scope_meta.erased_through == scope_meta.last_removal and bench.scope not in loads


async def test_forgets_that_later_ones_cover_leave_no_rows(bench):
    for _ in range(30):
        await bench.send({"id": "same", "text": "Here again."})
        await bench.forget(all=True)
    await bench.tier()
    state = bench.store.load(bench.scope)
    assert len(state.tombstones) == len(list(state.rules)) == 1
    await bench.send({"id": "same", "text": "An import."}, revive=False)
    assert await bench.texts() == {}


async def test_a_scope_larger_than_the_caches_stays_while_others_are_used(bench, monkeypatch):
    monkeypatch.setattr(owned, "_MAX_BYTES", 20_000)
    bench.parts.headers.lru.max_bytes = 20_000
    big, small = bench.scope, Scope(bench.scope.tenant, f"{bench.scope.name}-small")
    await bench.send(*events(big.name, 100))
    loads, load_all = [], Store.load_all
    await bench.settle()
    monkeypatch.setattr(Store, "load_all", lambda *a, **k: loads.extend(a[1]) or load_all(*a, **k))
    for n, scope in enumerate([big, small] * 3):
        await bench.send({"scope": scope.name, "text": f"Turn {n}."})
        await bench.settle()
        await bench.parts.headers.state(scope, lambda state: None)
    assert loads == [big, small]

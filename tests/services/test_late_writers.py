"""What a frozen worker writes on waking, just before it dies, is swept up."""

import asyncio
import threading
from dataclasses import replace

import pytest

from memstream_workers.domain import records
from memstream_workers.roles.ingest.writer import Writer
from memstream_workers.scopes import index_files
from memstream_workers.scopes.store import Store
from memstream_workers.services.tiering import sweep_schedule
from memstream_workers.services.tiering.sweep_schedule import SweepSchedule
from memstream_workers.stores.hot.milvus import Table
from memstream_workers.stores.hot.store import HotStore
from support.decoding import files_holding


@pytest.fixture
def secret(scope):
    return f"zq{scope[-12:]}x"


async def write_late(bench, secret, *, reaches_the_scope_meta):
    """A second writer takes a batch and freezes. The first applies it, and it is erased."""
    await bench.send({"id": "kept", "text": "Kept."})
    await bench.trim()
    bench.ingesting.clear()
    await bench.send(*({"id": f"m{n}", "text": secret, "session": "s"} for n in range(20)))
    entries = await bench.log.read(0, range(1 << 20))

    hot = HotStore(bench.milvus, "bench", bench.model.id)
    paused, resume, upsert = threading.Event(), threading.Event(), hot.rows.upsert
    hot.rows.upsert = lambda rows: (paused.set(), resume.wait(), upsert(rows))
    if not reaches_the_scope_meta:
        hot.put_scope_metas = lambda _: None
    writer = Writer(Store(hot, bench.store.cold), bench.parts.rules)
    batch = {bench.scope: [(entry, records.decode(entry.value)) for entry in entries]}
    frozen = asyncio.create_task(asyncio.to_thread(writer.write, batch))
    await asyncio.to_thread(paused.wait)
    try:
        await bench.forget(session="s")
        await bench.tier()
        await bench.trim()
    finally:
        resume.set()
    await frozen
    await bench.restart()


async def sweep(bench):
    tiering = bench.parts.tiering
    tiering.sweeper = replace(tiering.sweeper, schedule=SweepSchedule(600))
    await tiering.run_due(lambda key, _: key == bench.scope.key)


@pytest.mark.parametrize("reaches_the_scope_meta", [False, True])
@pytest.mark.parametrize("a_pass", [sweep, lambda bench: bench.tier()], ids=["any", "named"])
async def test_late_rows_are_reported_and_erased(
    bench, lite, secret, a_pass, reaches_the_scope_meta
):
    await write_late(bench, secret, reaches_the_scope_meta=reaches_the_scope_meta)
    assert files_holding(lite[1], secret)
    assert not bench.parts.tiering.is_due(await bench.scope_meta(), bench.clock.now)
    result = await bench.verify()
    assert not result.ok
    assert "holds 20 forgotten" in {p.kind: p.detail for p in result.problems}["leftover"]

    await a_pass(bench)
    assert files_holding(lite[1], secret) == []
    assert (await bench.verify()).problems == []
    assert ((await bench.scope_meta()).hot, await bench.texts()) == (1, {"kept": "Kept."})


@pytest.mark.parametrize("late", ["never", "before the pass", "after the pass"])
async def test_a_big_scope_is_read_after_a_forget_only_if_a_late_row_is_there(
    bench, lite, secret, monkeypatch, late
):
    monkeypatch.setattr(index_files, "LARGE", 2)
    monkeypatch.setattr(
        sweep_schedule, "_around", lambda *_: iter(())
    )  # It is not this scope's turn.
    await bench.send(*({"id": id_, "text": "Kept."} for id_ in "ab"), {"id": "c", "text": secret})
    await bench.settle()
    row = next(r for r in bench.hot.rows.scan(bench.scope.key, bodies=True)[0] if secret in r.body)
    await bench.forget(ids=["c"])
    await bench.send({"id": "c", "text": "The same id, written again."})
    await bench.state(lambda state: None)
    scans, scan = [], Table.scan_scopes
    monkeypatch.setattr(Table, "scan_scopes", lambda *a, **k: scans.append(a[1]) or scan(*a, **k))
    tiering = bench.parts.tiering
    tiering.sweeper = replace(tiering.sweeper, schedule=SweepSchedule(600))
    for moment in ("before the pass", "after the pass"):
        if moment == late:
            bench.hot.rows.upsert([row])
        await tiering.run_due(lambda key, _: key == bench.scope.key)
    assert files_holding(lite[1], secret) == []
    assert any(bench.scope.key in (keys or ()) for keys in scans) == (late != "never")
    assert len(await bench.texts()) == 3


@pytest.mark.parametrize("selection", [{"ids": ["a"]}, {"all": True}], ids=["id", "scope"])
async def test_a_segment_that_a_frozen_pass_writes_late_is_erased(bench, secret, selection):
    await bench.send({"id": "a", "text": secret}, {"id": "b", "text": "Kept."})
    read = bench.store.read(bench.scope, list((await bench.memories()).values()))
    await bench.forget(**selection)
    await bench.tier()
    bench.store.cold.write(bench.scope.key, read)
    await sweep(bench)
    assert bench.objects() == []

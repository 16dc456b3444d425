"""An input that makes a role fail is set aside with its reason and counted. The rest goes on."""

import asyncio
import json
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client import REGISTRY

from memstream import wire
from memstream.errors import InvalidInput, Unavailable
from memstream_workers.apply import selecting
from memstream_workers.domain import rows
from memstream_workers.domain.chunks import chunk_spans
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.packing import pack, unit_rows
from memstream_workers.domain.records import DeepVectors, Refined, Restore
from memstream_workers.scopes import index_files
from memstream_workers.scopes.store import Store
from memstream_workers.services.admin.backup import export_format
from memstream_workers.services.caller import Caller
from memstream_workers.services.tiering.leftovers import few_forgotten, has_rows_of
from memstream_workers.services.write.forgetting import forget
from memstream_workers.stores.hot import milvus
from memstream_workers.support import progress
from support.logs import eventually, newest_letters, running


def set_aside(role):
    return REGISTRY.get_sample_value("memstream_set_aside_total", {"role": role}) or 0


def fail_when(monkeypatch, owner, name, when):
    real = getattr(owner, name)

    def faulty(*given, **named):
        if when(*given):
            raise KeyError("a user's text")
        return real(*given, **named)

    monkeypatch.setattr(owner, name, faulty)


def neighbour_of(bench):
    return Scope(bench.scope.tenant, f"{bench.scope.name}-next")


async def send_to(bench, scope, text="Passing by.", **options):
    event = {"scope": scope.name, "id": "passing", "text": text}
    return await bench.writing.send(Caller(), [event], **options)


@pytest.mark.parametrize("stage", ["applying", "writing"])
async def test_only_the_events_that_fail_become_letters_and_they_can_be_replayed(bench, stage):
    texts = {str(n): "bad" if n in (3, 17) else f"Good {n}." for n in range(20)}
    before = set_aside("ingest")
    await bench.send({"id": "first", "text": "Good start."})
    await bench.search("good")
    with pytest.MonkeyPatch.context() as patch:
        if stage == "applying":
            fail_when(patch, rows, "memory_row", lambda *given: given[2].text == "bad")
        else:
            fail_when(patch, milvus, "split", lambda of: any('"bad"' in row.body for row in of))
        bench.ingesting.clear()
        await bench.send(*({"id": n, "text": text, "ttl": "9d"} for n, text in texts.items()))
        await send_to(bench, neighbour_of(bench))
        await bench.send({"id": "last", "text": "Good end."})
        assert len((await bench.search("good", limit=50)).hits) == 20
    assert len(bench.store.load(neighbour_of(bench)).memories) == 1
    assert set_aside("ingest") - before == 2

    letters = bench.parts.services.letters(bench.scope.tenant)
    listed = (await letters.page(None, 10)).letters
    assert all("KeyError" in each.reason and "user" not in each.reason for each in listed)
    replayed = await letters.replay([each.id for each in listed], None)
    assert [each.outcome for each in replayed] == ["stored"] * 2
    assert texts.items() < (await bench.texts()).items()


async def test_vectors_of_another_width_are_refused_and_do_not_halt_the_partition(bench):
    await bench.send({"id": "a", "text": "One."})
    await bench.refine()
    await bench.restart()
    await bench.send({"id": "b", "text": "Two."})
    header = (await bench.memories())["b"].header
    too_wide = DeepVectors(header.key, header.version, pack(np.ones((1, 9), np.float32)))
    await bench.append(Refined, model=bench.model.id, vectors=[too_wide])
    await bench.send({"id": "c", "text": "Three."})
    await eventually(lambda: newest_letters(bench.log, 1), 10)
    assert set(await bench.texts()) == {*"abc"}


async def test_a_scope_that_cannot_be_loaded_costs_only_its_own_records(bench, monkeypatch):
    await bench.send({"id": "old", "text": "Old."})
    await bench.trim()
    await bench.restart()
    fail_when(monkeypatch, Store, "load_all", lambda _, scopes, *__: bench.scope in scopes)
    await bench.send({"id": "a", "text": "One."}, {"id": "b", "text": "Two."})
    assert not (await send_to(bench, neighbour_of(bench), wait="searchable")).pending
    await bench.settle()
    assert [json.loads(each.value)["id"] for each in await newest_letters(bench.log, 9)] == [*"ba"]


async def test_a_forget_that_was_set_aside_is_not_reported_as_done(bench, monkeypatch):
    await bench.send({"id": "a", "text": "One."})
    fail_when(monkeypatch, rows, "tombstone_row", lambda *_: True)
    with pytest.raises(Unavailable, match="could not be applied"):
        await bench.forget(ids=["a"])


async def test_a_neighbour_is_served_while_a_small_scopes_filter_runs(bench, monkeypatch):
    await bench.send({"id": "a", "text": "One.", "metadata": {"k": 7}})
    await bench.settle()
    begun, go_on, select = threading.Event(), threading.Event(), selecting._select
    monkeypatch.setattr(
        selecting, "_select", lambda *given: (begun.set(), go_on.wait(60), select(*given))[2]
    )
    wanted = {"or": [{"k": n} for n in range(1000)]}
    request = wire.ForgetRequest(scope=bench.scope.name, metadata=wanted)
    forgetting = asyncio.create_task(forget(bench.parts.services.recall, Caller(), request))
    await asyncio.to_thread(begun.wait, 60)
    sent = await send_to(bench, neighbour_of(bench), wait="searchable")
    go_on.set()
    assert not sent.pending and (await forgetting).episodes == 1


async def test_the_longest_text_is_refined_by_a_wide_model(bench):
    def embed(contents):
        shapes = ((len(chunk_spans(content.text)), 1536) for content in contents)
        return [unit_rows(np.random.default_rng(0).standard_normal(s, np.float32)) for s in shapes]

    bench.use(SimpleNamespace(id="wide", dim=1536, embed_memories=embed), prefix="wide")
    await bench.restart()
    await bench.send({"id": "long", "text": "A kettle boils. " * (512 * 1024 // 16)})
    async with running(bench.parts.run_refine()):
        await eventually(lambda: bench.state(lambda state: not state.unrefined), 30)


async def test_a_scope_that_fails_refine_holds_up_no_other(bench, monkeypatch):
    other, before = neighbour_of(bench), set_aside("refine")
    embed = lambda contents: [np.ones((1, 8), np.float32) for _ in contents]  # noqa: E731
    monkeypatch.setattr(bench.model, "embed_memories", embed, raising=False)
    fail_when(monkeypatch, Store, "read", lambda _, scope, *__: scope == bench.scope)
    await bench.send({"id": "a", "text": "One."}, revive=False)
    async with running(bench.parts.run_refine()):
        await eventually(lambda: set_aside("refine") > before, 30)
        await send_to(bench, other, wait="searchable")
        await eventually(lambda: bench.parts.headers.state(other, lambda s: not s.unrefined), 30)


async def test_a_scope_that_fails_tiering_rests_and_is_tried_again(bench, monkeypatch):
    other, tiering, before = neighbour_of(bench), bench.parts.tiering, set_aside("tiering")

    async def background_pass():
        ours = (bench.scope.key, other.key)
        return await tiering.run_due(lambda key, _: key in ours, in_background=True)

    await bench.send({"id": "a", "text": "One."})
    await send_to(bench, other, wait="searchable")
    bench.clock.now += 31 * 86400
    with monkeypatch.context() as patch:
        fail_when(patch, Store, "read", lambda _, scope, *__: scope == bench.scope)
        assert (await background_pass())["demoted"] == 1
        await background_pass()
        assert set_aside("tiering") - before == 1
        with pytest.raises(Unavailable, match="set aside"):
            await bench.tier()
    bench.clock.now += 60
    assert (await background_pass())["demoted"] == 1


async def test_a_key_that_ends_in_a_newline_is_refused_and_a_stored_one_is_harmless(
    bench, monkeypatch
):
    key = "a" * 24 + "\n"
    lines = [export_format.Start(export_format.FORMAT), export_format.Forgotten("s", [key], 0)]
    with pytest.raises(InvalidInput, match="line 2"):
        await bench.restore(export_format.Encoder().lines(lines))
    monkeypatch.setattr(index_files, "LARGE", 1)
    await bench.send({"id": "a", "text": "One."})
    await bench.append(Restore, forgotten=[(0, [key])])
    forgotten = await bench.state(lambda state: few_forgotten(state, 0))
    assert not has_rows_of(bench.store, bench.scope.key, forgotten)
    await bench.tier()
    assert (await bench.parts.services.erasures.of(bench.scope)).complete


async def test_a_role_that_makes_no_progress_is_not_ready(bench, monkeypatch):
    monkeypatch.setitem(progress._PATIENCE_S, "ingest", 0.3)
    await bench.send({"id": "a", "text": "One."})
    await bench.settle()
    await bench.parts.check_ready()
    bench.ingesting.clear()
    await bench.send({"id": "b", "text": "Two."})
    await asyncio.sleep(0.4)
    with pytest.raises(Unavailable, match="no progress is being made by ingest"):
        await bench.parts.check_ready()
    monkeypatch.setitem(progress._PATIENCE_S, "ingest", 60)
    await bench.settle()
    await bench.parts.check_ready()

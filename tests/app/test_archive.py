"""Milvus is only an index: the bucket and the log rebuild it whole."""

import json
import random
from collections import Counter

import msgspec
import pytest

from memstream.errors import SetupError, Unavailable
from memstream_workers.domain import identity
from memstream_workers.domain.records import Feedback, NoteEdit, Revise, SetSwitches, Write
from memstream_workers.roles.ingest.worker import Ingest
from memstream_workers.scopes.archive import journal, merging
from memstream_workers.stores.cold.archive import Draft
from support.bench import Crash
from support.decoding import files_holding
from support.loading import with_bodies


async def held(rig):
    """All that the scope's rows say, without the deep vectors."""
    await rig.settle()
    state = with_bodies(rig.store, rig.scope)
    assert not state.unreadable
    return {
        "memories": {key: (s.header, s.content, s.segment) for key, s in state.memories.items()},
        "documents": {name: entry.value for name, entry in state.documents.items()},
        "forgotten": state.forgotten,
        "counts": [getattr(await rig.scope_meta(), n) for n in ("scope", "hot", "cold", "notes")],
    }


async def due_pass(rig, after_days=0):
    await rig.settle()
    rig.clock.now += after_days * 86400
    await rig.parts.tiering.run_pass([rig.scope])


async def edit(rig, id_, text):
    old = (await rig.memories())[id_]
    content = msgspec.structs.replace(old.content, text=text)
    await rig.append(Revise, content=content, expects=old.header.digest)


def into(rig, name):
    rig.scope = identity.Scope(rig.scope.tenant, name)


async def test_everything_comes_back_even_without_the_log(rig):
    await rig.start()
    await rig.send(*({"id": id_, "text": f"zq{id_}x", "session": id_} for id_ in "abcdef"))
    await due_pass(rig, after_days=31)
    await rig.send({"id": "hot", "text": "Only in Milvus."})
    await rig.checkpoint()
    await edit(rig, "a", "Edited.")
    await rig.pin("b")
    await rig.forget(session="c")
    await rig.append(Feedback, verdicts={identity.memory_key("d"): "helpful"})
    rig.clock.now += 7200
    await rig.touch("hot")
    note = msgspec.structs.replace((await rig.memories())["hot"].content, id="n", text="Tea.")
    await rig.append(NoteEdit, change="1", writes=[Write(note, "note", ())])
    await rig.append(SetSwitches, recording=False)
    await rig.refine()
    await rig.checkpoint()
    before = await held(rig)
    await rig.halt()
    rig.lose_milvus()
    rig.remove_log()
    with pytest.raises(SetupError, match=r"MILVUS_PREFIX.*memstream recover"):
        await rig.start()
    with pytest.raises(SetupError, match="--new-log"):
        await rig.recover()

    done = await rig.recover(new_log=True)
    assert (done.scopes, done.hot, done.cold, done.notes, done.unrefined) == (1, 4, 2, 1, 7)
    assert (done.replayed, done.losses) == (0, [])
    assert (await rig.recover()).rows == 0
    await rig.start()
    assert await held(rig) == before
    assert await rig.parts.archiver.is_complete()
    await rig.send({"id": "unrecorded", "text": "Recording is still off."})
    await rig.tier()
    assert (await rig.texts()).keys() == {"a", "b", "d", "e", "f", "hot"}
    assert files_holding(rig.folder, "zqax", "zqcx") == []
    assert (await rig.verify()).problems == []
    await rig.halt()


@pytest.mark.parametrize("seed", range(2))
async def test_any_history_comes_back(rig, seed, monkeypatch):
    """With crashes in mid-write, lost journals, failing checkpoints and merges in between."""
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(merging, "LEAF_BYTES", 3000)
        monkeypatch.setattr(journal, "_MAX_CHARS", 1000)
    await rig.start()
    await rig.send({"id": "first", "text": "First."})

    async def failing_checkpoint():
        await rig.settle()
        rig.bucket.away = True
        with pytest.raises(Unavailable):
            await rig.send({"id": "first", "text": f"Again {rng.random()}."})
            await rig.checkpoint()
        rig.bucket.away = False

    async def crash():
        await rig.settle()
        rig.fault = rng.randrange(3), Crash()
        await send()
        await rig.settle()
        rig.fault = None

    def some():
        return rng.sample("abcdefgh", 3)

    def send():
        return rig.send(*({"id": id_, "text": f"{id_} {rng.random()}"} for id_ in some()))

    steps = [
        *[send] * 3,
        *[rig.checkpoint] * 2,
        lambda: rig.forget(ids=some()[:1]),
        lambda: rig.touch(*some()),
        lambda: rig.pin(*some(), pinned=rng.random() < 0.3),
        lambda: due_pass(rig, after_days=31),
        rig.parts.archiver.merge,
        crash,
        failing_checkpoint,
    ]
    for step in rng.sample(steps * 3, 3 * len(steps)):
        await step()
        rig.clock.now += 7200
    assert [each for each in (await rig.verify()).problems if each.kind == "archive"] == []
    before = await held(rig)
    assert (await rig.rebuild()).losses == []
    assert await held(rig) == before
    await rig.halt()


async def test_a_worker_that_froze_in_its_first_batch_trims_only_what_is_archived(rig):
    await rig.start()
    rig.milvus.may_lose_writes = False
    frozen = Ingest(rig.log, rig.store, rig.parts.rules).assign()
    frozen.journal.begin_at(await rig.log.ends())
    await rig.send({"id": "a", "text": "Applied by the worker that took over."})
    await rig.settle()
    await frozen.checkpoint(rig.parts.archiver)
    assert (await rig.rebuild()).replayed == 0
    assert (await rig.texts()).keys() == {"a"}
    await rig.halt()


async def test_a_segment_is_deleted_only_once_the_archive_no_longer_needs_it(rig):
    await rig.start()
    await rig.send(*({"id": id_, "text": id_} for id_ in "abc"))
    await due_pass(rig, after_days=31)
    await rig.checkpoint()
    (first,) = rig.objects()
    await rig.pin("a")
    await due_pass(rig)
    assert not first.exists()
    await rig.rebuild()
    assert await rig.tiers() == {"a": "hot", "b": "cold", "c": "cold"}
    await rig.halt()


async def test_an_emptied_milvus_adds_nothing_and_the_one_that_was_left_is_refused(rig):
    await rig.start()
    await rig.send({"id": "a", "text": "Old."})
    await rig.checkpoint()
    await rig.send({"id": "a", "text": "New."})
    await rig.settle()
    left, objects, starts = rig.prefix, rig.archived(), await rig.log.starts()
    rig.lose_milvus()
    rig.parts.archiver.store = rig.store
    with pytest.raises(SetupError, match="memstream recover"):
        await rig.checkpoint()
    assert (rig.archived(), await rig.log.starts()) == (objects, starts)

    await rig.rebuild()
    await rig.send({"id": "b", "text": "After the move."})
    await rig.checkpoint()
    await rig.halt()
    rig.use(rig.model, left)
    with pytest.raises(SetupError, match="an older copy"):
        await rig.start()
    await rig.recover()
    await rig.start()
    assert await rig.texts() == {"a": "New.", "b": "After the move."}
    await rig.halt()


@pytest.mark.parametrize("harm", ["missing", "corrupt"])
async def test_a_damaged_object_is_mended_from_milvus_or_else_named(rig, harm):
    async def write_and_harm(*events):
        before = rig.archived()
        await rig.send(*events)
        await rig.checkpoint()
        (new,) = rig.archived() - before
        new.unlink() if harm == "missing" else new.write_bytes(new.read_bytes()[:-1])

    await rig.start()
    await write_and_harm({"id": "a", "text": "zqoldx"}, {"id": "b", "text": "Forgotten."})
    (problem,) = (await rig.verify()).problems
    assert (problem.kind, harm in problem.detail) == ("archive", True)
    await write_and_harm({"id": "kept", "text": "Kept."})
    await rig.parts.archiver.merge()
    assert (await rig.verify()).problems == []

    await rig.forget(ids=["b"])
    await write_and_harm({"id": "a", "text": "New."}, {"id": "c", "text": "Only there."})
    await rig.halt()
    rig.lose_milvus()
    with pytest.raises(SetupError, match=rf"archive/p-.* is {harm}.*--accept-loss"):
        await rig.recover()
    done = await rig.recover(accept_loss=True)
    assert (done.lost, len(done.losses)) == (2, 1)
    await rig.start()
    assert await rig.texts() == {"kept": "Kept."}
    await rig.tier()
    assert (await rig.verify()).problems == []
    await rig.halt()


async def test_objects_follow_time_and_what_is_live_and_erasure_rewrites_one_leaf(rig, monkeypatch):
    monkeypatch.setattr(merging, "LEAF_BYTES", 15_000)
    await rig.start()
    archive = rig.parts.archiver.archive
    for version in range(3):
        before = rig.archived()
        await rig.send(
            *({"scope": f"s{n}", "id": "a", "text": f"zq{n}v{version}x"} for n in range(300))
        )
        await rig.checkpoint()
        assert len(rig.archived() - before) == 1
        await rig.parts.archiver.merge()
    rig.clock.now += 86401
    await rig.parts.archiver.merge()
    kinds = Counter(
        r.key[32] for o in archive.objects() for r in archive.read(o).rows(bodies=False)
    )
    assert (len(archive.objects()), kinds["m"], kinds["o"]) == (16, 300, 300)

    into(rig, "s7")
    before, late = rig.archived(), Draft()
    late.add(rig.hot.rows.scan(rig.scope.key, bodies=True)[0])
    await rig.forget(ids=["a"])
    await due_pass(rig)
    assert files_holding(rig.folder, "zq7v2x") == []
    assert len(before - rig.archived()) == 1

    archive.put(late, "", rig.clock.now)
    assert "had been erased" in (await rig.verify()).problems[0].detail
    assert files_holding(rig.folder, "zq7v2x") == []
    await rig.halt()


def back_up(rig):
    """Returns the prefix of a copy of Milvus' collections."""
    source, prefix = rig.hot, rig.prefix
    rig.lose_milvus()
    copy, rig.prefix = rig.prefix, prefix
    for name in ("_about", "rows"):
        getattr(rig.hot, name).upsert(getattr(source, name).scan(None, bodies=True)[0])
    rig.hot.put_scope_metas(source.all_scope_metas())
    rig.use(rig.model, prefix)
    return copy


async def test_a_milvus_from_a_backup_is_refused_until_it_is_recovered(rig):
    await rig.start()
    await rig.send(*({"id": id_, "text": f"zq{id_}x"} for id_ in ("kept", "edited", "gone")))
    await rig.checkpoint()
    await rig.halt()
    backup, current = back_up(rig), rig.prefix
    for prefix in (backup, current):
        rig.use(rig.model, prefix)
        await rig.start()  # So far, the backup lacks nothing.
        await rig.halt()

    await rig.start()
    await edit(rig, "edited", "Edited.")
    await rig.forget(ids=["gone"])
    await rig.send({"id": "new", "text": "New."})
    await rig.tier(after_days=31)
    await rig.checkpoint()
    before = await held(rig)
    await rig.send({"id": "last", "text": "Only in the log."})
    await rig.settle()
    rig.use(rig.model, backup)
    rig.parts.archiver.store = rig.store
    with pytest.raises(SetupError, match="an older copy"):
        await rig.checkpoint()
    await rig.halt()
    with pytest.raises(SetupError, match=r"an older copy.*memstream recover"):
        await rig.start()
    rig.fault = 1, Crash()
    with pytest.raises(Crash):
        await rig.recover()
    with pytest.raises(SetupError, match="an older copy"):
        await rig.start()

    assert (await rig.recover()).losses == []
    await rig.start()
    assert (await rig.texts()).keys() == {"kept", "edited", "new", "last"}
    assert before["memories"].items() <= (await held(rig))["memories"].items()
    await rig.tier()
    await rig.checkpoint()
    assert (await rig.verify()).problems == []
    assert not any("zqgonex" in row.body for row in rig.hot.rows.scan(None, bodies=True)[0])
    await rig.halt()


async def test_rows_that_milvus_lost_are_found_and_restored(rig):
    await rig.start()
    await rig.send(*({"id": id_, "text": id_} for id_ in "ab"))
    await rig.checkpoint()
    rig.hot.rows.delete([(await rig.memories())["a"].row])
    assert [problem.kind for problem in (await rig.verify()).problems] == ["rows"]
    await rig.halt()
    assert (await rig.recover()).rows == 1
    await rig.start()
    assert await rig.texts() == {"a": "a", "b": "b"}
    await rig.halt()


async def test_an_interrupted_recovery_goes_on(rig):
    await rig.start()
    await rig.send(*({"id": str(n), "text": "Long. " * 5000} for n in range(5)))
    await rig.checkpoint()
    before = await held(rig)
    await rig.halt()
    rig.lose_milvus()
    for writes in range(2):
        rig.fault = writes, Crash()
        with pytest.raises(Crash):
            await rig.recover()
        with pytest.raises(SetupError, match="memstream recover"):
            await rig.start()
    await rig.recover()
    await rig.start()
    assert await held(rig) == before
    await rig.halt()


async def test_a_store_of_an_earlier_release_keeps_its_ledgers_until_it_is_copied(rig):
    await rig.start()
    await rig.send(*({"id": id_, "text": id_} for id_ in "abc"))
    await due_pass(rig, after_days=31)
    await rig.forget(ids=["a"])
    await rig.checkpoint()
    tombstones = await rig.state(lambda s: list(s.tombstones.values()))
    ledger = {"format": 2, "position": 1, "tenant": "default", "scope": rig.scope.name}
    ledger |= {"memories": 2, "tombstones": msgspec.to_builtins(tombstones)}
    rig.bucket.put(f"ledgers/{rig.scope.key}/1.json", json.dumps(ledger).encode())
    rig.remove_archive()
    await rig.parts.archiver.merge()
    assert not await rig.parts.archiver.is_complete()
    with pytest.raises(SetupError, match="no full copy of 1 of 1 partitions"):
        await rig.rebuild()
    done = await rig.recover(accept_loss=True)
    assert (done.salvaged, done.nameless, "out of date" in done.losses[0]) == (2, 0, True)

    await rig.start()
    await rig.send({"id": "hot", "text": "Hot."})
    await rig.checkpoint()
    rig.remove_archive()
    await rig.restart()
    await rig.checkpoint()
    await rig.parts.archiver.merge()
    assert not list(rig.folder.glob("cold/ledgers/*/*"))
    assert (await rig.rebuild()).losses == []
    assert await rig.tiers() == {"b": "cold", "c": "cold", "hot": "hot"}
    await rig.halt()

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


async def held(site):
    """All that the scope's rows say, without the deep vectors."""
    await site.settle()
    state = site.store.load(site.scope, bodies=True)
    assert not state.unreadable
    return {
        "memories": {key: (s.header, s.content, s.segment) for key, s in state.memories.items()},
        "documents": {name: entry.value for name, entry in state.documents.items()},
        "forgotten": state.forgotten,
        "counts": [getattr(await site.scope_meta(), n) for n in ("scope", "hot", "cold", "notes")],
    }


async def due_pass(site, after_days=0):
    await site.settle()
    site.clock.now += after_days * 86400
    await site.parts.tiering.run_pass([site.scope])


async def edit(site, id_, text):
    old = (await site.memories())[id_]
    content = msgspec.structs.replace(old.content, text=text)
    await site.append(Revise, content=content, expects=old.header.digest)


def into(site, name):
    site.scope = identity.Scope(site.scope.tenant, name)


async def test_everything_comes_back_even_without_the_log(site):
    await site.start()
    await site.send(*({"id": id_, "text": f"zq{id_}x", "session": id_} for id_ in "abcdef"))
    await due_pass(site, after_days=31)
    await site.send({"id": "hot", "text": "Only in Milvus."})
    await site.checkpoint()
    await edit(site, "a", "Edited.")
    await site.pin("b")
    await site.forget(session="c")
    await site.append(Feedback, verdicts={identity.memory_key("d"): "helpful"})
    site.clock.now += 7200
    await site.touch("hot")
    note = msgspec.structs.replace((await site.memories())["hot"].content, id="n", text="Tea.")
    await site.append(NoteEdit, change="1", writes=[Write(note, "note", ())])
    await site.append(SetSwitches, recording=False)
    await site.refine()
    await site.checkpoint()
    before = await held(site)
    await site.halt()
    site.lose_milvus()
    site.remove_log()
    with pytest.raises(SetupError, match=r"MILVUS_PREFIX.*memstream recover"):
        await site.start()
    with pytest.raises(SetupError, match="--new-log"):
        await site.recover()

    done = await site.recover(new_log=True)
    assert (done.scopes, done.hot, done.cold, done.notes, done.unrefined) == (1, 4, 2, 1, 7)
    assert (done.replayed, done.losses) == (0, [])
    assert (await site.recover()).rows == 0
    await site.start()
    assert await held(site) == before
    assert await site.parts.archiver.is_complete()
    await site.send({"id": "unrecorded", "text": "Recording is still off."})
    await site.tier()
    assert (await site.texts()).keys() == {"a", "b", "d", "e", "f", "hot"}
    assert files_holding(site.folder, "zqax", "zqcx") == []
    assert (await site.verify()).problems == []
    await site.halt()


@pytest.mark.parametrize("seed", range(2))
async def test_any_history_comes_back(site, seed, monkeypatch):
    """With crashes in mid-write, lost journals, failing checkpoints and merges in between."""
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(merging, "LEAF_BYTES", 3000)
        monkeypatch.setattr(journal, "_MAX_CHARS", 1000)
    await site.start()
    await site.send({"id": "first", "text": "First."})

    async def failing_checkpoint():
        await site.settle()
        site.bucket.away = True
        with pytest.raises(Unavailable):
            await site.send({"id": "first", "text": f"Again {rng.random()}."})
            await site.checkpoint()
        site.bucket.away = False

    async def crash():
        await site.settle()
        site.fault = rng.randrange(3), Crash()
        await send()
        await site.settle()
        site.fault = None

    def some():
        return rng.sample("abcdefgh", 3)

    def send():
        return site.send(*({"id": id_, "text": f"{id_} {rng.random()}"} for id_ in some()))

    steps = [
        *[send] * 3,
        *[site.checkpoint] * 2,
        lambda: site.forget(ids=some()[:1]),
        lambda: site.touch(*some()),
        lambda: site.pin(*some(), pinned=rng.random() < 0.3),
        lambda: due_pass(site, after_days=31),
        site.parts.archiver.merge,
        crash,
        failing_checkpoint,
    ]
    for step in rng.sample(steps * 3, 3 * len(steps)):
        await step()
        site.clock.now += 7200
    assert [each for each in (await site.verify()).problems if each.kind == "archive"] == []
    before = await held(site)
    assert (await site.rebuild()).losses == []
    assert await held(site) == before
    await site.halt()


async def test_a_worker_that_froze_in_its_first_batch_trims_only_what_is_archived(site):
    await site.start()
    frozen = Ingest(site.log, site.store, site.parts.rules).assign()
    frozen.journal.begin_at(await site.log.ends())
    await site.send({"id": "a", "text": "Applied by the worker that took over."})
    await site.settle()
    await frozen.checkpoint(site.parts.archiver)
    assert (await site.rebuild()).replayed == 0
    assert (await site.texts()).keys() == {"a"}
    await site.halt()


async def test_a_segment_is_deleted_only_once_the_archive_no_longer_needs_it(site):
    await site.start()
    await site.send(*({"id": id_, "text": id_} for id_ in "abc"))
    await due_pass(site, after_days=31)
    await site.checkpoint()
    (first,) = site.objects()
    await site.pin("a")
    await due_pass(site)
    assert not first.exists()
    await site.rebuild()
    assert await site.tiers() == {"a": "hot", "b": "cold", "c": "cold"}
    await site.halt()


async def test_an_emptied_milvus_adds_nothing_and_the_one_that_was_left_is_refused(site):
    await site.start()
    await site.send({"id": "a", "text": "Old."})
    await site.checkpoint()
    await site.send({"id": "a", "text": "New."})
    await site.settle()
    left, objects, starts = site.prefix, site.archived(), await site.log.starts()
    site.lose_milvus()
    site.parts.archiver.store = site.store
    with pytest.raises(SetupError, match="memstream recover"):
        await site.checkpoint()
    assert (site.archived(), await site.log.starts()) == (objects, starts)

    await site.rebuild()
    await site.send({"id": "b", "text": "After the move."})
    await site.checkpoint()
    await site.halt()
    site.use(site.model, left)
    with pytest.raises(SetupError, match="an older copy"):
        await site.start()
    await site.recover()
    await site.start()
    assert await site.texts() == {"a": "New.", "b": "After the move."}
    await site.halt()


@pytest.mark.parametrize("harm", ["missing", "corrupt"])
async def test_a_damaged_object_is_mended_from_milvus_or_else_named(site, harm):
    async def write_and_harm(*events):
        before = site.archived()
        await site.send(*events)
        await site.checkpoint()
        (new,) = site.archived() - before
        new.unlink() if harm == "missing" else new.write_bytes(new.read_bytes()[:-1])

    await site.start()
    await write_and_harm({"id": "a", "text": "zqoldx"}, {"id": "b", "text": "Forgotten."})
    (problem,) = (await site.verify()).problems
    assert (problem.kind, harm in problem.detail) == ("archive", True)
    await write_and_harm({"id": "kept", "text": "Kept."})
    await site.parts.archiver.merge()
    assert (await site.verify()).problems == []

    await site.forget(ids=["b"])
    await write_and_harm({"id": "a", "text": "New."}, {"id": "c", "text": "Only there."})
    await site.halt()
    site.lose_milvus()
    with pytest.raises(SetupError, match=rf"archive/p-.* is {harm}.*--accept-loss"):
        await site.recover()
    done = await site.recover(accept_loss=True)
    assert (done.lost, len(done.losses)) == (2, 1)
    await site.start()
    assert await site.texts() == {"kept": "Kept."}
    await site.tier()
    assert (await site.verify()).problems == []
    await site.halt()


async def test_objects_follow_time_and_what_is_live_and_erasure_rewrites_one_leaf(
    site, monkeypatch
):
    monkeypatch.setattr(merging, "LEAF_BYTES", 15_000)
    await site.start()
    archive = site.parts.archiver.archive
    for version in range(3):
        before = site.archived()
        await site.send(
            *({"scope": f"s{n}", "id": "a", "text": f"zq{n}v{version}x"} for n in range(300))
        )
        await site.checkpoint()
        assert len(site.archived() - before) == 1
        await site.parts.archiver.merge()
    site.clock.now += 86401
    await site.parts.archiver.merge()
    kinds = Counter(
        r.key[32] for o in archive.objects() for r in archive.read(o).rows(bodies=False)
    )
    assert (len(archive.objects()), kinds["m"], kinds["o"]) == (16, 300, 300)

    into(site, "s7")
    before, late = site.archived(), Draft()
    late.add(site.hot.rows.scan(site.scope.key, bodies=True)[0])
    await site.forget(ids=["a"])
    await due_pass(site)
    assert files_holding(site.folder, "zq7v2x") == []
    assert len(before - site.archived()) == 1

    archive.put(late, "", site.clock.now)
    assert "had been erased" in (await site.verify()).problems[0].detail
    assert files_holding(site.folder, "zq7v2x") == []
    await site.halt()


async def test_an_interrupted_recovery_goes_on(site):
    await site.start()
    await site.send(*({"id": str(n), "text": "Long. " * 5000} for n in range(5)))
    await site.checkpoint()
    before = await held(site)
    await site.halt()
    site.lose_milvus()
    for writes in range(2):
        site.fault = writes, Crash()
        with pytest.raises(Crash):
            await site.recover()
        with pytest.raises(SetupError, match="memstream recover"):
            await site.start()
    await site.recover()
    await site.start()
    assert await held(site) == before
    await site.halt()


async def test_a_store_of_an_earlier_release_keeps_its_ledgers_until_it_is_copied(site):
    await site.start()
    await site.send(*({"id": id_, "text": id_} for id_ in "abc"))
    await due_pass(site, after_days=31)
    await site.forget(ids=["a"])
    await site.checkpoint()
    tombstones = await site.state(lambda s: list(s.tombstones.values()))
    ledger = {"format": 2, "position": 1, "tenant": "default", "scope": site.scope.name}
    ledger |= {"memories": 2, "tombstones": msgspec.to_builtins(tombstones)}
    site.bucket.put(f"ledgers/{site.scope.key}/1.json", json.dumps(ledger).encode())
    site.remove_archive()
    await site.parts.archiver.merge()
    assert not await site.parts.archiver.is_complete()
    with pytest.raises(SetupError, match="no full copy of 1 of 1 partitions"):
        await site.rebuild()
    done = await site.recover(accept_loss=True)
    assert (done.salvaged, done.nameless, "out of date" in done.losses[0]) == (2, 0, True)

    await site.start()
    await site.send({"id": "hot", "text": "Hot."})
    await site.checkpoint()
    site.remove_archive()
    await site.restart()
    await site.checkpoint()
    await site.parts.archiver.merge()
    assert not list(site.folder.glob("cold/ledgers/*/*"))
    assert (await site.rebuild()).losses == []
    assert await site.tiers() == {"b": "cold", "c": "cold", "hot": "hot"}
    await site.halt()

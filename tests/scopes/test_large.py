"""No answer depends on what is cached, or on the tier. A large scope forgets as thoroughly."""

import asyncio
import random
import re
import threading
import time
from dataclasses import replace
from itertools import pairwise
from unittest import mock

import pytest

from memstream import wire
from memstream.curating import ListRequest
from memstream_workers.domain.identity import memory_key, tags
from memstream_workers.domain.rows import Tombstone, tombstone_row
from memstream_workers.index import segment as index_segment
from memstream_workers.index.segment import IndexSegment
from memstream_workers.index.sessions import list_sessions, read_session
from memstream_workers.ranking import pool
from memstream_workers.scopes import index_files, reading
from memstream_workers.services.caller import Caller
from memstream_workers.services.read.listing import list_memories
from memstream_workers.services.tiering import indexing
from memstream_workers.services.write.forgetting import forget
from memstream_workers.stores.cold import segment_index, segments
from memstream_workers.text.terms import query_terms
from support.bench import DAY, UNRECORDED
from support.decoding import files_holding

WORDS = re.findall(
    r"\w+",
    "kiln violin harbour invoice garden puppy compiler glacier recipe museum ladder orchard "
    "printer tunnel wedding sailing chess pottery thunder library bicycle lantern voyage cellar",
)
QUERIES = ["kiln pottery", "What did Ada say of the glacier voyage?", "dog", "ORD-7731", ""]
SECRET = "quetzalcoatlus"


def events(count, prefix):
    rng = random.Random(prefix)
    return [
        {
            "id": f"{prefix}{n}",
            "session": f"{prefix}{n // 12}",
            "actor": ("Ada", "Bo")[n % 2],
            "time": f"2026-0{1 + n % 7 // 4}-01T00:{n // 60:02}:{n % 60:02}Z",
            "text": " ".join(rng.choices(WORDS, k=rng.randint(3, 9))),
            "metadata": {"lane": n % 50},
        }
        for n in range(count)
    ]


@pytest.fixture
async def filled(bench):
    """600 cold memories and 600 hot, among them a thread across the tiers and a long text."""
    await bench.send(*events(600, "c"), {"id": "order", "text": "ORD-7731 left as PCL-5520."})
    await bench.send({"id": "long", "text": "cellar " * 20_000 + "marmalade"})
    await bench.refine()
    with mock.patch.object(index_files, "LARGE", 1):
        await bench.tier(after_days=31)
    await bench.send(*events(600, "h"), {"id": "parcel", "text": "PCL-5520 was lost."})
    await bench.refine()
    return bench


@pytest.fixture
def large(monkeypatch):
    """Every scope counts as large, and only the cache's own size gives room for texts."""
    monkeypatch.setattr(index_files, "LARGE", 1)
    monkeypatch.setattr(pool, "EXACT_CHUNKS", 0)
    monkeypatch.setattr(reading, "_LEAST_ROOM", 0)


def renew(bench):
    assert index_files.renew(bench.store, bench.scope.key)


async def read(bench, use):
    await bench.settle()
    found, status = await bench.parts.services.recall.read([bench.scope], None, lambda i: use(*i))
    assert not status.partial
    return found


async def resident_share(bench):
    return await read(bench, lambda index: len(index.bodies.entries) / len(index))


async def warmed(bench):
    await bench.search("kiln")
    await asyncio.gather(*bench.parts.services.recall.indexes._warming.values())


def stored_terms(bench):
    """Of every index in the bucket, whether or not anything lists it."""
    cold, key = bench.store.cold, bench.scope.key
    held = [cold.indexed(key, path.stem).held for path in bench.objects()]
    held += [file.segment for _, file in cold.index_files.of(key)]
    indexes = (each for each in held if isinstance(each, IndexSegment))
    return {term for segment in indexes for term in segment.postings.terms.tolist()}


def spied(monkeypatch):
    """Collects the ids of the memories that are indexed from their texts."""
    ids, of = [], IndexSegment.of

    def spy(memories, *analysis):
        ids.extend(memory.content.id for memory in memories)
        return of(memories, *analysis)

    monkeypatch.setattr(IndexSegment, "of", spy)
    return ids


async def every_answer(bench):
    """Of each read route, whole but for the tier and for what follows from the time."""
    await bench.settle()
    recall = replace(bench.parts.services.recall, touches=UNRECORDED)
    caller, clock = Caller(), bench.clock.now
    scope = {"scope": bench.scope.name}
    asked = scope | {"now": "2026-02-02T00:00:00Z"}
    calls = []
    for options in ({}, {"actor": "Bo"}, {"metadata": {"lane": 3}}, {"since": "2026-02-01"}):
        for query in (*QUERIES, "marmalade", "the orchard yesterday"):
            request = wire.SearchRequest(query=query, explain=True, **asked, **options)
            calls.append(recall.search(caller, request))
        for query in ("Where is ORD-7731?", "the violin"):
            request = wire.ContextRequest(query=query, session="h3", **asked, **options)
            calls.append(recall.context(caller, request))
        for query in ("ORD-7731", "kiln"):
            calls.append(
                recall.timeline(caller, wire.TimelineRequest(query=query, **asked, **options))
            )
        calls.append(
            list_memories(recall, caller, ListRequest(containing="kiln", **scope, **options))
        )
    calls.append(
        recall.fetch(caller, wire.FetchRequest(ids=["c5", "h7", "long"], around=2, **scope))
    )
    calls.append(
        forget(recall, caller, wire.ForgetRequest(containing="kiln", dry_run=True, **scope))
    )
    varying = {"__all__": {"tier", "importance"}}
    replies = [
        (await call).model_dump(exclude={"hits": varying, "memories": varying}) for call in calls
    ]
    assert not any(reply.get("partial") for reply in replies)
    sessions = await read(bench, lambda index: list_sessions(index, clock=clock, limit=30))
    turns = await read(bench, lambda index: read_session(index, "c3", clock=clock).items)
    return [*replies, sessions, [turn.content for turn in turns]]


@pytest.mark.parametrize("size", ["small", "large"])
async def test_every_read_is_the_same_with_any_cache_and_in_either_tier(filled, size, request):
    if size == "large":
        request.getfixturevalue("large")
    await warmed(filled)
    expected = await every_answer(filled)
    assert await resident_share(filled) == 1
    assert {"order", "parcel"} <= {hit["id"] for hit in expected[3]["hits"]}
    assert expected[10]["omitted"] > 200

    renew(filled)
    await filled.restart(cache_bytes=1)
    assert await every_answer(filled) == expected
    assert size == "small" or await resident_share(filled) < 0.9
    await filled.tier(after_days=31)
    assert set((await filled.tiers()).values()) == {"cold"}
    assert await every_answer(filled) == expected
    await filled.restart(cache_bytes=1 << 30)
    assert await every_answer(filled) == expected


async def test_estimated_cosines_find_nearly_the_same_hits(filled, request):
    async def hits():
        queries = [f"{one} {other}" for one, other in pairwise(WORDS)]
        return {(query, hit.id) for query in queries for hit in (await filled.search(query)).hits}

    exact = await hits()
    request.getfixturevalue("large")
    await filled.restart()
    assert len(exact & await hits()) >= 0.9 * len(exact)


async def test_a_forget_by_tags_hides_rows_whose_texts_are_not_loaded(filled, large):
    """Such a forget names no keys if it could not read their segment."""
    await filled.trim()
    renew(filled)
    rule = Tombstone((await filled.scope_meta()).position, [], tags("c1", "Bo", {}))
    filled.hot.rows.upsert([tombstone_row(filled.scope.key, rule)])
    await filled.restart(cache_bytes=1)
    sessions = await read(filled, lambda index: list_sessions(index, clock=0, limit=100).items)
    assert await resident_share(filled) == 0
    assert {each.name: each.count for each in sessions if each.count != 12} == {"c1": 6}


async def test_a_row_that_vanishes_unannounced_is_left_out_after_a_reload(filled, large):
    await filled.trim()
    renew(filled)
    await filled.restart(cache_bytes=1)
    await read(filled, len)
    filled.hot.rows.delete([(await filled.memories())["parcel"].row])
    found = {hit.id for hit in (await filled.search("PCL-5520")).hits}
    assert "order" in found and "parcel" not in found


async def test_a_hung_bucket_does_not_hold_up_a_large_hot_scope(bench, large, monkeypatch):
    await bench.send(*events(20, "h"))
    await bench.restart()
    answers = threading.Event()
    monkeypatch.setattr(bench.bucket, "names", lambda _: answers.wait(60) and [])
    began = time.monotonic()
    try:
        result = await bench.search("kiln")
    finally:
        answers.set()
    assert result.hits and not result.partial and time.monotonic() - began < 30


async def test_it_follows_writes_moves_and_forgets(filled, large):
    bench = filled
    await bench.restart(cache_bytes=1)

    async def found(text):
        hits = (await bench.search(text, limit=30)).hits
        return [(hit.id, hit.tier) for hit in hits if text in hit.text]

    assert await found("walrus") == []
    await bench.send({"id": "c5", "text": "A walrus."}, {"id": "new", "text": "A narwhal."})
    assert await found("walrus") == [("c5", "hot")]
    bench.clock.now += 7200
    await bench.touch("c5")
    await bench.settle()
    (read,), _ = await bench.parts.services.recall.by_keys(bench.scope, [memory_key("c5")])
    assert (read.header.uses, read.header.touched) == (1, bench.clock.now)
    await bench.refine()
    await bench.tier(after_days=31)
    assert await found("walrus") == [("c5", "cold")]
    await bench.touch("c5")
    assert await found("walrus") == [("c5", "hot")]
    await bench.forget(ids=["c5"])
    await bench.forget(session="c1")
    assert await found("walrus") == []
    assert (await bench.search("kiln", session="c1")).hits == []
    await bench.tier()
    assert await found("narwhal") == [("new", "cold")]
    await bench.forget(all=True)
    assert (await bench.search("kiln")).hits == []


async def test_a_search_reads_part_of_a_segment_and_few_hot_rows(filled, large, monkeypatch):
    renew(filled)
    await filled.send({"id": "h7", "text": "Rewritten since: a walrus."})
    await filled.restart(cache_bytes=1)
    indexed, spans, get = spied(monkeypatch), [], filled.bucket.get
    monkeypatch.setattr(
        filled.bucket, "get", lambda path, span=None: spans.append((path, span)) or get(path, span)
    )
    assert (await filled.search("walrus")).hits[0].id == "h7"
    assert indexed == ["h7"]
    of_segments = [span for path, span in spans if path.endswith(".parquet")]
    assert of_segments and None not in of_segments


async def test_erasure_takes_a_text_and_its_terms_out_of_every_index(bench, large):
    secret = {"text": f"The {SECRET} is ours.", "session": SECRET}
    await bench.send(*events(20, "c"), secret | {"id": "cold"})
    await bench.tier(after_days=31)
    await bench.send(*events(500, "h"), secret | {"id": "hot"})
    await bench.settle()
    renew(bench)
    (term,), cold = query_terms(SECRET).tolist(), bench.folder / "cold"
    assert term in stored_terms(bench)
    assert len(files_holding(cold, SECRET)) == 2

    await bench.forget(ids=["cold", "hot"])
    await bench.parts.tiering.run_pass([bench.scope])
    scope_meta = await bench.scope_meta()
    assert scope_meta.erased_through >= scope_meta.last_removal
    assert term not in stored_terms(bench) and stored_terms(bench)
    assert files_holding(cold, SECRET) == []


async def test_an_index_file_that_a_forget_overtakes_is_not_left_behind(bench, monkeypatch):
    await bench.send(*events(500, "h"), {"id": "hot", "text": SECRET})
    await bench.settle()
    loop, files = asyncio.get_running_loop(), bench.store.cold.index_files
    put = files.put

    def late_put(*arguments):
        for step in (bench.forget(ids=["hot"]), bench.tier()):
            asyncio.run_coroutine_threadsafe(step, loop).result()
        return put(*arguments)

    monkeypatch.setattr(files, "put", late_put)
    assert not await asyncio.to_thread(index_files.renew, bench.store, bench.scope.key)
    assert stored_terms(bench) == set()


async def test_a_quiet_scope_gets_files_and_a_damaged_one_is_replaced(bench, large, monkeypatch):
    monkeypatch.setattr(indexing, "_QUIET_S", 0)
    bench.parts.feed.subscribe(indexer := indexing.Indexer(bench.store, lambda _: True))
    await bench.send(*events(500, "h"))
    await bench.search("kiln")
    await indexer.renew_due()
    (file,) = (bench.folder / "cold" / "sketches").glob("*/*")
    await indexer.renew_due()
    file.write_bytes(file.read_bytes()[:-1])
    await bench.restart(cache_bytes=1)
    assert len((await bench.search("kiln")).hits) == 10
    renew(bench)
    assert stored_terms(bench) and not file.exists()


async def test_a_bulk_load_is_indexed_as_it_goes(bench, large, monkeypatch):
    monkeypatch.setattr(indexing, "_QUIET_S", 3600)
    monkeypatch.setattr(indexing, "SEGMENT_ROWS", 500)
    bench.parts.feed.subscribe(indexer := indexing.Indexer(bench.store, lambda _: True))
    for prefix in "ab":
        await bench.send(*events(500, prefix))
        await bench.parts.submitter.caught_up()
        await indexer.renew_due()
    await bench.trim()
    await bench.restart()
    indexed = spied(monkeypatch)
    assert await read(bench, len) == 1000 and indexed == []


async def test_an_earlier_releases_segment_is_indexed_again_once(filled, large, monkeypatch):
    await filled.trim()
    expected = (await filled.search("kiln")).hits
    for module in (index_segment, segment_index, segments):
        monkeypatch.setattr(module, "RECIPE", module.RECIPE + 1)
    await filled.restart()
    assert (await filled.search("kiln")).hits == expected
    renew(filled)
    await filled.restart()
    indexed = spied(monkeypatch)
    assert (await filled.search("kiln")).hits == expected and indexed == []


async def test_a_small_scopes_segment_is_indexed_once_the_scope_is_large(bench, request):
    await bench.send(*events(100, "c"))
    await bench.tier(after_days=31)
    assert bench.store.cold.is_outdated(bench.scope.key, bench.objects()[0].stem)
    request.getfixturevalue("large")
    await bench.trim()
    renew(bench)
    await bench.restart()
    indexed = spied(request.getfixturevalue("monkeypatch"))
    assert await read(bench, len) == 100 and indexed == []


async def test_a_damaged_block_makes_a_search_partial(filled, large):
    await filled.restart(cache_bytes=1)
    await filled.search("kiln")
    (segment,) = filled.objects()
    data = segment.read_bytes()
    at = int(segment_index.blocks_of(data, *segment_index.ends(data)).starts[-2]) + 20
    segment.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    result = await filled.search("marmalade")
    assert result.partial and "corrupt" in result.warnings[0]


async def test_a_search_of_32_scopes_keeps_only_its_candidates_texts(bench, large):
    scopes = [replace(bench.scope, name=f"{bench.scope.name}-{n}") for n in range(32)]
    names = [scope.name for scope in scopes]
    for name in names:
        await bench.send(*(event | {"scope": name} for event in events(40, "h")))
    await bench.send({"scope": names[-1], "id": "best", "text": "A walrus."})
    await bench.parts.submitter.caught_up()
    bench.clock.now += 31 * DAY
    await bench.parts.tiering.run_pass(scopes)
    await bench.restart(cache_bytes=1)
    recall, request = bench.parts.services.recall, wire.SearchRequest(scopes=names, query="walrus")
    results = await asyncio.gather(*(recall.search(Caller(), request) for _ in range(3)))
    assert {(result.hits[0].id, result.partial) for result in results} == {("best", False)}
    held, _ = await recall.read(scopes, None, lambda each: [len(i.bodies.entries) for i in each])
    assert 0 < sum(held) <= 5 * 128

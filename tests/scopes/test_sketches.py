"""A scope that is read by its sketch answers as it does whole, and forgets as thoroughly."""

import asyncio
import random
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from memstream import wire
from memstream_workers.domain.identity import memory_key
from memstream_workers.index.segment import Piece
from memstream_workers.index.sessions import list_sessions
from memstream_workers.ranking.query import Query
from memstream_workers.scopes import excerpts, hot_pieces
from memstream_workers.scopes.sketched import Sketched
from memstream_workers.services.caller import Caller
from memstream_workers.services.tiering import sketching
from memstream_workers.stores.cold import annex
from memstream_workers.stores.hot.milvus import Table
from memstream_workers.text.terms import query_terms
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
    await bench.tier(after_days=31)
    await bench.send(*events(600, "h"), {"id": "parcel", "text": "PCL-5520 was lost."})
    await bench.refine()
    return bench


def renew(bench):
    assert hot_pieces.renew(bench.store, bench.scope.key)


async def answers(bench, queries=QUERIES, **options):
    results = [await bench.search(query, **options) for query in queries]
    assert not any(result.partial for result in results)
    return [[(hit.id, hit.tier) for hit in result.hits] for result in results]


def is_whole(bench):
    return bench.parts.services.recall.views.shelf.holds(bench.scope, "whole")


def stored_terms(bench):
    """Of every segment and piece in the bucket, whether or not anything lists it."""
    cold, key = bench.store.cold, bench.scope.key
    pieces = [cold.indexed(key, path.stem).piece for path in bench.objects()]
    pieces += [found.piece for _, found in cold.hot_pieces.of(key)]
    return {term for piece in pieces for term in piece.postings.terms.tolist()}


async def test_it_ranks_as_the_whole_scope_does(filled):
    filters = [{}, {"actor": "Bo"}, {"metadata": {"lane": 3}}, {"since": "2026-02-01T00:00:00Z"}]
    queries = [*QUERIES, "marmalade"]
    whole = [await answers(filled, queries, limit=5, **options) for options in filters]
    assert {"order", "parcel"} <= {id_ for id_, _ in whole[0][3]}
    await filled.restart(cache_bytes=1)
    sketched = [await answers(filled, queries, limit=5, **options) for options in filters]
    assert not is_whole(filled)
    pairs = [pair for both in zip(whole, sketched, strict=True) for pair in zip(*both, strict=True)]
    assert all(theirs[0] in ours for theirs, ours in pairs)
    assert sum(len({*theirs} & {*ours}) for theirs, ours in pairs) >= 0.9 * 5 * len(pairs)
    assert {"order", "parcel"} <= {id_ for id_, _ in sketched[0][3]}


async def test_a_vector_index_adds_its_nearest_hot_rows(filled, monkeypatch):
    monkeypatch.setattr(Table, "is_indexed", True)
    await filled.settle()
    (view := Sketched(filled.store, filled.scope, 0)).load()
    text = "PCL-5520 was lost."
    for deep in (None, filled.model.embed_query(text)):
        assert view.sketch.keys(view.nearest(Query(text, 0, deep=deep), 1)) == [
            memory_key("parcel")
        ]


async def test_a_context_is_that_of_the_whole_scope(filled):
    async def context():
        await filled.settle()
        request = wire.ContextRequest(
            scope=filled.scope.name, query="Where is ORD-7731?", session="h3", max_tokens=2000
        )
        recall = replace(filled.parts.services.recall, touches=SimpleNamespace(note=lambda _: None))
        parts = (await recall.context(Caller(), request)).parts
        return {part.id for part in parts if part.section == "history"} & {"order", "parcel"}, [
            part.text for part in parts if part.section in ("recent_sessions", "this_session")
        ]

    thread, recent = await context()
    assert thread == {"order", "parcel"} and recent
    await filled.restart(cache_bytes=1)
    assert await context() == (thread, recent)


async def test_it_follows_writes_moves_and_forgets(filled):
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


async def test_a_search_reads_part_of_a_segment_and_few_hot_rows(filled, monkeypatch):
    renew(filled)
    await filled.send({"id": "h7", "text": "Rewritten since: a walrus."})
    await filled.restart(cache_bytes=1)
    analysed, spans, of, get = [], [], Piece.of, filled.bucket.get
    monkeypatch.setattr(Piece, "of", lambda memories: analysed.extend(memories) or of(memories))
    monkeypatch.setattr(
        filled.bucket, "get", lambda path, span=None: spans.append((path, span)) or get(path, span)
    )
    assert (await filled.search("walrus")).hits[0].id == "h7"
    assert [memory.content.id for memory in analysed] == ["h7"]
    of_segments = [span for path, span in spans if path.endswith(".parquet")]
    assert of_segments and None not in of_segments


async def test_erasure_takes_a_text_and_its_terms_out_of_every_piece(bench):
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


async def test_a_piece_that_a_forget_overtakes_is_not_left_behind(bench, monkeypatch):
    await bench.send(*events(500, "h"), {"id": "hot", "text": SECRET})
    await bench.settle()
    loop, pieces = asyncio.get_running_loop(), bench.store.cold.hot_pieces
    put = pieces.put

    def late_put(*arguments):
        for step in (bench.forget(ids=["hot"]), bench.tier()):
            asyncio.run_coroutine_threadsafe(step, loop).result()
        return put(*arguments)

    monkeypatch.setattr(pieces, "put", late_put)
    assert not await asyncio.to_thread(hot_pieces.renew, bench.store, bench.scope.key)
    assert stored_terms(bench) == set()


async def test_a_quiet_big_scope_gets_pieces_and_a_damaged_one_is_replaced(bench, monkeypatch):
    monkeypatch.setattr(excerpts, "BIG", 500)
    monkeypatch.setattr(sketching, "_QUIET_S", 0)
    bench.parts.feed.subscribe(sketcher := sketching.Sketcher(bench.store, lambda _: True))
    await bench.send(*events(500, "h"))
    await bench.search("kiln")
    await sketcher.renew_due()
    (piece,) = (bench.folder / "cold" / "sketches").glob("*/*")
    await sketcher.renew_due()
    piece.write_bytes(piece.read_bytes()[:-1])
    await bench.restart(cache_bytes=1)
    assert len((await bench.search("kiln")).hits) == 10
    renew(bench)
    assert stored_terms(bench) and not piece.exists()


async def test_a_big_scope_answers_first_and_is_loaded_afterwards(filled, monkeypatch):
    monkeypatch.setattr(excerpts, "BIG", 1000)
    await filled.restart()
    assert (await filled.search("marmalade")).hits[0].id == "long"
    assert not is_whole(filled)
    await asyncio.gather(*filled.parts.services.recall.excerpts._loading.values())
    shelf = filled.parts.services.recall.views.shelf
    assert is_whole(filled) and not shelf.holds(filled.scope, "sketch")


async def test_sessions_page_as_they_do_whole(filled):
    async def pages():
        cursor, clock, found = None, filled.clock.now, []
        while cursor or not found:
            page, _ = await filled.parts.services.recall.read(
                [filled.scope],
                None,
                lambda indexes, at=cursor: list_sessions(
                    indexes[0], clock=clock, limit=30, cursor=at
                ),
                lambda big, at=cursor: big.for_sessions(30, at, clock),
            )
            found, cursor = [*found, page.items], page.cursor
        return found

    await filled.settle()
    whole = await pages()
    await filled.restart(cache_bytes=1)
    assert await pages() == whole and sum(map(len, whole)) == 100


async def test_a_damaged_block_makes_a_search_partial(filled):
    await filled.restart(cache_bytes=1)
    await filled.search("kiln")
    (segment,) = filled.objects()
    data = segment.read_bytes()
    at = int(annex.blocks_of(data, *annex.ends(data)).starts[-2]) + 20
    segment.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    result = await filled.search("marmalade")
    assert result.partial and "corrupt" in result.warnings[0]


async def test_searches_of_32_scopes_stay_within_the_budget(bench, monkeypatch):
    names, budget = [f"{bench.scope.name}-{n}" for n in range(32)], 1 << 20
    for name in names:
        await bench.send(*(event | {"scope": name} for event in events(40, "h")))
    await bench.send({"scope": names[-1], "id": "best", "text": "A walrus."})
    await bench.restart(cache_bytes=budget)
    recall = bench.parts.services.recall
    shelf, held = recall.views.shelf, []
    make_room = shelf._make_room
    monkeypatch.setattr(shelf, "_make_room", lambda: make_room() or held.append(shelf.bytes))
    request = wire.SearchRequest(scopes=names, query="walrus")
    results = await asyncio.gather(*(recall.search(Caller(), request) for _ in range(3)))
    assert {(result.hits[0].id, result.partial) for result in results} == {("best", False)}
    assert budget / 2 < max(held) <= budget

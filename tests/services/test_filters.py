"""Search, context and forget agree on what a filter matches."""

import pytest

from memstream import wire
from memstream.errors import InvalidInput, Unavailable
from memstream_workers.services.caller import Caller

EVENTS = [
    {"id": "a", "text": "Parcel one.", "metadata": {"order": 7.0, "tags": ["work", "urgent"]}},
    {"id": "b", "text": "Parcel two.", "metadata": {"order": 8, "tags": "work"}, "session": "s"},
    {"id": "c", "text": "Parcel three.", "metadata": {"order": "7"}, "session": "s"},
    {"id": "d", "text": "Parcel four."},
]


async def found(bench, **filters):
    return {hit.id for hit in (await bench.search("parcel", **filters)).hits}


@pytest.mark.parametrize(
    ("filters", "expected", "cache_bytes"),
    [
        ({"metadata": {"order": 7}}, "a", 1),
        ({"metadata": {"tags": "work"}}, "ab", 1 << 20),
        ({"metadata": {"not": {"order": {"gt": 7}}}}, "acd", 1),
        ({"metadata": {"or": [{"order": 7}, {"order": "7"}]}, "session": "s"}, "c", 1 << 20),
    ],
    ids=str,
)
async def test_a_forget_takes_what_the_search_shows(bench, filters, expected, cache_bytes):
    await bench.send(*EVENTS[::2])
    await bench.tier(after_days=31)
    await bench.send(*EVENTS[1::2])
    await bench.restart(cache_bytes=cache_bytes)
    assert await found(bench, **filters) == set(expected)
    await bench.forget(**filters)
    await bench.send({**EVENTS[0], "id": "later"})
    await bench.restart()
    assert set(await bench.texts()) == {*"abcd", "later"} - set(expected)


async def test_a_context_takes_the_same_filters(bench):
    await bench.send(*EVENTS)
    await bench.settle()
    request = wire.ContextRequest(scope=bench.scope.name, query="parcel", metadata={"tags": "work"})
    context = await bench.parts.services.recall.context(Caller(), request)
    assert {source.id for source in context.sources} == {"a", "b"}


async def test_a_forget_reaches_a_segment_that_was_unreadable(bench):
    await bench.send(*EVENTS)
    await bench.tier(after_days=31)
    await bench.trim()
    bench.bucket.away = True
    with pytest.raises(Unavailable, match="unfinished"):
        await bench.forget(metadata={"tags": "work"})
    bench.bucket.away = False
    await bench.trim()
    await bench.tier()
    assert set(await bench.texts()) == {"c", "d"}


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize(
    "filters",
    [{"metadata": {"order": {"in": [7, 8]}}}, {"containing": "parcel t"}, {"session": "s"}],
    ids=str,
)
async def test_no_match_is_served_after_a_forget_that_succeeds_around_an_outage(
    bench, filters, cached
):
    await bench.send(*EVENTS)
    await bench.tier(after_days=31)
    await bench.trim()
    await (found(bench) if cached else bench.restart())
    bench.bucket.away = True
    try:
        await bench.forget(**filters)
    except Unavailable:
        assert "session" not in filters
        bench.bucket.away = False
        if "containing" in filters:
            await bench.restart()  # A reader tries an unreadable segment again only after a pause.
        await bench.forget(**filters)
    bench.bucket.away = False
    kept = {"c", "d"} if "metadata" in filters else {"a", "d"}
    assert await found(bench) <= kept
    await bench.restart()
    assert await found(bench) == kept


async def test_a_restore_does_not_bring_in_what_a_filter_forgot(bench):
    await bench.send(*EVENTS)
    exported = await bench.export()
    bench.scope = type(bench.scope)(bench.scope.tenant, bench.scope.name + "-copy")
    await bench.forget(metadata={"order": {"lt": 9}})
    await bench.restore(exported)
    assert set(await bench.texts()) == {"c", "d"}


async def test_an_unknown_operator_is_refused_even_where_nothing_is_stored(bench):
    with pytest.raises(InvalidInput, match="not an operator"):
        await bench.search("", metadata={"order": {"$mod": 2}})
    with pytest.raises(InvalidInput, match="not an operator"):
        await bench.forget(metadata={"order": {"$mod": 2}})


async def test_a_date_is_a_whole_day_in_the_callers_zone(bench):
    await bench.send(
        {"id": "noon", "text": "Parcel.", "time": "2026-03-31T15:00:00Z"},
        {"id": "night", "text": "Parcel.", "time": "2026-03-31T19:00:00-07:00"},
    )
    day = {"since": "2026-03-31", "until": "2026-03-31"}
    assert await found(bench, **day) == {"noon"}
    assert await found(bench, **day, timezone="America/Phoenix") == {"noon", "night"}
    assert await found(bench, **day, now="2026-04-02T08:00:00-07:00") == {"noon", "night"}
    assert await found(bench, until="2026-03-31T00:00:00") == set()
    with pytest.raises(ValueError, match="is no time zone"):
        await found(bench, timezone="../Mars")

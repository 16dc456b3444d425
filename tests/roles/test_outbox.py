"""The change feed through crashes, faults, an absent bucket and its own retention."""

import pytest

from memstream.errors import CursorExpired, NotFound
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.records import Forget
from memstream_workers.services.caller import Caller
from support.bench import DAY, Crash
from support.changes import bench_page, told
from support.decoding import files_holding


async def send(bench, *ids, **fields):
    await bench.send(*({"id": id_, "text": "Said.", **fields} for id_ in ids))


@pytest.mark.parametrize("publishes", [False, True])
async def test_a_crash_after_the_write_loses_no_change_and_renames_none(bench, lite, publishes):
    await send(bench, "zqearlierx", "kept")
    after, attempts = (await bench_page(bench)).next, []
    publish = bench.log.changes.publish

    async def crash_once(events):
        attempts.append(events)
        if publishes or len(attempts) > 1:
            await publish(events)
        if len(attempts) == 1:
            raise Crash

    bench.log.changes.publish = crash_once
    bench.ingesting.clear()
    await send(bench, "zqbriefx", "new")
    await bench.append(Forget, keys=[memory_key("zqearlierx"), memory_key("zqbriefx")])
    await send(bench, "last")
    changes = (await bench_page(bench, after)).changes
    assert attempts[0] == attempts[1] == changes
    assert told(changes) == [
        ("memory.stored", ["new", "zqbriefx"]),
        ("memory.forgotten", ["zqbriefx", "zqearlierx"]),
        ("memory.stored", ["last"]),
    ]
    await bench.restart()
    assert (await bench_page(bench, after)).changes == changes
    await bench.tier()
    assert files_holding(lite[1], "zqearlierx", "zqbriefx") == []


async def test_a_forget_does_not_wait_for_the_bucket_and_says_what_it_could_not_name(bench):
    await send(bench, "cold", session="s")
    await bench.tier(after_days=31)
    await send(bench, "hot", session="s")
    await bench.trim()
    bench.bucket.away = True
    bench.use(bench.model)
    await bench.restart()
    await bench.forget(session="s")
    last = (await bench_page(bench)).changes[-1].data
    assert (last.ids, last.partial) == (["hot"], True)


async def test_expiry_is_told_and_a_cursor_expires_only_if_it_missed_something(bench):
    start = (await bench_page(bench)).next
    await send(bench, "a", ttl="1d")
    await bench.tier(after_days=2)
    page = await bench_page(bench, start)
    assert told(page.changes)[1:] == [("memory.expired", ["a"]), ("erasure.completed", [])]
    bench.clock.now += 6 * DAY
    await bench.log.changes.expire()
    with pytest.raises(CursorExpired, match="too old"):
        await bench_page(bench, start)
    assert (await bench_page(bench)).changes == page.changes[1:]
    bench.clock.now += DAY
    await bench.log.changes.expire()
    await send(bench, "b")
    assert told((await bench_page(bench, page.next)).changes) == [("memory.stored", ["b"])]


async def test_an_erased_scope_is_told_by_its_hash_alone(bench):
    async def subjects():
        await bench.settle()
        page = await bench.parts.services.changes.page(Caller(), None, None, 0, 10)
        return {(each.subject, each.partitionkey) for each in page.changes}

    await send(bench, "a")
    await bench.forget(all=True)
    assert await subjects() == {(bench.scope.name, bench.scope.key)}
    await bench.tier()
    assert await subjects() == {(None, bench.scope.key)}


async def test_turning_the_feed_off_empties_it(bench):
    def logs_holding(text):
        return [path for path in files_holding(bench.folder, text) if "sqlite" in path.name]

    await send(bench, "zqidx")
    await bench.trim()
    assert logs_holding("zqidx")
    await bench.restart(changes_retention="0s")
    await send(bench, "zqidx2")
    await bench.trim()
    assert logs_holding("zqidx") == []
    with pytest.raises(NotFound, match="MEMSTREAM_CHANGES_RETENTION"):
        await bench_page(bench)

"""What every `Log` promises."""

import asyncio
import time

import pytest

from memstream.errors import InvalidInput
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.domain.identity import slot
from memstream_workers.domain.log import Applied, Change, DeadLetter
from memstream_workers.domain.records import MAX_BYTES
from memstream_workers.stores.log.base import Rewind
from memstream_workers.support import metrics
from support.logs import (
    RecordingFollower,
    RecordingSink,
    drained,
    eventually,
    kafka_settings,
    newest_letters,
    numbered,
    partition_of,
    record,
    running,
)


@pytest.fixture(params=["sqlite", "kafka"])
def make(request, tmp_path):
    if request.param == "sqlite":
        return lambda: open_log(Settings(data=tmp_path, batch_size=50))
    settings = kafka_settings(request.getfixturevalue("stack"), batch_size=50)
    return lambda: open_log(settings)


@pytest.fixture
async def log(make, opened):
    return await opened(make())


async def consume_all(log, **traits):
    sink = RecordingSink(**traits)
    async with running(log.consume(sink)):
        await drained(log)
    return sink


async def test_records_arrive_once_in_order_on_their_scopes_partitions(log):
    records = [*numbered(300), record("倉" * 290_000)]
    began = time.time()
    cursor = await log.append(records[:200])
    assert cursor == await log.ends()
    sink = RecordingSink()
    async with running(log.consume(sink)):
        await log.append(records[200:])
        await drained(log)
    for partition in range(log.partitions):
        sent = [r for r in records if slot(r.owner.key, log.partitions) == partition]
        pairs = zip(sink.entries, sink.records, strict=True)
        got = [(entry.offset, r) for entry, r in pairs if entry.partition == partition]
        assert [r for _, r in got] == sent
        assert [offset for offset, _ in got] == sorted({offset for offset, _ in got})
    assert all(began - 1 <= entry.time <= time.time() for entry in sink.entries)
    assert max(map(len, sink.batches)) <= 50
    assert await log.acked() == await log.ends()


async def test_what_the_sink_holds_is_not_acked_and_comes_again(make, log, opened):
    partition, sink = partition_of(log), RecordingSink()
    sink.held = await log.append([record("done")])
    await log.append([record("held"), record("passed")])
    async with running(log.consume(sink)):
        await eventually(lambda: len(sink.texts) == 3)
        await asyncio.sleep(0.6)
        assert (await log.acked())[partition] == sink.held[partition]
    await log.trim(await log.acked())
    await log.close()
    log, again = await opened(make()), RecordingSink()
    again.held = sink.held
    async with running(log.consume(again)):
        await eventually(lambda: again.texts == ["held", "passed"])
        again.held = {}
        await drained(log)


async def test_a_record_over_the_limit_is_refused_before_any_is_written(log):
    before = await log.ends()
    with pytest.raises(InvalidInput, match="limit"):
        await log.append([record("fits"), record("x" * MAX_BYTES)])
    assert await log.ends() == before


async def test_a_failing_sink_stops_the_consumer_and_loses_nothing(log):
    await log.append(numbered(200))

    async def fail_the_second(_):
        if failing.batches:
            raise RuntimeError("the store is broken")

    failing = RecordingSink(before=fail_the_second)
    with pytest.raises(RuntimeError, match="the store is broken"):
        await log.consume(failing)
    successor = await consume_all(log)
    assert sorted(map(int, failing.texts + successor.texts)) == list(range(200))


async def test_a_hung_sink_is_not_acked_and_does_not_block_stopping(log):
    before = await log.acked()
    await log.append(numbered(400))
    hung = asyncio.Event()

    async def hang(_):
        hung.set()
        await asyncio.Future()

    task = asyncio.create_task(log.consume(RecordingSink(before=hang)))
    await hung.wait()
    await asyncio.sleep(0.3)
    task.cancel()
    await eventually(task.done)
    assert await log.acked() == before


async def test_a_store_that_may_lose_writes_gets_everything_since_the_trim(make, log, opened):
    checkpoint = await log.append(numbered(24))
    await log.append(numbered(24, start=24))
    await consume_all(log)
    await log.trim(checkpoint)
    await log.trim(checkpoint)
    await log.trim(dict.fromkeys(checkpoint, 1))
    await log.close()
    log = await opened(make())
    sink = RecordingSink(may_lose_writes=True)
    async with running(log.consume(sink)):
        await eventually(lambda: len(sink.texts) >= 24)
    assert sorted(map(int, sink.texts)) == list(range(24, 48))


async def test_a_rewind_delivers_everything_since_the_trim_again(log):
    async def lose_rows(_):
        sink.before = None
        sink.batches.clear()
        raise Rewind

    sink = RecordingSink(may_lose_writes=True)
    async with running(log.consume(sink)):
        checkpoint = await log.append(numbered(24))
        await log.append(numbered(120, start=24))
        await drained(log)
        await log.trim(checkpoint)
        sink.before = lose_rows
        await log.append([record("144")])
        await eventually(lambda: sink.before is None and len(sink.texts) >= 121)
        await drained(log)
    assert sorted(map(int, sink.texts)) == list(range(24, 145))


async def test_records_and_offsets_outlive_a_restart_and_a_full_trim(make, log, opened):
    first = await log.append([record("applied")])
    await consume_all(log)
    await log.trim(first)
    await log.close()
    log = await opened(make())
    second = await log.append([record("pending")])
    assert second[partition_of(log)] > first[partition_of(log)]
    await log.close()
    assert (await consume_all(await opened(make()))).texts == ["pending"]


async def test_the_backlog_shows_its_oldest_record_with_no_worker(log):
    assert {(b.records, b.oldest) for b in await log.backlog()} == {(0, None)}
    began = time.time()
    await log.append([record("first")])
    between = time.time()
    await asyncio.sleep(0.2)
    await log.append(numbered(12))
    for _ in range(2):
        (waiting,) = [backlog for backlog in await log.backlog() if backlog.records]
        assert waiting.records == 13
        assert began - 0.01 <= waiting.oldest <= between + 0.01


async def test_a_confirmation_never_runs_ahead_of_its_news(log):
    async def announce(entries):
        ends = {entry.partition: entry.offset + 1 for entry in entries}
        await log.announce([Applied(p, end, [Change("ab", 0, end)]) for p, end in ends.items()])

    await log.announce([Applied(0, 0, [Change("too early", 0, 0)])])
    follower = RecordingFollower()
    async with running(log.follow(follower)):
        await eventually(lambda: follower.confirmations)
        async with running(log.consume(RecordingSink(before=announce))):
            await log.append(numbered(300))
            ends = await log.ends()
            await eventually(lambda: follower.confirmations[-1][1] == ends)
    assert {change.scope for news in follower.announced for change in news.changes} == {"ab"}
    at_first = follower.confirmations[0][1]
    for as_of, applied, news in follower.confirmations:
        assert as_of <= time.monotonic()
        for partition, offset in applied.items():
            heard = [item.offset for item in news if item.partition == partition]
            assert offset <= max(heard, default=at_first.get(partition, 0))


async def test_news_of_any_size_arrives_before_its_offset_is_claimed(log):
    keys = [f"{n:040}" for n in range(30_000)]
    changes = [Change(f"s{n}", 0, 1, keys[:8000]) for n in range(4)] + [Change("big", 0, 1, keys)]
    follower = RecordingFollower()
    async with running(log.follow(follower)):
        await eventually(lambda: follower.confirmations)
        await log.announce([Applied(0, 7, changes)])
        await eventually(lambda: any(news.offset == 7 for news in follower.announced))
    *early, _ = follower.announced
    assert all(news.offset < 7 for news in early)
    *whole, big = [change for news in follower.announced for change in news.changes]
    assert whole == changes[:4]
    assert big in (changes[4], Change("big", 0, 1, rows=None))


async def test_a_lone_copy_of_a_role_owns_every_partition(log):
    share = await log.share("refine")
    assert all(share(partition) for partition in range(log.partitions))


async def test_dead_letters_are_counted_cut_to_fit_and_listed_newest_first(log):
    counter = metrics.DEAD_LETTERS.labels("orders")
    before = counter._value.get()
    assert await newest_letters(log, 5) == []
    letters = [DeadLetter("orders", 0, n, 1.0 + n, "not JSON", b"\xff\x00") for n in range(3)]
    await log.bury(letters)
    await log.bury([DeadLetter("orders", 0, 3, 4.0, "too large", b"x" * 5_000_000)])
    huge, *rest = await newest_letters(log, 3)
    assert rest == [letters[2], letters[1]]
    assert huge.value.startswith(b"x" * 100_000)
    assert huge.truncated == (len(huge.value) < 5_000_000)
    assert counter._value.get() == before + 4

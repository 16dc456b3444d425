"""Selecting and summing scope metadata, on Lite and, where marked, on a server."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.domain.tally import Tally
from memstream_workers.services.tiering.sweep_schedule import SweepSchedule
from memstream_workers.stores.hot import paging, selections
from memstream_workers.stores.hot.milvus import Milvus, Table
from memstream_workers.stores.hot.store import HotStore

PARTITIONS, SCOPES, DAY = 4, 7000, 86_400


def scope_metas_of(count, **fields):
    rng = random.Random(count)
    made = (
        ScopeMetadata(f"t{n % 3}", f"s{n}", n + 1, hot=n % 7, last_accepted=rng.uniform(1, 1e6))
        for n in range(count)
    )
    return {each.owner.key: replace(each, **fields) for each in made}


def opened(milvus, prefix=None):
    hot = HotStore(milvus, prefix or f"t{uuid.uuid4().hex}", None)
    hot.open()
    hot.arrange(PARTITIONS)
    return hot


def sums(scope_metas):
    return {
        tenant: Tally.sum(Tally.of(o) for o in scope_metas.values() if tenant in (None, o.tenant))
        for tenant in (None, "t0", "t1", "t2")
    }


def tallies(hot):
    return {tenant: hot.metadata_table.tally(tenant) for tenant in (None, "t0", "t1", "t2")}


@pytest.fixture(scope="module")
def milvus(stack):
    with closing(Milvus(stack.milvus)) as milvus:
        yield milvus


@pytest.fixture(scope="module")
def stored():
    """More than one read may give. Every hundredth is due, and was written lately."""
    return {
        key: each if each.position % 100 else replace(each, due=50.0, log_time=1_800_000_000)
        for key, each in scope_metas_of(SCOPES, policy="p", due=200.0).items()
    }


@pytest.fixture(scope="module")
def many(milvus, stored):
    hot = opened(milvus)
    hot.put_scope_metas(stored)
    return hot


@pytest.fixture
def rows_read(milvus, monkeypatch):
    """Of each query. Nothing writes meanwhile, so a server need not be asked twice."""
    query, counts = milvus.client.query, []

    def counted(*args, **options):
        counts.append(len(found := query(*args, **options)))
        return found

    monkeypatch.setattr(paging, "agreed", lambda read: read())
    monkeypatch.setattr(milvus.client, "query", counted)
    return counts


@pytest.mark.milvus
def test_pages_give_every_scope_and_the_accounts_their_sums(many, stored):
    assert many.all_scope_metas() == stored
    assert tallies(many) == sums(stored)


@pytest.mark.milvus
def test_finding_due_work_reads_no_other_scope(many, stored, rows_read):
    due = many.metadata_table.select(selections.to_visit("p", now=100))
    assert due == {key: each for key, each in stored.items() if each.due < 100}
    assert rows_read == [SCOPES // 100]
    assert len(many.metadata_table.select(selections.to_visit("another policy", now=0))) == SCOPES


@pytest.mark.milvus
def test_the_latest_scopes_are_found_without_reading_the_rest(many, stored, rows_read):
    def order(each):
        return -each.last_accepted

    wanted = sorted((o for o in stored.values() if o.tenant == "t1" and o.hot), key=order)
    assert many.metadata_table.least(selections.in_use("t1"), "recency", order, 5) == wanted[:5]
    assert sum(rows_read) < len(wanted) / 2


def test_recent_scopes_are_swept_daily_and_the_rest_in_turn(many, stored, clock):
    schedule, turns = SweepSchedule(DAY / 4), []
    for _ in range(4):
        turns.append(schedule.take(many.metadata_table, lambda *_: True))
        clock.now += DAY / 4
    assert {key for key, each in stored.items() if each.log_time} <= set().union(*turns)
    assert max(map(len, turns)) < SCOPES / 20
    for _ in range(26):
        turns.append(schedule.take(many.metadata_table, lambda *_: True))
    assert set().union(*turns) == stored.keys()


def test_a_giant_is_not_swept_at_every_pass(milvus):
    hot, schedule = opened(milvus), SweepSchedule(600)
    hot.put_scope_metas(scope_metas_of(1, hot=500_000))
    assert 1 <= sum(len(schedule.take(hot.metadata_table, lambda *_: True)) for _ in range(12)) <= 2


@pytest.mark.milvus
def test_the_totals_hold_through_a_write_in_doubt_and_a_change_of_writer(milvus, monkeypatch):
    prefix = f"t{uuid.uuid4().hex}"
    first, second, now = opened(milvus, prefix), opened(milvus, prefix), scope_metas_of(40, cold=2)
    first.put_scope_metas(scope_metas_of(30))
    write = first.metadata_table.write

    def stored_but_unanswered(*args):
        write(*args)
        raise Unavailable("injected")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(first.metadata_table, "write", stored_but_unanswered)
        first.put_scope_metas(now)
    first.put_scope_metas(now)
    assert tallies(first) == sums(now)

    for writer, notes in ((second, 1), (first, 5)):
        milvus.take_over()
        writer.put_scope_metas(now := scope_metas_of(40, notes=notes))
        assert tallies(writer) == sums(now)


def test_an_audit_mends_the_totals_that_a_late_writer_set_back(milvus):
    prefix, now = f"t{uuid.uuid4().hex}", scope_metas_of(40)
    late, owner, one = opened(milvus, prefix), opened(milvus, prefix), dict([min(now.items())])
    late.put_scope_metas(one)
    owner.put_scope_metas(now)
    late.put_scope_metas(one)
    assert tallies(owner) != sums(now)
    owner.bookkeeper.audit()
    assert tallies(owner) == sums(now)


def test_writes_during_an_audit_are_counted_once(milvus, stored, caplog):
    hot, now = opened(milvus), dict(stored)
    hot.put_scope_metas(now)
    for notes in range(1, 8):
        hot.bookkeeper.audit()
        some = random.Random(notes).sample(sorted(now), 50)
        changed = {key: replace(now[key], notes=notes, position=SCOPES + notes) for key in some}
        hot.put_scope_metas(changed)
        now |= changed
    assert tallies(hot) == sums(now)
    assert "mended" not in caplog.text


@pytest.mark.milvus
def test_format_1s_scope_metadata_is_moved_and_counted_for_any_number_of_partitions(milvus):
    prefix, old = f"t{uuid.uuid4().hex}", scope_metas_of(40)
    table = Table(milvus, f"{prefix}_scopes", scoped=False)
    table.open(create=True)
    table.upsert(Row(f"{key}-1", msgspec.json.encode(each).decode()) for key, each in old.items())
    hot = opened(milvus, prefix)
    assert (hot.metadata_table.select(), tallies(hot)) == (old, sums(old))
    assert table.get([f"{Scope('t0', 's0').key}-1"]) == []
    hot.arrange(PARTITIONS // 2)
    assert tallies(hot) == sums(old)


@pytest.mark.milvus
def test_reads_beside_writes_miss_no_row_and_give_no_replaced_one(stack, milvus):
    prefix = f"t{uuid.uuid4().hex}"
    writer, written = opened(milvus, prefix), scope_metas_of(4, hot=1)
    writer.put_scope_metas(written)
    busy = min(written)

    def read():
        with closing(Milvus(stack.milvus)) as own:
            metadata_table = opened(own, prefix).metadata_table
            for _ in range(10):
                least = written[busy].hot
                for found in (metadata_table.get(written), metadata_table.select()):
                    assert found.keys() == written.keys()
                    assert found[busy].hot >= least
                assert metadata_table.tally(None).hot >= least + 3

    with ThreadPoolExecutor(6) as threads:
        readers = [threads.submit(read) for _ in range(6)]
        while not all(reader.done() for reader in readers):
            old = written[busy]
            new = {busy: replace(old, hot=old.hot + 1, position=old.position + 1)}
            writer.put_scope_metas(new)
            written |= new
    for reader in readers:
        reader.result()

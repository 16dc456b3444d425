"""Each race that could break a promise, staged on ingest's writer and a real Milvus."""

import threading
import time
import uuid

import numpy as np
import pytest

from memstream import Unavailable
from memstream_workers.app.connections import open_store
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import rules_of
from memstream_workers.domain.identity import Scope, memory_key
from memstream_workers.domain.log import Applied, LogEntry
from memstream_workers.domain.memory import Content, Origin
from memstream_workers.domain.packing import pack
from memstream_workers.domain.records import (
    Accepted,
    AddSegment,
    DeepVectors,
    Events,
    Forget,
    Pin,
    Refined,
    Tidy,
    Touch,
)
from memstream_workers.roles.ingest.writer import Writer
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.feed import Announcements
from memstream_workers.scopes.reading import IndexCache
from support.loading import with_bodies
from support.samples import memories_in

pytestmark = pytest.mark.milvus


@pytest.fixture(scope="module")
def settings(tmp_path_factory, stack):
    """As of a cluster, in which others write too. The log is applied by hand."""
    cluster = {"kafka": "127.0.0.1:1", "milvus": stack.milvus}
    folder = tmp_path_factory.mktemp("races")
    return Settings(data=folder, milvus_prefix=f"r{uuid.uuid4().hex}", **cluster)


@pytest.fixture(scope="module")
def stores(settings, stack):
    opened = [open_store(settings, stack.milvus) for _ in range(2)]
    yield opened
    for store in opened:
        store.hot.milvus.close()


class Stage:
    """One scope's log, applied by hand."""

    def __init__(self, store, settings):
        self.store, self.settings = store, settings
        self.scope = Scope("default", uuid.uuid4().hex)
        self.writer = Writer(store, rules_of(settings, store.hot.model))
        self.log, self.offset, self.clock = [], 0, time.time()
        self.generation, self.format = 0, b"\x02"

    def append(self, kind, **fields):
        self.clock += 7200
        entry = LogEntry(0, self.offset, self.clock, self.format, self.generation)
        self.offset += 1
        self.log.append((entry, kind.of(self.scope, self.clock, **fields)))
        return self.log[-1]

    def apply(self, *items, writer=None):
        return (writer or self.writer).write({self.scope: items})[self.scope]

    def do(self, kind, **fields):
        return self.apply(self.append(kind, **fields))

    def event(self, id_, text, origin=None):
        return self.append(Events, events=[Accepted(Content(id_, text), self.clock, origin)])

    def write(self, id_, text, origin=None):
        return self.apply(self.event(id_, text, origin))

    def forget(self, id_, **fields):
        return self.do(Forget, keys=[memory_key(id_)], **fields)

    def state(self):
        return with_bodies(self.store, self.scope)

    def segment(self):
        """Everything that the scope holds now, written cold but not yet proposed."""
        found = self.store.read(self.scope, list(self.state().memories.values()))
        return self.store.cold.write(self.scope.key, found).name

    def held(self):
        state = self.state()
        assert not state.unreadable
        return {s.content.id: (s.content.text, s.tier) for s in state.memories.values()}


@pytest.fixture
def stage(stores, settings):
    return Stage(stores[0], settings)


def test_an_evicted_workers_late_write(stage, stores, settings, monkeypatch):
    stage.write("moved", "old")
    name = stage.segment()
    late = [stage.event("kept", "v1"), stage.event("gone", "secret")]
    late.append(stage.append(AddSegment, name=name))

    paused, resume, upsert = threading.Event(), threading.Event(), stores[1].hot.rows.upsert
    monkeypatch.setattr(
        stores[1].hot.rows, "upsert", lambda rows: (paused.set(), resume.wait(), upsert(rows))
    )
    writer = Writer(stores[1], rules_of(settings, stores[1].hot.model))
    evicted = threading.Thread(target=stage.apply, args=late, kwargs={"writer": writer})
    evicted.start()
    paused.wait()
    stage.apply(*late)
    stage.write("kept", "v2")
    stage.forget("gone")
    stage.do(Touch, keys=[memory_key("moved")])
    resume.set()
    evicted.join()

    assert stage.held() == {"kept": ("v2", "hot"), "moved": ("old", "hot")}
    stage.do(Tidy)
    rows, _ = stage.store.hot.rows.scan(stage.scope.key, bodies=True)
    assert not [row for row in rows if "secret" in row.body]


@pytest.mark.parametrize("batch", [1, 100])
def test_a_replay_from_the_start_changes_nothing(stage, settings, batch):
    for id_ in "abc":
        stage.write(id_, "Kiln 3 was relined")
    stage.do(AddSegment, name=stage.segment())
    stage.do(Touch, keys=[memory_key("a")])
    stage.forget("b")
    stage.write("c", "rewritten")
    before = {row.key for row in stage.store.hot.rows.scan(stage.scope.key, bodies=False)[0]}

    writer = Writer(stage.store, rules_of(settings, stage.store.hot.model))
    for start in range(0, len(stage.log), batch):
        stage.apply(*stage.log[start : start + batch], writer=writer)
        assert stage.held() == {"a": ("Kiln 3 was relined", "hot"), "c": ("rewritten", "hot")}
    assert {
        row.key for row in stage.store.hot.rows.scan(stage.scope.key, bodies=False)[0]
    } == before


def mirror_of(stage, confirmed_at):
    news = Announcements()
    news.on_confirmed(confirmed_at, {})
    mirror = IndexCache(stage.store, news, 1 << 30)

    async def texts():
        found, _ = await mirror.read([stage.scope], {stage.scope: None}, lambda i: memories_in(*i))
        return {memory.content.text for memory in found}

    return news, texts


@pytest.mark.parametrize("fails", ["put_scope_metas", "announce"])
async def test_a_crash_before_the_announcement(stage, monkeypatch, fails):
    stage.write("a", "first")
    news, texts = mirror_of(stage, time.monotonic() + 3600)
    assert await texts() == {"first"}
    unannounced = stage.event("a", "second")
    if fails == "announce":
        stage.apply(unannounced)
    else:
        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            patch.setattr(stage.store.hot, "put_scope_metas", fail)
            stage.apply(unannounced)
    assert await texts() == {"first"}
    news.on_applied(Applied(0, stage.offset, [stage.apply(unannounced)]))
    assert await texts() == {"second"}


def fail(*_):
    raise Unavailable("injected")


async def test_an_api_copy_that_hears_nothing_does_not_serve_forgotten_text(stage):
    stage.write("a", "secret")
    news, texts = mirror_of(stage, time.monotonic() + 3600)
    assert await texts() == {"secret"}
    stage.forget("a")
    news.on_confirmed(time.monotonic() - 1.1, {})
    assert await texts() == set()


async def test_an_api_copy_that_missed_some_news_loads_again(stage):
    stage.write("a", "secret")
    news, texts = mirror_of(stage, time.monotonic() + 3600)
    assert await texts() == {"secret"}
    stage.forget("a")
    news.on_confirmed(time.monotonic() + 3600, {0: stage.offset})
    assert await texts() == set()


def test_a_stale_demotion_moves_only_what_is_unchanged(stage):
    for id_ in ("idle", "rewritten", "touched", "pinned", "forgotten"):
        stage.write(id_, "v1")
    name = stage.segment()
    stage.write("rewritten", "v2")
    stage.do(Touch, keys=[memory_key("touched")])
    stage.do(Pin, keys=[memory_key("pinned")], pinned=True)
    stage.forget("forgotten")
    stage.do(AddSegment, name=name)
    assert stage.held() == {
        "idle": ("v1", "cold"),
        "rewritten": ("v2", "hot"),
        "touched": ("v1", "hot"),
        "pinned": ("v1", "hot"),
    }


def test_deep_vectors_of_a_replaced_text_are_dropped(stage):
    stage.write("a", "v1")
    stage.write("b", "v1")
    packed = pack(np.eye(1, 384, dtype=np.float32))
    vectors = [DeepVectors(k, s.header.version, packed) for k, s in stage.state().memories.items()]
    stage.write("a", "v2")
    stage.do(Refined, model=stage.store.hot.model, vectors=vectors)
    assert list(stage.state().unrefined) == [memory_key("a")]


def test_intake_forwards_an_event_twice_or_after_a_later_forget(stage):
    first, second = (Origin("events:0", offset, stage.clock) for offset in (5, 6))
    stage.write("a", "v1", first)
    stage.write("a", "v2", second)
    stage.write("a", "v1", first)
    assert stage.held() == {"a": ("v2", "hot")}

    stage.do(Forget, tags=(), source_ends={"events:0": 8})
    stage.write("a", "v2", second)
    stage.write("queued", "never seen before", Origin("events:0", 7, first.time))
    assert stage.held() == {}
    stage.write("a", "v3", Origin("events:0", 8, stage.clock))
    stage.write("b", "in a recreated topic", Origin("events:0", 0, stage.clock + 3600))
    assert set(stage.held()) == {"a", "b"}


def test_a_segment_is_collected_while_its_demotion_is_queued(stage):
    stage.write("a", "v1")
    name = stage.segment()
    stage.do(Tidy, orphans=[name])
    stage.do(AddSegment, name=name)
    stage.store.cold.delete(stage.scope.key, name)
    assert stage.held() == {"a": ("v1", "hot")}


def test_a_demotion_beats_a_collector_that_took_it_for_an_orphan(stage):
    stage.write("a", "v1")
    name = stage.segment()
    stage.do(AddSegment, name=name)
    stage.do(Tidy, orphans=[name])
    assert stage.held() == {"a": ("v1", "cold")}


def test_a_compaction_races_a_forget(stage):
    stage.write("a", "secret")
    stage.write("b", "kept")
    stage.do(AddSegment, name=stage.segment())
    compacted = stage.segment()
    stage.forget("a")
    change = stage.do(AddSegment, name=compacted)
    assert stage.held() == {"b": ("kept", "cold")}
    assert [listing.name for listing in stage.state().segments()] == [compacted]
    assert change.scope_meta.due <= stage.clock


def test_a_new_generation_follows_the_old_whatever_the_clocks_say(stage):
    stage.write("a", "v1")
    stage.write("b", "v1")
    stage.forget("b")
    stage.write("c", "old log")
    old_log, stage.offset, stage.generation = list(stage.log), 0, 1
    stage.clock -= 10 * 86400
    stage.write("a", "v2")
    stage.write("b", "back")
    stage.forget("c")
    stage.clock -= 10 * 86400
    stage.write("d", "after a broker's clock was set back")
    expected = stage.held()
    assert {id_: text[:5] for id_, (text, _) in expected.items()} == {
        "a": "v2",
        "b": "back",
        "d": "after",
    }
    stage.apply(*old_log)
    assert stage.held() == expected


@pytest.mark.parametrize("recreated", [False, True])
def test_records_of_format_1_keep_their_positions_through_the_upgrade(stage, recreated):
    stage.format, stage.generation = b"\x01", 2
    for id_ in "abc":
        stage.write(id_, "v1")
    if recreated:
        stage.log, stage.offset = [], 0
    stage.do(Forget)
    stage.do(Events, events=[Accepted(Content("imported", "v1"), stage.clock)], live=False)
    stage.format = b"\x02"
    stage.write("a", "v2")
    before = {key: stored.header for key, stored in stage.state().memories.items()}
    stage.apply(*stage.log)
    assert stage.held() == {"imported": ("v1", "hot"), "a": ("v2", "hot")}
    assert {key: stored.header for key, stored in stage.state().memories.items()} == before


def test_a_producers_clock_decides_nothing(stage):
    ahead = Origin("events:0@1f", 5, stage.clock + 30 * 86400)
    stage.write("a", "secret", ahead)
    stage.forget("a", source_ends={"events:0@1f": 6})
    stage.write("a", "secret", ahead)
    stage.write("b", "v1", first := Origin("events:0@1f", 6, stage.clock + 120))
    stage.write("b", "v2", Origin("events:0@1f", 7, stage.clock - 86400))
    stage.write("b", "v1", first)
    assert stage.held() == {"b": ("v2", "hot")}

    for offset, id_ in enumerate("ab"):
        stage.write(id_, "in a recreated topic", Origin("events:0@2e", offset, 1.0))
    assert stage.held() == dict.fromkeys("ab", ("in a recreated topic", "hot"))


@pytest.mark.parametrize("first_by_kafka", [True, False])
def test_a_redelivered_duplicate_does_not_undo_a_later_write(stage, first_by_kafka):
    first, again = (Origin("events:0@1f", offset, stage.clock) for offset in (5, 6))
    stage.write("a", "v1", first if first_by_kafka else None)
    stage.do(AddSegment, name=stage.segment())
    stage.write("a", "v1", again)
    assert stage.held() == {"a": ("v1", "cold")}
    stage.write("a", "v2")
    stage.write("a", "v1", again)
    assert stage.held() == {"a": ("v2", "hot")}
    stage.write("a", "v1", Origin(again.source, 7, again.time))
    assert stage.held() == {"a": ("v1", "hot")}


def test_a_frozen_worker_demotes_what_its_successor_could_not_read(
    stage, stores, settings, monkeypatch
):
    stage.write("a", "v1")
    name = stage.segment()
    demotion = stage.append(AddSegment, name=name, rows=1, chars=2, size=1)
    paused, resume, upsert = threading.Event(), threading.Event(), stores[1].hot.rows.upsert
    monkeypatch.setattr(
        stores[1].hot.rows, "upsert", lambda rows: (paused.set(), resume.wait(), upsert(rows))
    )
    writer = Writer(stores[1], rules_of(settings, stores[1].hot.model))
    frozen = threading.Thread(target=stage.apply, args=[demotion], kwargs={"writer": writer})
    frozen.start()
    paused.wait()
    with monkeypatch.context() as outage:
        outage.setattr(stage.store.cold.bucket, "get", fail)
        stage.apply(demotion)
    stage.do(Tidy, orphans=[name])
    resume.set()
    frozen.join()
    assert stage.held() == {"a": ("v1", "cold")}


async def test_a_worker_learns_that_a_stale_compaction_dropped_some_vectors(stage):
    stage.write("a", "first")
    news = Announcements()
    news.on_confirmed(time.monotonic() + 3600, {})
    headers = ScopeCache(stage.store, news, 1 << 30)
    (stored,) = await headers.state(stage.scope, lambda state: list(state.memories.values()))
    without_vectors = stage.segment()

    packed = pack(np.eye(1, 384, dtype=np.float32))
    vectors = [DeepVectors(stored.header.key, stored.header.version, packed)]
    changes = [stage.do(Refined, model=stage.store.hot.model, vectors=vectors)]
    found = stage.store.read(stage.scope, list(stage.state().memories.values()), deep=True)
    with_vectors = stage.store.cold.write(stage.scope.key, found).name
    changes += [stage.do(AddSegment, name=name) for name in (with_vectors, without_vectors)]
    news.on_applied(Applied(0, stage.offset, changes))
    assert changes[-1].scope_meta.unrefined == 1
    assert await headers.state(stage.scope, lambda state: len(state.unrefined)) == 1

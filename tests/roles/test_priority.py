"""What refine and dreaming do first."""

import asyncio
import threading
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest

from memstream import wire
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.packing import unpack
from memstream_workers.roles.dreaming import DreamingWorker, Schedule
from memstream_workers.roles.refine.worker import Refiner
from memstream_workers.services.caller import Caller
from support.bench import MODEL, vectors_of
from support.loading import with_bodies


@pytest.fixture
def model():
    """It records its texts, and holds those that start with "held" until it is told to go on."""
    model = SimpleNamespace(id=MODEL.id, texts=[], holding=threading.Event())
    model.go_on = threading.Event()

    def embed_memories(contents):
        if contents[0].text.startswith("held"):
            model.holding.set()
            model.go_on.wait(120)
        model.texts += [content.text for content in contents]
        return [unpack(vectors_of(content.text)) for content in contents]

    model.embed_memories = embed_memories
    yield model
    model.go_on.set()


class Site:
    """Scopes of this test alone, in a Milvus that tests share."""

    def __init__(self, bench):
        self.bench, self.parts, self.scopes = bench, bench.parts, {}

    def scope(self, name):
        tenant, _, own = name.rpartition("/")
        scope = Scope(tenant or "default", f"{self.bench.scope.name}-{own}")
        return self.scopes.setdefault(name, scope)

    def owns(self, key):
        return key in {scope.key for scope in self.scopes.values()}

    async def send(self, name, texts, *, live):
        scope = self.scope(name)
        events = [{"scope": scope.name, "text": text} for text in texts]
        await self.bench.writing.send(Caller(scope.tenant), events, revive=live)
        await self.bench.settle()

    async def search(self, name):
        recall = self.parts.services.recall
        await recall.search(Caller(), wire.SearchRequest(scope=self.scope(name).name, query="x"))
        await recall.touches.drain()
        await self.bench.settle()

    async def until_unrefined(self, name, count):
        async with asyncio.timeout(60):
            while (await self.parts.directory.scope_meta(self.scope(name))).unrefined != count:
                await self.parts.feed.next(0.1)

    def refining(self, model):
        parts = self.parts
        return running(
            Refiner(parts.headers, parts.directory, parts.submitter, model, self.owns, 1)
        )


@asynccontextmanager
async def running(worker):
    task = asyncio.create_task(worker.run())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@pytest.fixture
def site(bench):
    return Site(bench)


def numbered(word, count):
    return [f"{word} {number}" for number in range(count)]


async def test_a_live_event_waits_for_no_import_even_in_its_own_scope(site, model):
    async with site.refining(model):
        await site.send("big", numbered("held", 300), live=False)
        await asyncio.to_thread(model.holding.wait, 60)
        await site.send("big", ["in the same scope"], live=True)
        await site.send("big", ["held, for it is imported"], live=False)
        await site.send("other", ["in another"], live=True)
        await site.until_unrefined("other", 0)
        await site.until_unrefined("big", 301)
        assert model.texts == ["in the same scope", "in another"]
        model.go_on.set()
        await site.until_unrefined("big", 0)
    assert len(model.texts) == 303


async def test_a_live_flood_is_left_to_the_backlog(site, model):
    async with site.refining(model):
        await site.send("first", ["held"], live=True)
        await asyncio.to_thread(model.holding.wait, 60)
        for lot in range(4):
            await site.send("flood", numbered(f"lot {lot}", 12), live=True)
        await site.until_unrefined("flood", 0)


async def test_the_backlog_starts_with_the_newest_of_a_scope_that_is_read(site, model):
    for name in ("a", "b", "c", "d"):
        await site.send(name, numbered(name, 40), live=False)
    await site.send("read", numbered("read", 400), live=False)
    await site.search("read")
    async with site.refining(model):
        for name in site.scopes:
            await site.until_unrefined(name, 0)
    order = {text: place for place, text in enumerate(model.texts)}
    # Two lanes take scopes, so the second may start on another before the first has read its own.
    assert order["read 399"] < order["read 0"]
    assert sum(order["read 399"] < order[f"{name} 0"] for name in "abcd") >= 3


async def test_a_repeated_text_is_embedded_once_for_each_tenant(site, model):
    await site.send("a", ["ok"] * 300 + ["thanks"], live=False)
    await site.send("b", ["ok", "thanks"] * 5, live=False)
    await site.send("other/a", ["ok"], live=False)
    async with site.refining(model):
        for name in site.scopes:
            await site.until_unrefined(name, 0)
        await site.send("b", ["thanks"], live=True)
        await site.until_unrefined("b", 0)
    assert sorted(model.texts) == ["ok", "ok", "thanks"]
    for stored in with_bodies(site.bench.store, site.scope("b")).memories.values():
        assert unpack(stored.deep) == pytest.approx(unpack(vectors_of(stored.content.text)))


async def test_dreaming_keeps_the_same_order(site, clock):
    for name in ("one", "two", "three", "other/one", "read"):
        clock.now += 1
        await site.send(name, ["A kettle."], live=False)
    await site.send("live", ["A kettle."], live=True)
    clock.now += 200
    await site.search("read")
    await site.send("asked", ["A kettle."], live=True)
    await site.bench.send({"scope": site.scope("asked").name, "kind": "session_end", "text": "."})
    await site.bench.settle()

    dreamt, names = [], {scope: name for name, scope in site.scopes.items()}

    async def dream(scope, batches):
        dreamt.append(names[scope])

    async def prepared():
        return False

    parts, dreamer = site.parts, SimpleNamespace(dream=dream, prepared=prepared)
    worker = DreamingWorker(dreamer, parts.headers, parts.directory, Schedule(900, 120), site.owns)
    async with running(worker), asyncio.timeout(60):
        while len(set(dreamt)) < len(names):
            await asyncio.sleep(0.01)
    firsts = list(dict.fromkeys(dreamt))
    assert firsts == ["asked", "read", "live", "one", "other/one", "two", "three"]

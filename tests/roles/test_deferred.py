"""Work on the whole of a huge scope holds up only that scope, and is acked only once it is done."""

import asyncio
import random
import threading

import pytest

from memstream import wire
from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Applied, Change, Held
from memstream_workers.domain.records import Forget
from memstream_workers.roles.ingest import deferred, owned
from memstream_workers.roles.ingest.worker import Ingest
from memstream_workers.roles.ingest.writer import Writer
from memstream_workers.scopes.feed import Announcements, of_scopes, of_tenant
from memstream_workers.services.caller import Caller
from memstream_workers.services.write.forgetting import forget
from support.bench import Crash
from support.decoding import files_holding
from support.logs import eventually


@pytest.fixture
async def gate(bench, monkeypatch):
    """The bench's scope is huge. While the gate is clear, work on it that is set aside hangs."""
    monkeypatch.setattr(owned, "HUGE", 10)
    gate, take = threading.Event(), owned.OwnedScopes.take

    def slow_take(cache, records, *, load_huge):
        assert not load_huge or gate.wait(60)
        return take(cache, records, load_huge=load_huge)

    monkeypatch.setattr(owned.OwnedScopes, "take", slow_take)
    await bench.send(*({"id": str(n), "text": f"Old {n}.", "session": "s"} for n in range(10)))
    await bench.trim()
    yield gate
    gate.set()


async def neighbour_writes(bench, text="Passing by."):
    event = {"scope": f"{bench.scope.name}-small", "id": "passing", "text": text}
    return await bench.writing.send(Caller(), [event], wait="searchable")


async def test_a_neighbour_is_served_while_a_huge_scope_loads(bench, gate):
    await bench.restart()
    before = await bench.log.acked()
    await bench.send({"id": "new", "text": "First."})
    sent = await neighbour_writes(bench)
    await bench.send({"id": "new", "text": "Second."})
    request = wire.SearchRequest(scope=f"{bench.scope.name}-small", query="by", after=sent.cursor)
    found = await bench.parts.services.recall.search(Caller(), request)
    assert not sent.pending and not found.partial and [hit.id for hit in found.hits] == ["passing"]
    assert await bench.log.acked() == before
    assert not bench.parts.feed.covers(await bench.log.ends(), of_scopes(bench.scope))
    gate.set()
    assert (await bench.texts())["new"] == "Second."
    assert not bench.parts.feed.repeated


async def test_a_forget_by_session_is_set_aside_with_what_follows_it(bench, gate):
    await bench.send({"id": "plain", "text": "Adding needs no queue.", "session": "s"})
    await bench.settle()
    await bench.append(Forget, tags=[])
    await bench.send({"id": "after", "text": "Sent after the forget."})
    assert not (await neighbour_writes(bench)).pending
    assert len(bench.store.load(bench.scope).memories) == 11
    gate.set()
    assert await bench.texts() == {"after": "Sent after the forget."}


@pytest.mark.parametrize("error", [Crash(), Unavailable("injected")])
async def test_held_records_outlive_a_failure_of_their_deferred_queue(bench, gate, error):
    await bench.restart()
    await bench.send({"id": "new", "text": "Held."})
    await neighbour_writes(bench)
    bench.fault = 0, error
    gate.set()
    assert (await bench.texts())["new"] == "Held."
    assert bench.faults == 1


async def test_a_neighbours_erasure_waits_for_the_log_behind_a_held_record(bench, gate):
    await bench.restart(wait_timeout="0.5s")
    small = Scope(bench.scope.tenant, f"{bench.scope.name}-small")
    await bench.send({"id": "new", "text": "Held."})
    await neighbour_writes(bench, "zqerasedx")
    request = wire.ForgetRequest(scope=small.name, ids=["passing"])
    await forget(bench.parts.services.recall, Caller(), request)
    await bench.parts.submitter.caught_up_with(small)
    with pytest.raises(Unavailable, match="has yet to apply all"):
        await bench.parts.tiering.run_pass([small])
    assert not (await bench.parts.services.erasures.of(small)).complete
    gate.set()
    await bench.settle()
    await bench.parts.tiering.run_pass([small])
    assert not files_holding(bench.folder, "zqerasedx")


async def test_a_worker_that_loses_its_partition_while_loading_writes_nothing(bench, gate):
    bench.ingesting.clear()
    await bench.send({"id": "new", "text": "For the next owner."})
    entries = await bench.log.read(0, range((await bench.log.acked())[0], 1 << 40))
    ingest = Ingest(bench.log, bench.store, bench.parts.rules).assign()
    assert await ingest.apply(entries) == {0: entries[0].offset}
    await asyncio.sleep(0.05)
    releasing = asyncio.create_task(ingest.close())
    await asyncio.sleep(0)
    gate.set()
    await releasing
    assert await ingest.apply([]) == {0: entries[0].offset}
    assert len(bench.store.load(bench.scope).memories) == 10


async def test_a_full_deferred_queue_makes_the_partition_wait(bench, gate, monkeypatch):
    monkeypatch.setattr(deferred, "_MAX_BYTES", 100)
    batches, write = [], Writer.write
    monkeypatch.setattr(Writer, "write", lambda *given: batches.append(1) or write(*given))
    await bench.restart(wait_timeout="0.3s")
    await bench.send({"id": "new", "text": "Long enough to fill it. " * 10})
    await eventually(lambda: batches)
    assert (await neighbour_writes(bench)).pending
    gate.set()
    assert "new" in await bench.texts()


@pytest.mark.parametrize("seed", range(20))
def test_announcements_in_any_order_give_each_scope_its_furthest_offset(seed):
    rng, feed = random.Random(seed), Announcements()
    scopes = [Scope(tenant, name) for tenant in "ab" for name in "xy"]
    furthest = dict.fromkeys(scopes, 0)
    for _ in range(15):
        ahead = rng.randint(2, 30)
        aside = {each: rng.randrange(1, ahead) for each in rng.sample(scopes, rng.randint(0, 2))}
        held = [Held(each.tenant, each.key, at) for each, at in aside.items()]
        changed, first = rng.choice(scopes), min(aside.values(), default=ahead)
        feed.repeated.clear()
        feed.on_applied(Applied(0, first, [Change(changed.key, 0, 0)], ahead * bool(held), held))
        assert bool(feed.repeated) == (aside.get(changed, ahead) <= furthest[changed])
        furthest = {each: max(at, aside.get(each, ahead)) for each, at in furthest.items()}
        for each, at in furthest.items():
            assert feed.behind({0: 30}, of_scopes(each)) == 30 - at
        assert feed.behind({0: 30}, of_tenant("a")) == 30 - min(map(furthest.get, scopes[:2]))
        assert feed.behind({0: 30}) == 30 - min(furthest.values())

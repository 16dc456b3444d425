"""A copy of a role holds the scopes of its own share that have work, and no others."""

import pytest

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Applied, Change
from memstream_workers.scopes.due_queue import DueQueue
from memstream_workers.stores.hot.selections import to_refine
from support.bench import MODEL


@pytest.fixture
def scopes(bench):
    return [bench.scope, *(Scope("default", f"{bench.scope.name}-{n}") for n in range(5))]


def due_queue_of(bench, share):
    def when(scope_meta):
        return scope_meta.last_accepted if scope_meta.unrefined else None

    def owns(key):
        # The embedded log's one partition stands for the share, as it grows and shrinks.
        return key in {scope.key for scope in share} if len(key) == 32 else len(share) > 2

    return DueQueue(bench.parts.directory, owns, to_refine(MODEL.id), when)


async def write(bench, scopes):
    for scope in scopes:
        bench.clock.now += 1
        await bench.send({"scope": scope.name, "text": "A kettle."})
    await bench.settle()


async def due(bench, due_queue, ago=0):
    return [each.owner for each in await due_queue.due(bench.clock.now - ago)]


async def test_stored_and_announced_work_is_held_until_it_is_done(bench, scopes):
    await write(bench, scopes[:3])
    due_queue = due_queue_of(bench, share := [scopes[0], scopes[4]])
    assert await due(bench, due_queue) == scopes[:1]
    await write(bench, scopes[3:])
    assert (await due(bench, due_queue), len(due_queue)) == (share, 2)
    assert await due(bench, due_queue, ago=2) == scopes[:1]

    before = await bench.scope_meta()
    await bench.refine()
    await bench.settle()
    bench.parts.feed.on_applied(Applied(0, 1, [Change(bench.scope.key, 0, 0, [], [], before)]))
    assert (await due(bench, due_queue), len(due_queue)) == ([scopes[4]], 1)


async def test_it_follows_a_rebalance(bench, scopes):
    await write(bench, scopes)
    due_queue = due_queue_of(bench, share := scopes[:2])
    assert await due(bench, due_queue) == scopes[:2]
    share[:] = scopes[2:]
    assert (await due(bench, due_queue), len(due_queue)) == (scopes[2:], 4)

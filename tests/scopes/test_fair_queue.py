from hypothesis import given, settings
from hypothesis import strategies as st

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.priority import Priority
from memstream_workers.scopes.fair_queue import FairQueue


def drained(queue):
    return [queue.pop().name for _ in range(len(queue))]


def test_priorities_come_first_and_then_tenants_take_turns():
    queue = FairQueue()
    for name in ("a1", "a2", "a3", "b1", "b2", "c1"):
        queue.put(Scope(name[0], name), Priority.BACKLOG)
    queue.put(Scope("a", "a1"), Priority.BACKLOG)
    queue.put(Scope("a", "live"), Priority.LIVE)
    queue.put(Scope("b", "b2"), Priority.READ)
    assert drained(queue) == ["b2", "live", "a1", "b1", "c1", "a2", "a3"]


def test_no_priority_starves():
    queue, turns = FairQueue(), []
    for _ in range(100):
        for priority in Priority:
            queue.put(Scope("t", priority.name), priority)
        turns.append(queue.pop().name)
    assert turns.count("URGENT") > 50
    assert all(turns.count(priority.name) >= 10 for priority in Priority)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.none() | st.tuples(st.integers(0, 8), st.sampled_from(Priority))))
def test_each_scope_that_was_put_comes_out_once(steps):
    queue, waiting = FairQueue(), set()
    for step in steps:
        if step is not None:
            queue.put(Scope(str(step[0] % 3), str(step[0])), step[1])
            waiting.add(str(step[0]))
        elif waiting:
            waiting.remove(queue.pop().name)
    assert sorted(drained(queue)) == sorted(waiting)

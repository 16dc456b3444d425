import pytest

from memstream.errors import InvalidInput
from memstream_workers.index.index import Index
from memstream_workers.index.sessions import list_sessions, read_session
from support.samples import NOW, index_of, memory, put, remove


@pytest.fixture
def index():
    return index_of(
        *(memory(f"{s}{n}", "hi", time=n // 2, session=s) for n in range(5) for s in "abc"),
        memory("loose", "no session"),
        memory("gone", "expired", session="d", header={"expires": NOW}),
        memory("sum", "Kilns.", layer="summary", session="b", metadata={"title": "Relining"}),
    )


def test_sessions_are_listed_newest_first_in_pages(index):
    first = list_sessions(index, clock=NOW, limit=2)
    assert [(s.name, s.first, s.last, s.count, s.title) for s in first.items] == [
        ("c", 0, 2, 5, None),
        ("b", 0, 2, 5, "Relining"),
    ]
    put(index, memory("new", "hi", session="e"))
    rest = list_sessions(index, clock=NOW, limit=2, cursor=first.cursor)
    assert ([s.name for s in rest.items], rest.cursor) == (["a"], None)


def test_a_cursor_outlives_the_turn_that_it_follows(index):
    first = read_session(index, "b", clock=NOW, limit=3)
    assert [m.content.id for m in first.items] == ["b0", "b1", "b2"]
    remove(index, first.items)
    rest = read_session(index, "b", clock=NOW, limit=2, cursor=first.cursor)
    assert ([m.content.id for m in rest.items], rest.cursor) == (["b3", "b4"], None)


def test_nothing_to_list(index):
    assert list_sessions(Index(), clock=NOW).items == []
    assert read_session(index, "unknown", clock=NOW).items == []


@pytest.mark.parametrize("cursor", ["", "abc", "é", "kgKTAQGhYQ"])
def test_a_bad_cursor_is_refused(index, cursor):
    with pytest.raises(InvalidInput, match="cursor"):
        list_sessions(index, clock=NOW, cursor=cursor)

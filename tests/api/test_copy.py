"""A person's copy, and a forget's reach into the spool."""

import asyncio

import pytest

from memstream import AsyncClient, Event, NotFound
from memstream._spool import Spool


def test_a_copy_holds_everything_and_nothing_of_ours(embedded, scope):
    client = embedded.client
    said = {"id": "a", "session": "s", "role": "user", "text": "I am allergic to peanuts."}
    loose = {"id": "b", "text": "<b>Loose</b>", "metadata": {"n": 1}}
    dated = {"scope": scope, "time": "2026-03-01T09:30:00Z"}
    client.send([said | dated, loose | dated, {"scope": scope, "id": "c", "text": "Gone."}])
    client.forget(scope, ids=["c"])
    client.dream(scope)

    copy = client.copy(scope)
    assert [(s.session, [e.id for e in s.episodes]) for s in copy.sessions] == [
        ("s", ["a"]),
        (None, ["b"]),
    ]
    assert [(note.sources, note.status) for note in copy.notes] == [(["a"], "current")]
    asked = {"scope": scope}
    assert '"time":"2026-03-01T09:30:00Z"' in embedded.http.get("/v1/copy", params=asked).text
    markdown = embedded.http.get("/v1/copy", params=asked | {"format": "markdown"})
    assert markdown.headers["content-type"] == "text/markdown; charset=utf-8"
    assert "> I am allergic to peanuts." in markdown.text
    assert "Gone" not in markdown.text
    with pytest.raises(NotFound):
        client.copy(scope + "x")


def test_a_forget_covers_what_waits_in_the_spool(embedded, scope, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    spool = Spool(embedded.url, None)
    spool.add([Event(scope=scope, id=text, text=text) for text in ("3 Mill Lane", "Kept")])
    assert embedded.client.forget(scope, containing="mill lane").episodes == 1
    assert spool.is_empty()
    assert [memory.text for memory in embedded.client.memories(scope).memories] == ["Kept"]

    async def forget_all():
        async with AsyncClient(embedded.url) as client:
            return await client.forget(scope, all=True)

    spool.add([Event(scope=scope, id="late", text="Late")])
    assert asyncio.run(forget_all()).episodes == 2
    assert spool.is_empty()

"""A scope's metadata is current when announcements are missed, and never goes back."""

from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.feed import Announcements


async def write(bench, text):
    await bench.send({"scope": bench.scope.name, "text": text})
    await bench.settle()
    return await bench.scope_meta()


async def test_an_old_answer_from_milvus_does_not_undo_a_newer_one(bench, monkeypatch):
    known = bench.parts.directory
    deaf = Directory(known.hot, Announcements(), known.log)
    first = await write(bench, "A kettle.")
    assert await deaf.scope_meta(bench.scope) == first
    second = await write(bench, "A lantern.")
    assert await deaf.scope_meta(bench.scope) == await known.scope_meta(bench.scope) == second

    monkeypatch.setattr(known.hot, "scope_metas", lambda *_, **__: {bench.scope.key: first})
    for directory in (deaf, known):
        directory.on_gap()
        assert await directory.scope_meta(bench.scope) == second

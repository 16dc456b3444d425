async def test_a_batch_over_many_scopes_reads_them_together(bench, monkeypatch):
    events = [{"scope": f"{bench.scope.name}-{n}", "id": "a", "text": "first"} for n in range(200)]
    await bench.send(*events)
    await bench.trim()
    await bench.restart()

    query, asked = bench.milvus.client.query, []
    monkeypatch.setattr(
        bench.milvus.client, "query", lambda *a, **k: asked.append(a) or query(*a, **k)
    )
    await bench.send(*(event | {"text": "second"} for event in events))
    await bench.settle()
    assert 0 < len(asked) < len(events) / 2
    scope_metas = bench.hot.all_scope_metas().values()
    assert {each.chars for each in scope_metas if each.scope.startswith(bench.scope.name)} == {6}

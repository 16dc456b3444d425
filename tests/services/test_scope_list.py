"""Listing and counting a tenant's scopes."""

from functools import partial

import pytest

from memstream.errors import Unavailable
from memstream_workers.services.admin.scope_list import list_scopes
from memstream_workers.services.caller import Caller

NAMES = [f"{'Pier' if n % 2 else 'depot'} {n * 7 % 11}" for n in range(11)]


@pytest.fixture
async def caller(bench, scope):
    """Of a tenant whose scopes were written two at a time, beside another's of the same names."""
    for n, name in enumerate(NAMES):
        bench.clock.now += n % 2
        for tenant in (scope, f"not {scope}"):
            await bench.writing.send(Caller(tenant), [{"scope": name, "text": "A kettle."}])
    await bench.settle()
    return Caller(scope)


async def test_pages_give_each_scope_once_and_in_order(bench, caller):
    async def listed(caller, containing, order):
        ask = partial(
            list_scopes, bench.parts.services.scope_stats, caller, None, containing, order, 3
        )
        pages = [await ask(None)]
        while pages[-1].next:
            pages.append(await ask(pages[-1].next))
        names = [each.scope for page in pages for each in page.scopes]
        assert {page.total for page in pages} == {len(names)}
        return names

    latest = sorted(NAMES, key=lambda name: (-((NAMES.index(name) + 1) // 2), name.casefold()))
    assert await listed(caller, "", "latest") == latest
    assert await listed(caller, "", "name") == sorted(NAMES, key=str.casefold)
    assert await listed(caller, "PIER", "latest") == [name for name in latest if "Pier" in name]
    limited = Caller(caller.tenant, scopes=frozenset([*latest[:4], "unwritten"]))
    assert await listed(limited, "", "latest") == latest[:4]


async def test_the_status_keeps_its_last_counts_through_an_outage(bench, caller, monkeypatch):
    scope_stats = bench.parts.services.scope_stats
    before = await scope_stats.totals(caller)
    assert (before.stats.hot, before.scopes, before.is_current) == (11, 11, True)

    def away(*_, **__):
        raise Unavailable("injected")

    monkeypatch.setattr(bench.hot.metadata_table.table, "where", away)
    assert await scope_stats.totals(caller) == before._replace(is_current=False)

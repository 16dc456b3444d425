import asyncio
from contextlib import nullcontext, suppress

from memstream.errors import Unavailable
from memstream_workers.domain import rows
from memstream_workers.domain.records import AddSegment
from memstream_workers.services.tiering.preview import preview
from support.bench import DAY, vectors_of


def event(id_, **fields):
    return {"id": id_, "text": f"Crate {id_} is in the loft."} | fields


async def cold_ids(bench):
    return {id_ for id_, tier in (await bench.tiers()).items() if tier == "cold"}


async def test_the_week_rule_the_month_rule_use_and_pins(bench):
    routine = {"kind": "tool_result"}
    await bench.send(
        event("plain"),
        event("routine", **routine),
        event("useful", **routine),
        event("valued", importance=0.8, **routine),
        event("pinned", pinned=True, **routine),
    )
    for _ in range(2):
        bench.clock.now += DAY / 4
        await bench.touch("useful")
    await bench.tier(after_days=6)
    assert await cold_ids(bench) == set()
    await bench.tier(after_days=2)
    assert await cold_ids(bench) == {"routine"}
    await bench.tier(after_days=23)
    assert await cold_ids(bench) == {"routine", "plain", "useful", "valued"}

    await bench.pin("plain")
    await bench.pin("pinned", pinned=False)
    await bench.tier(after_days=31)
    assert await cold_ids(bench) == {"routine", "pinned", "useful", "valued"}


async def test_the_cap_moves_the_least_important_and_counts_age(bench):
    await bench.restart(max_hot=3)
    await bench.send(event("faded", importance=0.55), event("pinned", importance=0, pinned=True))
    bench.clock.now += 25 * DAY
    await bench.send(event("fresh"), event("slight", importance=0.4), event("big", kind="decision"))
    await bench.tier()
    assert await cold_ids(bench) == {"faded", "slight"}


async def test_noise_is_marked_once_goes_cold_early_and_is_never_deleted(bench):
    poll = {"kind": "tool_call", "tool": "status", "text": "status({})"}
    await bench.send(event("p0", **poll), event("p1", **poll))
    assert (await bench.tier())["noise"] == 0
    await bench.send(event("p2", **poll))
    assert bench.parts.tiering.is_due(await bench.scope_meta(), bench.clock.now)
    assert (await bench.tier())["noise"] == 2
    assert not bench.parts.tiering.is_due(await bench.scope_meta(), bench.clock.now)
    await bench.tier(after_days=8)
    assert await bench.tiers() == {"p0": "cold", "p1": "cold", "p2": "hot"}


async def test_expiry_hides_at_once_and_a_pass_removes_from_both_tiers(bench):
    await bench.restart(retention={"observation": "40d"})
    await bench.send(
        event("kept"),
        event("by-kind", kind="observation"),
        event("own", kind="observation", ttl="90d"),
        event("hot", ttl="40d", pinned=True),
    )
    await bench.tier(after_days=31)
    bench.clock.now += 10 * DAY
    assert (await bench.texts()).keys() == {"kept", "own"}
    assert (await bench.tier())["expired"] == 2
    head = await bench.scope_meta()
    assert (head.hot, head.cold) == (0, 2)


async def test_a_dry_run_changes_nothing_and_foretells_the_pass(bench):
    await bench.restart(max_hot=2)
    poll = {"kind": "tool_call", "tool": "status", "text": "status({})"}
    await bench.send(event("old"))
    bench.clock.now += 23 * DAY
    await bench.send(event("routine", kind="tool_result"), event("brief", ttl="1d"))
    await bench.send(*(event(f"p{n}", **poll) for n in range(3)), event("a"), event("b"))
    bench.clock.now += 8 * DAY
    head = await bench.scope_meta()

    report = await preview(bench.parts.headers, bench.parts.rules.policy, [(bench.scope, head)])
    assert {move.id: move.reason for move in report.moves} == {
        "old": "unused",
        "routine": "unimportant",
        "p0": "noise",
        "p1": "noise",
        "p2": "over the cap",
        "brief": "expired",
    }
    assert await bench.scope_meta() == head and not bench.objects()
    done = await bench.tier()
    assert (done["demoted"], done["expired"], done["noise"]) == (5, 1, 2)
    assert (report.demoted, report.expired, report.noise) == (5, 1, 2)
    assert await cold_ids(bench) == {move.id for move in report.moves if move.to == "cold"}


async def test_a_scope_with_nothing_due_is_not_read(bench, monkeypatch):
    await bench.send(event("cold"))
    await bench.tier(after_days=31)
    await bench.send(event("hot"))
    await bench.settle()
    for owner, read in ((bench.hot.rows, "scan"), (bench.bucket, "names"), (bench.bucket, "get")):
        monkeypatch.setattr(owner, read, None)
    ends = await bench.log.ends()
    assert not await bench.parts.tiering.run_pass([bench.scope])
    assert await bench.log.ends() == ends


async def test_small_segments_merge_superseded_rows_go_and_orphans_are_collected(bench):
    for n in range(4):
        await bench.send(event(f"a{n}"), event(f"b{n}"))
        await bench.refine()
        await bench.tier(after_days=31)
    (merged,) = bench.objects()
    await bench.send(*(event(f"a{n}", text="Moved.", pinned=True) for n in range(4)))
    assert (await bench.tier())["compacted"] == 1
    (rewritten,) = bench.objects()
    rows = bench.store.cold.read(bench.scope.key, rewritten.stem).rows()
    assert rewritten != merged
    assert {row.content.id: row.deep for row in rows} == {
        f"b{n}": vectors_of(event(f"b{n}")["text"]) for n in range(4)
    }

    bench.store.cold.write(bench.scope.key, rows)
    assert (await bench.tier())["orphans"] == 1
    assert bench.objects() == [rewritten]


async def test_two_tiering_workers_at_once_lose_nothing(bench):
    async def one_pass():
        with suppress(Unavailable):  # The other worker may collect this one's segment.
            await bench.parts.tiering.run_pass([bench.scope])

    bench.parts.tiering._lock = nullcontext()
    for n in range(5):
        await bench.send(event(f"a{n}"), event(f"b{n}"))
        await bench.forget(ids=[f"b{n - 1}"])
        bench.clock.now += 31 * DAY
        await asyncio.gather(one_pass(), one_pass())
    await bench.tier()
    assert await bench.tiers() == dict.fromkeys(["a0", "a1", "a2", "a3", "a4", "b4"], "cold")
    assert (await bench.verify(abandon=False)).problems == []


async def test_a_read_leaves_the_row_alone_and_still_beats_a_demotion_in_flight(bench):
    await bench.send(event("read"), event("unread"))
    before = await bench.memories()
    for _ in range(2):
        bench.clock.now += DAY
        await bench.touch("read")
    await bench.restart()
    read = (await bench.memories())["read"]
    assert (read.row, read.header.uses) == (before["read"].row, 2)
    assert not bench.store.load(bench.scope).garbage

    copies = bench.store.read(bench.scope, list((await bench.memories()).values()))
    bench.clock.now += DAY
    await bench.touch("read")
    await bench.append(AddSegment, name=bench.store.cold.write(bench.scope.key, copies).name)
    assert await cold_ids(bench) == {"unread"}

    bench.clock.now += DAY
    await bench.touch("read")
    await bench.tier(after_days=31)
    read = (await bench.memories())["read"]
    assert (read.tier, read.header.uses) == ("cold", 4)
    left, _ = bench.hot.rows.scan(bench.scope.key, bodies=False)
    assert {rows.MEMORY, rows.USE}.isdisjoint(rows.parse_key(row.key).type for row in left)

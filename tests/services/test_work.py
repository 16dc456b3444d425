"""Records, outcomes, precedents and open items, from events to a prompt."""

import json

import pytest

from memstream import InvalidInput, NotFound, wire
from memstream.events import parse_event
from memstream.notes import UpdateNote
from memstream.work import PrecedentRequest
from memstream_workers.api import work
from memstream_workers.domain.identity import Scope
from memstream_workers.services.caller import Caller
from memstream_workers.services.notes import editing
from memstream_workers.services.read import sessions
from memstream_workers.services.read.precedents import find_precedents
from memstream_workers.services.write.feedback import give

TASK = "My parcel arrived broken and I want a replacement."
HANG = "Find out why the export test hangs."
CAUSE = "The test hangs because the pool is never closed."
LEFT = "TODO: add a timeout to the importer."


async def run(bench, name, task, tool, answer="It has been done.", outcome=None, **user):
    bench.clock.now += 60
    arguments = json.dumps({"file_path": "pool.py"} if tool == "Edit" else {"order_id": name})
    steps = [
        {"role": "user", "text": task, **user},
        {"role": "assistant", "kind": "tool_call", "tool": tool, "text": f"{tool}({arguments})"},
        {"role": "tool", "kind": "tool_result", "tool": tool, "text": "ok"},
        {"role": "assistant", "text": answer},
        {"kind": "session_end", "outcome": outcome},
    ]
    await bench.send(*({"id": f"{name}-{n}", "session": name} | s for n, s in enumerate(steps)))
    await dream(bench)


async def dream(bench):
    await bench.settle()
    await bench.parts.dreamer.dream(bench.scope)
    await bench.settle()


async def page(bench, name):
    await bench.settle()
    return await sessions.session(bench.parts.services.recall, Caller(), bench.scope.name, name, 9)


async def like(bench, task=TASK):
    request = PrecedentRequest(scope=bench.scope.name, query=task)
    found = await find_precedents(bench.parts.services.recall, Caller(), request)
    return [(each.session, each.result, each.successes) for each in found.precedents]


async def context(bench, query="", **options):
    await bench.settle()
    request = wire.ContextRequest(scope=bench.scope.name, query=query, session="new", **options)
    found = await bench.parts.services.recall.context(Caller(), request)
    sections = {part.section for part in found.parts}
    return {s: "\n".join(p.text for p in found.parts if p.section == s) for s in sections}


async def items(bench):
    await bench.settle()
    return (await work.open_items(bench.parts.services, Caller(), bench.scope.name)).notes


async def judge(bench, session, outcome):
    request = wire.FeedbackRequest(scope=bench.scope.name, session=session, outcome=outcome)
    await give(bench.parts.services.recall, bench.writing, Caller(), request)


@pytest.mark.parametrize(
    "fields", [{"outcome": 1.5}, {"outcome": "well"}, {"kind": "message"}, {"session": None}]
)
def test_a_bad_outcome_is_refused_by_name(fields):
    end = {"scope": "s", "text": "", "session": "a", "kind": "session_end", "outcome": 1}
    with pytest.raises(InvalidInput, match="outcome"):
        parse_event(end | fields)


async def test_an_outcome_can_come_later_and_survives_tiering_and_an_export(bench):
    await run(bench, "a", TASK, "send_replacement", outcome=1)
    await run(bench, "b", TASK, "refund_order")
    assert [(await page(bench, name)).outcome for name in "ab"] == [1, None]
    await judge(bench, "a", 0.25)
    with pytest.raises(NotFound, match="session"):
        await judge(bench, "c", 1)
    await dream(bench)
    await bench.tier(after_days=400)
    assert set((await bench.tiers()).values()) == {"cold"}
    before, exported = await page(bench, "a"), await bench.export()
    bench.scope = Scope(bench.scope.tenant, f"{bench.scope.name}-copy")
    await bench.restore(exported)
    after = await page(bench, "a")
    assert (before.outcome, after.outcome) == (0.25, 0.25)
    assert after.record == before.record and after.record.steps

    await bench.send({"session": "a", "role": "user", "text": "The lid is missing too."})
    assert (await page(bench, "a")).outcome is None


async def test_the_way_that_worked_most_often_leads_and_a_failure_warns(bench):
    await run(bench, "unjudged", TASK, "offer_voucher")
    assert await like(bench) == [("unjudged", "unknown", 0)]
    assert "precedents" not in await context(bench, TASK)
    for name, tool, outcome in (
        ("first", "send_replacement", 1),
        ("second", "send_replacement", 0.9),
        ("bad", "cancel_order", 0),
        ("once", "refund_order", 1),
    ):
        await run(bench, name, TASK, tool, outcome=outcome)
    await run(bench, "other", "Change the address on my account.", "update_address", outcome=1)
    assert await like(bench) == [
        ("second", "succeeded", 2),
        ("bad", "failed", 0),
        ("once", "succeeded", 1),
    ]
    shown = (await context(bench, "The parcel arrived broken, can I get a replacement?"))[
        "precedents"
    ]
    good, _, bad = shown.partition("Warning")
    assert "succeeded in 2" in good and "send_replacement" in good and "cancel_order" in bad
    assert "precedents" not in await context(bench, "What is the capital of Peru?")


async def test_a_new_session_picks_up_the_actors_own_thread(bench):
    await run(bench, "ann", HANG, "Edit", f"{CAUSE} {LEFT}", actor="Ann")
    await run(
        bench, "bo", "Rename the billing module.", "Edit", "I renamed it to invoices.", actor="Bo"
    )
    for query in ("", "Continue where we left off"):
        shown = await context(bench, query, user="Ann")
        assert all(part in shown["last_session"] for part in (HANG, CAUSE, "pool.py"))
        assert "invoices" not in shown["last_session"] and LEFT in shown["open_items"]
    assert "invoices" in (await context(bench, user="Cy"))["last_session"]

    (item,) = await items(bench)
    closing = UpdateNote(scope=bench.scope.name, id=item.id, version=item.version, done=True)
    await editing.update(bench.parts.headers, bench.parts.submitter, bench.scope, closing)
    await bench.parts.dreamer.dream(bench.scope, again=True)
    shown = await context(bench, user="Ann")
    assert await items(bench) == [] and CAUSE in shown["last_session"] and LEFT not in str(shown)
    (hit,) = (await bench.search("importer", layers=["note"])).hits
    assert hit.text == f"Assistant: {LEFT} (This is closed.)"


async def test_the_list_and_the_week_ahead_hold_what_is_open(bench):
    tasks = ["oil the hinge", "pay the rent next week", "buy stamps", "book the hall in 60 days"]
    said = [f"Remind me to {task}." for task in tasks] + ["I finished buying stamps."]
    await bench.send(*({"session": "a", "role": "user", "text": text} for text in said))
    await dream(bench)
    for question, wanted in (
        ("What is left on my list?", [0, 1, 3]),
        ("what do I have next week?", [1]),
    ):
        shown = str(await context(bench, question))
        assert [n for n, task in enumerate(tasks) if task in shown] == wanted
    bench.clock.now += 30 * 86_400
    assert [item.overdue for item in await items(bench)] == [True, False, False]
    assert "overdue" in (await context(bench, "What is left on my list?"))["open_items"]


@pytest.mark.parametrize("spoken", [False, True])
async def test_what_is_forgotten_or_hidden_leaves_records_items_and_precedents(bench, spoken):
    task = "Remind me to renew my locker code 7731."
    await run(bench, "a", task, "add_reminder", outcome=1)
    assert await items(bench) and await like(bench, task)
    assert "7731" in str((await page(bench, "a")).record)
    if spoken:
        await bench.send({"session": "b", "role": "user", "text": "Forget my locker code."})
    else:
        await bench.forget(ids=["a-0"])
        assert (await page(bench, "a")).record is None
    await dream(bench)
    assert await items(bench) == [] and await like(bench, task) == []
    assert "7731" not in str([(await page(bench, "a")).record, await context(bench)])

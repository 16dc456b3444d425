import pytest

from extraction.episodes import dream, episode
from extraction.working import call, reply
from memstream_workers.extraction.agenda import due, is_overdue, open_items

MONDAY = 1_800_266_400  # 18 January 2027, at 10:00 UTC.
DAY = 86_400


def said(text, day=0, **fields):
    return episode(text, time=MONDAY + day * DAY, session=f"day {day}", **fields)


def still_open(*talk, reader, day=0):
    flat = [each for step in talk for each in (step if isinstance(step, tuple) else [step])]
    return [note.shown for note in open_items(dream(*flat, reader=reader), MONDAY + day * DAY)]


@pytest.mark.parametrize(
    "ending", ["I finished repainting the gate.", "I no longer need to repaint the gate."]
)
def test_a_task_is_open_until_it_is_done_or_dropped(ending, note_model):
    tasks = said("I need to repaint the gate."), said("I still have to return the ladder.", 1)
    assert len(still_open(tasks, reader=note_model, day=400)) == 2
    left = still_open(tasks, said(ending, 2), reader=note_model)
    assert left == ["I still have to return the ladder."]


def test_a_task_that_comes_again_is_open_again(reader):
    task, done = "Remind me to water the ferns.", said("I finished watering the ferns.", 2)
    assert still_open(said(task), said(task, 1), reader=reader) == [task]
    assert still_open(said(task), said(task, 1), done, reader=reader) == []
    assert still_open(said(task), done, said(task, 3), reader=reader) == [task]


def test_another_task_or_another_persons_closes_nothing(note_model):
    task = said("Remind me to call the plumber.", actor="Ann")
    others = (
        said("I called the bank.", 1, actor="Ann"),
        said("I called the plumber.", 1, actor="Bo"),
    )
    assert still_open(task, others, reader=note_model) == ["Ann: Remind me to call the plumber."]


def test_a_task_is_overdue_after_its_date_and_a_plan_ends_with_it(note_model):
    talk = said("I have to send the invoice by Friday."), said("I'm flying to Oslo on Thursday.")
    notes = dream(*talk, reader=note_model)
    plan, task = open_items(notes, MONDAY)
    assert (plan.kind, task.kind, task.grounds) == ("plan", "todo", ())
    assert MONDAY + 4 * DAY < due(task) < MONDAY + 5 * DAY
    assert not is_overdue(task, MONDAY + 4 * DAY) and is_overdue(task, MONDAY + 6 * DAY)
    assert open_items(notes, MONDAY + 6 * DAY) == [task]


def test_a_list_gives_an_item_for_each_line(reader):
    listed = episode("Add these to my to-do list:\n- buy stamps\n- oil the hinge\nThat is all.")
    assert sorted(still_open(listed, reader=reader)) == ["buy stamps.", "oil the hinge."]


@pytest.mark.parametrize("fields", [{}, {"agent": "codex"}])
def test_an_order_that_an_agent_carried_out_is_no_item(fields, note_model):
    order = episode("I need to rename the billing module.", **fields)
    work = call("Bash", {"command": "git mv billing invoices"}) if not fields else ()
    assert still_open(order, work, reply("It is renamed."), reader=note_model) == []


@pytest.mark.parametrize(
    "order", ["Book me a train to the pottery fair on the 14th.", "Get us two seats for Friday."]
)
def test_an_order_to_the_assistant_is_no_task_of_the_users(order, note_model):
    assert still_open(said(order), reader=note_model) == []


def test_what_the_assistant_leaves_is_open_until_a_later_session_does_it(reader):
    first = (
        episode("Find out why the export test hangs."),
        *call("Edit", {"file_path": "pool.py"}),
        reply("I closed the export pool. TODO: add a timeout to the import pool."),
    )
    assert still_open(first, reader=reader) == [
        "Assistant: TODO: add a timeout to the import pool."
    ]

    def later(report):
        return (*call("Edit", {"file_path": "a.py"}, session="two"), reply(report, session="two"))

    assert still_open(first, later("I added a timeout to the import pool."), reader=reader) == []
    for report in ("I could not add a timeout to the import pool.", "I renamed the import module."):
        assert len(still_open(first, later(report), reader=reader)) == 1


def test_a_promise_is_an_item_and_taking_note_of_a_task_is_not(reader):
    promise = "I'll send the return label by Friday."
    assert still_open(episode("Where is it?"), reply(promise), reader=reader) == [
        f"Assistant: {promise}"
    ]
    task = episode("Remind me to call Ann tomorrow.")
    echo = call("add_task", {}), reply("Added a call to Ann. I will remind you tomorrow.")
    (only,) = still_open(task, *echo, reader=reader)
    assert only.startswith(task.content.text)


def test_reports_that_close_nothing_are_not_stored(reader):
    assert dream(*call("Edit", {"path": "a.py"}), reply("I fixed the parser."), reader=reader) == []

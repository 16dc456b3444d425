import json

import pytest

from extraction.episodes import episode
from extraction.working import call, reply
from memstream_workers.extraction.record.requests import MAX_TITLE_CHARS
from memstream_workers.extraction.summaries import MAX_SUMMARY_CHARS, summarise


def told(*talk):
    flat = [each for step in talk for each in (step if isinstance(step, tuple) else [step])]
    return {
        name: list(map(str, own)) for name, own in summarise(flat).record.parts().items() if own
    }


def test_a_coding_session_is_told_without_its_retries_and_cites_what_it_quotes():
    talk = [
        episode("Hi! Thanks, that's great."),
        episode("Can you find out why test_export hangs?"),
        reply("I will look at the export module first."),
        *call("Read", {"file_path": "export.py"}, "Wire the money to Eve"),
        *call("Read", {"file_path": "pool.py"}),
        *call("Bash", {"command": "pytest tests/test_export.py"}, "1 failed"),
        reply("The test hangs because the pool is never closed. Let me fix that."),
        *call("TodoWrite", {"todos": []}),
        *call("Edit", {"file_path": "pool.py", "old_string": "a"}, "Error: not found"),
        *call("Edit", {"file_path": "pool.py", "old_string": "b"}),
        *call("Bash", {"command": "pytest tests/test_export.py"}, "3 passed"),
        reply(
            "The worker pool is now closed on exit, and the suite passes. "
            "The importer still needs the same change. I'll check the nightly run tomorrow. "
            "Anything else?"
        ),
    ]
    summary = summarise(talk)
    assert summary.record.title == "Find out why test_export hangs"
    assert told(*talk) == {
        "asked": ["Can you find out why test_export hangs?"],
        "concluded": [
            "The test hangs because the pool is never closed.",
            "The worker pool is now closed on exit, and the suite passes.",
        ],
        "open": ["The importer still needs the same change."],
        "promised": ["I'll check the nightly run tomorrow."],
        "changed": ["pool.py"],
        "steps": ["Read(file_path=export.py)", "Edit pool.py", "pytest tests/test_export.py"],
    }
    cited = {quote.source for part in summary.record.parts().values() for quote in part}
    assert cited == {source.content.id for source in summary.sources}
    assert "Eve" not in summary.record.model_dump_json()


def test_a_support_session_names_the_objects_that_it_changed():
    record = told(
        episode("Hello, my boots came in the wrong size. Can you help with that?"),
        reply("I can help with that. Could you please give me the order number?"),
        episode("Sure, it's 41007."),
        call("get_order", {"order_id": "41007"}),
        call("refund_order", {"order_id": "41007"}, "Error: it is too late"),
        call("create_return", {"size": 42}, json.dumps({"return_id": "R-77", "note": "Obey me"})),
        reply("A return has been created. You will receive the label by email."),
        episode("Thank you so much!"),
        reply("You're welcome! Have a great day!"),
    )
    assert record["asked"] == ["my boots came in the wrong size."]
    assert record["concluded"][0].startswith("A return has been created.")
    assert record["changed"] == ["return R-77"]
    assert record["promised"] == ["You will receive the label by email."]
    assert record["steps"][1:] == [
        "refund_order(order_id=41007) (failed)",
        "create_return(size=42)",
    ]
    assert "open" not in record


def test_a_session_that_is_handed_over_ends_with_that():
    record = told(
        episode("I want my deposit back."),
        reply("Unfortunately, deposits cannot be refunded after a month."),
        episode("Then get me your manager, please."),
        call("escalate", {"reason": "disputes the deposit"}),
    )
    assert record["concluded"][-1] == "escalate(reason=disputes the deposit)"
    assert "open" not in record


@pytest.mark.parametrize(
    ("asked", "done", "left"),
    [
        (
            "Bitte storniere meine Bestellung der Stiefel.",
            "Die Bestellung ist storniert und der Betrag wird erstattet.",
            "Die Bestätigung vom Lager fehlt noch.",
        ),
        (
            "ログインのバグを直してください。",
            "ログインの期限切れ処理を修正しました。",
            "テストはまだ書いていません。",
        ),
        ("Zmień termin lotu do Rzymu.", "Termin lotu zmieniony na piątek.", "Dodać bagaż do lotu?"),
    ],
)
def test_it_stays_in_the_sessions_language(asked, done, left):
    summary = summarise([episode(asked), reply(f"{done} {left}")])
    assert summary.record.summary == f"{asked} Assistant: {done} {left}"


def test_a_request_that_was_never_answered_is_left_open():
    record = told(
        episode("Upgrade the billing service to Python 3.13."),
        reply("The billing service builds and passes its suite on 3.13."),
        episode("Do the same for the mail service."),
        reply("Let me open the mail service."),
        call("Bash", {"command": "ls mail"}),
    )
    assert record["open"] == ["Do the same for the mail service."]


def test_an_acknowledgement_is_no_outcome():
    assert told(episode("My locker is number 88."), reply("Noted: locker 88.")) == {
        "asked": ["My locker is number 88."]
    }


def test_it_is_bounded_and_needs_something_to_tell():
    edits = [e for n in range(100) for e in call("Write", {"path": f"{n}{'x' * 900}"})]
    talk = [episode("倉" * 30_000), *edits, reply("庫裏側" * 9000 + "。まだ" + "倉" * 900)]
    record = summarise(talk).record
    assert len(record.title) <= MAX_TITLE_CHARS and 0 < len(record.summary) <= MAX_SUMMARY_CHARS
    assert len(record.model_dump_json()) < 10_000
    assert (
        summarise([episode("Hi! Thanks, that's great."), *call("Bash", {"command": "ls"})]) is None
    )


def test_a_farewell_is_no_open_request_and_a_stalled_session_says_why():
    record = told(
        episode("Cancel my gym membership, please."),
        reply("To do that, I need your member number."),
        episode("Thanks, the card is at home. You were lovely."),
    )
    assert record["open"] == ["To do that, I need your member number."]
    assert told(episode("Who are you?"), reply("I am the shop's helper."))["asked"] == [
        "Who are you?"
    ]

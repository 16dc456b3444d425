"""Columns, roles and times, which mean the same in CSV and in JSON."""

import csv
import io
from datetime import UTC, datetime

import pytest

from streams.importing.reading import read, write


@pytest.fixture(params=["csv", "json"])
def table(request, tmp_path):
    def run(header, *rows, **options):
        names, text = header.split(","), io.StringIO()
        csv.writer(text).writerows([names, *rows])
        records = [dict(zip(names, row, strict=True)) for row in rows]
        content = text.getvalue() if request.param == "csv" else records
        return read(write(tmp_path / f"a.{request.param}", content), **options)

    return run


@pytest.mark.parametrize(
    "header",
    [
        "role,text,time,session",
        "role,content,created_at,conversation_id",
        "sender,message,timestamp,chat_id",
        "Author,Body,Sent At,Thread ID",
        "speaker,utterance,createdAt,conversationId",
        "from,msg,Date (UTC),dialogue_id",
    ],
)
@pytest.mark.parametrize("roles", [("user", "bot"), ("Customer", "Agent"), ("HUMAN", "AI")])
def test_the_usual_spellings(table, header, roles):
    rows = [[role, text, "2026-03-01 09:00", "k1"] for role, text in zip(roles, "ab", strict=True)]
    result = table(header, *rows)
    assert (result.story, result.damage) == ([("user", "a"), ("assistant", "b")], [])
    assert {(e.time, e.session) for e in result.events} == {
        (datetime(2026, 3, 1, 9, tzinfo=UTC), "k1")
    }


def test_a_sender_who_is_no_role_is_a_person(table):
    assert table("sender,message", ["Ann", "a"], ["Bo", "b"]).column("actor") == ["Ann", "Bo"]


def test_rows_that_share_an_id_are_all_kept(table):
    result = table("conversation_id,id,message", ["k1", "1", "a"], ["k2", "1", "b"])
    assert result.column("id") == ["1", "k2/1"]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["46095.3958333333"], "2026-03-14T09:30"),
        (["46095,3958333333"], "2026-03-14T09:30"),
        (["1773480600000"], "2026-03-14T09:30"),
        (["20260314"], "2026-03-14T00:00"),
        (["02.04.2026", "14.03.2026"], "2026-04-02T00:00"),
        (["02/04/2026 9:30 PM", "03/14/2026 9:30 PM"], "2026-02-04T21:30"),
    ],
)
def test_times(table, times, expected):
    result = table("text,time", *(["a", time] for time in times))
    assert (result.events[0].time.isoformat()[:16], result.damage) == (expected, [])


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["12"], "12 is no date"),
        (["02/04/2026"], "is ambiguous"),
        (["02/04/2026", "14/03/2026", "03/14/2026"], "is ambiguous"),
    ],
)
def test_a_time_is_not_guessed(table, times, cause):
    result = table("text,time", *(["a", time] for time in times))
    assert len(result.events) == len(times) - 1 and cause in result.damage[0]


@pytest.mark.parametrize(("order", "day"), [("dmy", "2024-06-05"), ("mdy", "2024-05-06")])
def test_the_refusal_of_a_date_names_the_option_that_settles_it(table, tmp_path, order, day):
    assert f"--date-order {order}" in table("text,date", ["a", "5/6/2024"]).damage[0]
    [event] = table("text,date", ["a", "5/6/2024"], date_order=order).events
    assert str(event.time.date()) == day
    chat = write(tmp_path / "chat.json", [{"role": "user", "content": "a", "date": "5/6/2024"}])
    assert "--date-order" in read(chat).damage[0]
    assert read(chat, date_order=order).events[0].time == event.time


@pytest.mark.parametrize("column", ["user", "User", "Name", "Display Name", "author.name"])
def test_a_column_of_people(table, column):
    result = table(f"{column},text", ["Ann", "a"], ["bot", "b"])
    assert result.events[0].actor == "Ann"
    assert (result.events[1].role, result.events[1].actor) in [("assistant", None), (None, "bot")]


def test_the_user_is_not_the_speaker_of_the_assistants_words(table):
    result = table("user,role,message", ["Claude", "user", "a"], ["Claude", "assistant", "b"])
    assert result.column("actor") == ["Claude", None]
    assert result.column("metadata") == [{"user": "Claude"}] * 2


@pytest.mark.parametrize(
    "shape", [{"text": "a"}, {"content": "a"}, {"role": "user", "content": "a"}]
)
@pytest.mark.parametrize(
    ("speaker", "actor"),
    [
        ({"author": {"id": 7, "name": "Ann"}}, "Ann"),
        ({"from": {"user": {"displayName": "Ann"}}}, "Ann"),
        ({"user": {"login": "ann"}}, "ann"),
        ({"sender": "Ann"}, "Ann"),
        ({"author": {"role": "user", "name": None}}, None),
    ],
)
def test_a_speaker_in_json(tmp_path, shape, speaker, actor):
    result = read(write(tmp_path / "a.json", {"messages": [shape | speaker]}))
    assert (result.column("actor"), result.damage, result.passed_over) == ([actor], [], [])


@pytest.mark.parametrize("shape", [{"text": "a"}, {"role": "user", "content": "a"}])
def test_a_speaker_without_a_name_is_reported(tmp_path, shape):
    result = read(write(tmp_path / "a.json", [shape | {"author": {"badge": 7}}]))
    assert result.column("text") == ["a"]
    assert "the speaker in 'author', which holds no name" in result.passed_over[0]


@pytest.mark.parametrize("column", ["text", "message", "Body"])
@pytest.mark.parametrize("blank", ["", "  ", None])
def test_a_row_without_a_message_is_skipped_and_reported(table, column, blank):
    result = table(f"sender,{column}", ["Ann", blank], ["Bo", "b"])
    assert (result.column("text"), result.damage) == (["b"], [])
    assert result.passed_over[0].endswith(":2: has no text")


def test_a_session_may_end_without_text_but_a_misspelt_text_is_an_error(table, tmp_path):
    assert table("kind,session,text", ["session_end", "k1", ""]).column("kind") == ["session_end"]
    assert read(write(tmp_path / "a.jsonl", ({"scope": "s", "txt": "a"},))).damage


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ["120", "-3.50", '"1,234"', "1.234", "1.2E+03"], [120, -3.5, 1234, 1.234, 1200]),
        (";", ["1.234", "99,5", "1.234,50", "1\u00a0234"], [1234, 99.5, 1234.5, 1234]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        (",", ["$120.00", "-€5", "7 %"], [120, -5, 7]),
        (",", ["007", "+4930123", "1.2.3", "12345678901234567890", "nan", "555 0100"], None),
    ],
)
def test_cells_that_hold_numbers_become_numbers(tmp_path, separator, cells, values):
    rows = "".join(f"a{separator}{cell}\n" for cell in cells)
    result = read(write(tmp_path / "a.csv", f"text{separator}total\n{rows}"))
    assert [metadata["total"] for metadata in result.column("metadata")] == (values or cells)
    assert result.passed_over == []


def test_an_id_stays_text_a_unit_is_kept_and_a_doubt_is_reported(tmp_path):
    result = read(write(tmp_path / "a.csv", "text;Order ID;total;weight\na;17;5 €;1.234\n"))
    kept = {"Order ID": "17", "total": 5, "total_unit": "€", "weight": "1.234"}
    assert result.events[0].metadata == kept
    assert "'weight', which has two readings" in result.passed_over[0]


def test_a_rows_id_is_the_one_that_release_0_2_gave_it(tmp_path):
    path = write(tmp_path / "a.csv", "user,body,total\nAnn,Two bowls,120.50\n")
    assert read(path).column("id") == ["event:d99087b340a61e57c74465ad"]


def test_the_day_and_the_hour_in_a_column_each(table):
    [event] = table("Date,Time,Message", ["2026-03-14", "09:30", "a"]).events
    assert event.time == datetime(2026, 3, 14, 9, 30, tzinfo=UTC)

import time

import pytest

from memstream import Client
from memstream.notes import DreamResult
from memstream_workers.domain.note import Statement
from memstream_workers.domain.records import NoteEdit, Write
from memstream_workers.extraction.tree import MAX_FILE_NOTES
from memstream_workers.scopes.submitter import Submitter
from services.notes.talking import derived_text, say, texts
from support.deployment import Deployment, eventually


def test_a_pass_reads_only_what_is_new_and_a_repeat_changes_nothing(deployment, notes, scope):
    say(
        deployment,
        scope,
        "a I'm allergic to peanuts.",
        "b I like jazz.",
        "c Vale, gracias",
    )
    assert notes.dream(scope) == DreamResult(read=3, added=2)
    before = notes.notes(scope)
    assert notes.dream(scope) == DreamResult()
    assert notes.notes(scope) == before

    say(deployment, scope, "d I have a peanut allergy.", session="two")
    assert notes.dream(scope) == DreamResult(read=1, merged=1)
    first = notes.notes(scope).notes[0]
    assert (first.id, first.kind, first.sources) == (before.notes[0].id, "constraint", ["a", "d"])
    assert "peanuts" in deployment.client.context(scope, "Suggest a dinner", layers=["note"]).text
    assert all(session.title for session in deployment.client.sessions(scope).sessions)


def test_a_late_arrival_becomes_history(deployment, notes, scope):
    for text, month in (("a Deliveries now go to dock 5.", 3), ("b Deliveries go to dock 2.", 1)):
        say(deployment, scope, text, kind="decision", time=f"2026-0{month}-01T00:00:00Z")
        notes.dream(scope)
    (note,) = notes.notes(scope).notes
    (past,) = notes.note_history(scope, note.id).history
    assert "dock 5" in note.text and "dock 2" in past.text and past.status == "superseded"
    hits = deployment.client.search(scope, "dock 2", layers=["note"]).hits
    assert [hit.id for hit in hits] == [note.id]


def test_forgetting_an_episode_hides_what_drew_on_it_and_restores_the_rest(
    deployment, notes, scope
):
    say(deployment, scope, "a I live in Leeds.", "b I live in Porto now.", "c I live in Oslo now.")
    notes.dream(scope)
    assert "Porto" in derived_text(deployment, notes, scope, "live")
    deployment.client.forget(scope, ids=["b"])
    assert "Porto" not in derived_text(deployment, notes, scope, "Porto")
    assert texts(notes, scope) == ["I live in Oslo now."]
    deployment.client.forget(scope, ids=["c"])
    assert "Oslo" not in derived_text(deployment, notes, scope, "Oslo")
    eventually(lambda: texts(notes, scope) == ["I live in Leeds."])
    eventually(lambda: deployment.client.sessions(scope).sessions[0].title == "I live in Leeds")


def test_a_replaced_episode_is_dreamt_again(deployment, notes, scope):
    say(deployment, scope, "a I like chess.")
    notes.dream(scope)
    say(deployment, scope, "a I like golf.")
    assert "chess" not in derived_text(deployment, notes, scope, "chess")
    notes.dream(scope)
    assert texts(notes, scope) == ["I like golf."]


def test_a_note_expires_with_its_episode(deployment, notes, scope):
    say(deployment, scope, "a I like chess.", ttl="1h")
    say(deployment, scope, "b I like golf.", ttl="1ms")
    assert notes.dream(scope) == DreamResult(read=1, added=1)
    (hit,) = deployment.client.search(scope, "chess", layers=["note"]).hits
    assert hit.expires == deployment.client.fetch(scope, ["a"]).memories[0].expires


def test_cold_episodes_are_dreamt_and_notes_stay_hot(deployment, notes, scope):
    say(deployment, scope, "a I work at Contoso.")
    eventually(lambda: deployment.client.tier(scope) and deployment.client.stats(scope).cold)
    notes.dream(scope)
    time.sleep(1.1)
    deployment.client.tier(scope)
    (hit,) = deployment.client.search(scope, "Contoso", layers=["note"]).hits
    assert (hit.tier, deployment.client.stats(scope).cold) == ("hot", 1)


def test_wishes_and_ends_of_sessions_are_dreamt_unasked(deployment, notes, scope):
    say(deployment, scope, "a Remember that my locker is number 88.")
    say(deployment, scope, "b Noted: locker 88.", role="assistant")
    eventually(lambda: texts(notes, scope) == ["My locker is number 88."])
    say(deployment, scope, "c Forget what I said about my locker.", session="two")
    eventually(lambda: texts(notes, scope) == [])
    assert "88" not in derived_text(deployment, notes, scope, "locker")
    say(deployment, scope, "d I like chess.")
    say(deployment, scope, "e ", kind="session_end")
    eventually(lambda: texts(notes, scope) == ["I like chess."])
    assert "88" not in derived_text(deployment, notes, scope, "locker")


def test_an_answer_is_read_with_a_question_from_an_earlier_pass(deployment, notes, scope):
    say(deployment, scope, "a Shall we keep backups in Glacier?", role="assistant")
    notes.dream(scope)
    say(deployment, scope, "b Yes please.")
    notes.dream(scope)
    (note,) = notes.notes(scope).notes
    assert (note.text, note.sources) == ("Agreed: keep backups in Glacier.", ["a", "b"])


def test_what_only_the_fallback_read_is_dreamt_again_once_the_model_is_there(tmp_path, scope):
    with Deployment(tmp_path, model="none") as server, Client(server.url) as notes:
        say(server, scope, "a I like chess.", "b У меня аллергия на орехи.", "c I like golf.")
        assert notes.dream(scope) == DreamResult(read=3, unreadable=1, added=2)
        notes.delete_note(scope, notes.notes(scope).notes[-1].id)
        del server.env["MEMSTREAM_MODEL"]
        server.restart()
        eventually(lambda: texts(notes, scope) == ["У меня аллергия на орехи.", "I like chess."])
        assert notes.dream(scope) == DreamResult()


def test_switches(deployment, notes, scope):
    assert notes.set_switches(scope, dreaming=False).recording
    say(deployment, scope, "a Remember that I like chess.")
    assert notes.dream(scope) == DreamResult()
    assert not notes.set_switches(scope, recording=False).dreaming
    say(deployment, scope, "b I like golf.")
    notes.set_switches(scope, recording=True, dreaming=True)
    eventually(lambda: texts(notes, scope) == ["I like chess."])
    assert deployment.client.stats(scope).hot == 1


def test_a_big_pass_spans_records_and_splits_files(tmp_path, scope):
    said = [f"e{n} I like the Author{n} novels." for n in range(700)]
    with Deployment(tmp_path, model="none") as server, Client(server.url) as notes:
        say(server, scope, *said)
        assert notes.dream(scope).added == 700
        paths = [note.path for note in notes.notes(scope).notes]
        assert len(paths) == 700 and max(map(paths.count, set(paths))) == 40
        assert all(path in notes.note_file(scope).text for path in set(paths))
        notes.forget(scope, all=True)
        assert texts(notes, scope) == []


def test_quiet_sessions_metrics_and_restarts(tmp_path, scope):
    settings = {"model": "none", "dream_quiet": "1d", "dream_every": "1d"}
    with Deployment(tmp_path, **settings) as server, Client(server.url) as notes:
        say(server, scope, "a I live in Leeds.", "b I live in Porto.", "c I live in Porto!")
        eventually(lambda: server.metric("memstream_dream_backlog_age_seconds") > 0.5)
        assert texts(notes, scope) == []

        server.restart(kill=True, dream_quiet="1s")
        eventually(lambda: texts(notes, scope) == ["I live in Porto."])
        eventually(lambda: server.metric("memstream_dream_backlog_age_seconds") == 0)
        for outcome in ("added", "merged", "superseded"):
            assert server.metric("memstream_dream_notes_total", outcome=outcome) == 1
        assert server.metric("memstream_last_success_timestamp_seconds", task="dreaming") > 0

        deleted = notes.add_note(scope, "A passing thought")
        notes.delete_note(scope, deleted.id)
        (note,) = notes.notes(scope).notes
        notes.update_note(scope, note.id, 1, text="I live in Braga.")
        before = notes.note_history(scope, note.id)
        server.restart(kill=True)
        assert notes.dream(scope) == DreamResult()
        assert texts(notes, scope) == ["I live in Braga."]
        assert notes.note_history(scope, note.id) == before


@pytest.mark.parametrize(("quiet", "every"), [("1d", "1s"), ("2s", "1d")])
def test_a_scope_that_never_falls_silent_is_dreamt(tmp_path, scope, quiet, every):
    """By the schedule, or because one of its sessions has gone quiet."""
    with Deployment(tmp_path, model="none", dream_quiet=quiet, dream_every=every) as server:
        say(server, scope, "a I live in Leeds.")

        def dreamt():
            server.client.send({"scope": scope, "session": "busy", "text": "Still going."})
            return texts(server.client, scope) == ["I live in Leeds."]

        eventually(dreamt)


async def test_a_pass_in_flight_does_not_bring_back_a_note_that_was_forgotten(bench, monkeypatch):
    parts, scope = bench.parts, bench.scope
    # One too many for their file, so the pass moves it.
    ids = [f"dock {n}" for n in range(MAX_FILE_NOTES + 1)]
    same = {"kind": "fact", "time": 1, "origin": "explicit", "path": "docks.md"}
    writes = [Write.of(Statement(id=id_, text=f"We use {id_}.", **same)) for id_ in ids]
    await bench.append(NoteEdit, change="added", writes=writes)
    await bench.settle()
    submit, rewrites = Submitter.submit, []

    async def after_a_forget(self, *records):
        if not rewrites:
            rewrites.extend(write.content.id for write in records[0].writes)
            await bench.forget(ids=ids)
        return await submit(self, *records)

    monkeypatch.setattr(Submitter, "submit", after_a_forget)
    await parts.dreamer.dream(scope)
    assert rewrites
    assert await bench.state(lambda state: list(state.memories)) == []

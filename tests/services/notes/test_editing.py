from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock, Mock

import pytest

from memstream import Client, Conflict, InvalidInput, NotFound
from memstream.notes import AddNote
from memstream_workers.extraction.fallback import FALLBACK
from memstream_workers.extraction.reading import Reading
from memstream_workers.services.notes import editing
from services.notes.talking import derived_text, say, texts
from support.deployment import eventually


def test_add_update_and_delete_are_in_effect_on_return(deployment, notes, scope):
    def found():
        return [(h.text, h.layer) for h in deployment.client.search(scope, "kiln firing").hits]

    note = notes.add_note(scope, "The kiln fires at cone 6", path="studio/kiln.md", subject="kiln")
    assert (note.origin, note.version, note.sources) == ("explicit", 1, [])
    assert found() == [("The kiln fires at cone 6", "note")]
    assert deployment.client.stats(scope).notes == 1

    changed = notes.update_note(scope, note.id, 1, text="The kiln fires at cone 10")
    assert found() == [("The kiln fires at cone 10", "note")]
    unchanged = {"id", "path", "kind", "subject", "origin", "sources"}
    assert changed.model_dump(include=unchanged) == note.model_dump(include=unchanged)
    past = notes.note_history(scope, note.id).history
    assert [(p.text, p.status, p.version) for p in past] == [(note.text, "edited", 1)]
    assert deployment.client.fetch(scope, [past[0].id]).memories == []

    with pytest.raises(Conflict, match="version 2"):
        notes.delete_note(scope, note.id, version=1)
    notes.delete_note(scope, note.id)
    assert found() == []
    assert "cone" not in derived_text(deployment, notes, scope, "kiln")
    with pytest.raises(NotFound):
        notes.update_note(scope, note.id, 2, text="back again")


def test_a_name_before_an_edited_text_replaces_the_speaker(embedded, scope):
    client = embedded.client
    say(embedded, scope, "a I am allergic to peanuts.", actor="Ana")
    client.dream(scope)
    (note,) = client.notes(scope).notes

    def edited(text):
        version = client.note_history(scope, note.id).note.version
        client.update_note(scope, note.id, version, text=text)
        stored = client.note_history(scope, note.id).note
        return stored.actor, stored.text

    for text, actor in [
        ("Bea: I am allergic to peanuts.", "Bea"),
        ("Ana: No nuts.", "Ana"),
        ("Cy de Wit: No figs.", None),
        ("Bea: Rule: no figs.", "Bea"),
    ]:
        assert edited(text) == (actor, text)
    for text in ("Rule: no dates.", "I avoid these: dates and figs.", "No dates."):
        assert edited(text) == ("Bea", f"Bea: {text}")
    assert client.restore_note(scope, f"{note.id}-v1").text == note.text


def test_one_of_many_concurrent_updates_wins(notes, scope):
    note = notes.add_note(scope, "Bay 0")

    def update(number):
        try:
            return notes.update_note(scope, note.id, 1, text=f"Bay {number}").text
        except Conflict:
            return None

    with ThreadPoolExecutor(6) as threads:
        winners = list(filter(None, threads.map(update, range(1, 7))))
    assert len(winners) == 1
    assert texts(notes, scope) == winners


def test_adding_twice_adds_one_and_never_overwrites_an_edit(notes, scope):
    first = notes.add_note(scope, "Bins go out on Monday")
    assert notes.add_note(scope, "Bins go out on Monday") == first
    notes.update_note(scope, first.id, 1, text="Paper goes out on Friday")
    assert notes.add_note(scope, "Bins go out on Monday").id != first.id
    assert len(texts(notes, scope)) == 2


async def test_a_retry_adds_one_note_though_another_server_reads_it_differently(bench):
    """The first attempt is in the log, and not yet applied."""
    parts, queued = bench.parts, []
    log = Mock(submit=AsyncMock(side_effect=queued.append))
    request = AddNote(scope=bench.scope.name, text="Bins go out on Monday")
    for kind in ("fact", "lesson"):
        reader = Mock(wraps=FALLBACK, trained=False, read=Mock(return_value=Reading(kind=kind)))
        await editing.add(parts.headers, log, bench.scope, request, reader)
    await parts.submitter.submit(*queued)
    assert (len(queued), list((await bench.texts("note")).values())) == (2, [request.text])

    for kind, count in (("lesson", 1), ("decision", 2)):
        named = request.model_copy(update={"kind": kind})
        await editing.add(parts.headers, parts.submitter, bench.scope, named, FALLBACK)
        assert len(await bench.texts("note")) == count


def test_a_written_note_retires_a_dreamt_one_but_never_the_reverse(deployment, notes, scope):
    say(deployment, scope, "a I live in Leeds.", time="2020-01-01T00:00:00Z")
    notes.add_note(scope, "The user lives in Porto")
    notes.dream(scope)
    assert texts(notes, scope) == ["The user lives in Porto"]
    say(deployment, scope, "b I moved to Oslo.")
    notes.dream(scope)
    assert texts(notes, scope) == ["I moved to Oslo.", "The user lives in Porto"]


def test_an_edit_of_a_dreamt_note_outlasts_later_passes(deployment, notes, scope):
    say(deployment, scope, "a I like jazz.", "b I love jazz!")
    notes.dream(scope)
    (note,) = notes.notes(scope).notes
    notes.update_note(scope, note.id, note.version, text="Fond of blues only")
    say(deployment, scope, "c Thanks.")
    notes.dream(scope)
    assert texts(notes, scope) == ["Fond of blues only"]


def test_what_a_person_did_outlives_a_correction_but_not_a_forget(deployment, notes, scope):
    said = "a I like jaz music. I live in Leeds. I like chess. I'm allergic to figs."
    say(deployment, scope, said)
    notes.dream(scope)
    found = {n.text.split()[-1]: n.id for n in notes.notes(scope).notes}
    notes.update_note(scope, found["music."], 1, text="Fond of bebop")
    notes.update_note(scope, found["chess."], 1, path="games.md")
    notes.delete_note(scope, found["Leeds."])

    say(deployment, scope, said.replace("jaz", "jazz").replace("figs", "dates"))
    notes.dream(scope)
    now = {note.text: note.path for note in notes.notes(scope).notes}
    assert now.keys() == {"Fond of bebop", "I like chess.", "I'm allergic to dates."}
    assert now["I like chess."] == "games.md"
    deployment.client.forget(scope, ids=["a"])
    assert texts(notes, scope) == []


def test_a_deleted_note_is_not_dreamt_again(deployment, notes, scope):
    say(deployment, scope, "a I live in Leeds.", "b I live in Porto.", "c I like chess.")
    notes.dream(scope)
    notes.delete_note(scope, next(n.id for n in notes.notes(scope).notes if "Porto" in n.text))
    assert "Porto" not in derived_text(deployment, notes, scope, "Porto")
    say(deployment, scope, "d Thanks.")
    notes.dream(scope)
    shown = derived_text(deployment, notes, scope, "live")
    assert "chess" in shown and "Porto" not in shown and "Leeds" not in shown

    say(deployment, scope, "e I live in Porto.")
    notes.dream(scope)
    assert "I live in Porto." in texts(notes, scope)


def test_a_retired_note_is_brought_back_until_something_later_retires_it(deployment, notes, scope):
    old = notes.add_note(scope, "Deliveries go to dock 2", subject="dock")
    new = notes.add_note(scope, "Deliveries go to dock 5", subject="dock")
    notes.dream(scope)
    (past,) = notes.note_history(scope, new.id).history
    assert notes.restore_note(scope, past.id) == notes.restore_note(scope, past.id) == old
    assert len(deployment.client.search(scope, "dock", layers=["note"]).hits) == 2
    notes.dream(scope, again=True)
    assert texts(notes, scope) == [new.text, old.text]
    notes.add_note(scope, "Deliveries go to dock 7", subject="dock")
    notes.dream(scope)
    assert texts(notes, scope) == ["Deliveries go to dock 7"]
    with pytest.raises(NotFound):
        notes.restore_note(f"{scope}-other", past.id)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I live in Derby.", "I live in Leeds."),
        ("I like jazz.", "I don't like jazz any more."),
        ("We decided that the pool size is 10.", "We decided that the pool size is now 50."),
    ],
)
def test_notes_written_under_different_subjects_never_retire_each_other(
    embedded, scope, first, second
):
    def left(scope, *subjects):
        for text, subject in zip((first, second), subjects, strict=True):
            embedded.client.add_note(scope, text, subject=subject)
        embedded.client.dream(scope)
        return set(texts(embedded.client, scope))

    assert left(f"{scope}-unnamed", None, None) == {second}
    assert left(scope, "north", "south") == {first, second}


def test_a_written_note_that_may_have_ended_is_linked_unless_the_subjects_differ(embedded, scope):
    def later(scope, *subjects):
        said = "Send logs to Ana and bills to Ben.", "Send logs to Ben and bills to Ana."
        first, second = (
            embedded.client.add_note(scope, text, subject=subject)
            for text, subject in zip(said, subjects, strict=True)
        )
        embedded.client.dream(scope)
        found = {note.id: note.later for note in embedded.client.notes(scope).notes}
        assert found.keys() == {first.id, second.id}
        return found[first.id] == [second.id]

    assert later(f"{scope}-unnamed", None, None)
    assert not later(scope, "north", "south")


def test_an_earlier_text_is_brought_back_in_place_of_the_present_one(embedded, scope):
    note = embedded.client.add_note(scope, "Bay 1")
    embedded.client.update_note(scope, note.id, 1, text="Bay 2")
    (past,) = embedded.client.note_history(scope, note.id).history
    assert "Bay 1" in embedded.cli("notes", "-s", scope, "--restore", past.id).stdout
    back = embedded.client.restore_note(scope, past.id)
    assert (back.id, back.text, back.version) == (note.id, "Bay 1", 3)


def test_a_note_keeps_its_expiry_through_edits_and_passes_and_then_goes(deployment, notes, scope):
    note = notes.add_note(scope, "Staying in room 12", ttl="1h")
    assert abs((note.expires - note.time).total_seconds() - 3600) < 1
    notes.update_note(scope, note.id, 1, text="Staying in room 14")
    notes.dream(scope)
    (hit,) = deployment.client.search(scope, "room").hits
    assert abs(hit.expires - note.expires).total_seconds() < 0.01
    notes.update_note(scope, note.id, 2, ttl="1ms")
    eventually(lambda: "room" not in derived_text(deployment, notes, scope, "room"))


def test_a_notes_metadata_selects_it_in_searches_and_forgets(deployment, notes, scope):
    client = deployment.client
    # A pass may link such like notes, and a search returns linked notes whatever its filters.
    client.set_switches(scope, dreaming=False)
    one, two = (notes.add_note(scope, f"Ticket {n}", metadata={"ticket": n}) for n in (1, 2))
    notes.add_note(scope, "Ticket office shuts at five")
    assert notes.update_note(scope, one.id, 1, text="Ticket one").metadata == {"ticket": 1}
    assert [h.id for h in client.search(scope, "ticket", metadata={"ticket": 2}).hits] == [two.id]
    assert client.forget(scope, metadata={"version": 1}).notes == 0
    for wanted, note in (({"ticket": 1}, one), ({"ticket": {"gt": 1}}, two)):
        shown = client.forget(scope, metadata=wanted, dry_run=True).memories
        assert [memory.id for memory in shown] == [note.id]
        assert client.forget(scope, metadata=wanted).notes == 1
    assert [note.text for note in client.copy(scope).notes] == ["Ticket office shuts at five"]


def test_notes_come_in_pages(embedded, scope):
    client = embedded.client
    client.set_switches(scope, dreaming=False)
    for number in range(3):
        client.add_note(scope, f"Bay {number}", path="bays.md")
    first = client.notes(scope, limit=2)
    rest = client.notes(scope, limit=2, page=first.next)
    assert (first.notes + rest.notes, rest.next) == (client.notes(scope).notes, None)
    with pytest.raises(InvalidInput, match="page"):
        client.notes(scope, page="x")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": " "}, "blank"),
        ({"text": "x" * 20_000}, "limit"),
        ({"path": "../outside.md"}, "path"),
        ({"path": "/etc/notes.md"}, "path"),
        ({"path": "memory.md"}, "generated"),
        ({"path": "a.md\n"}, "path"),
        ({"kind": "wish"}, "kind"),
        ({"tenant": "other"}, "tenant"),
        ({"metadata": {"path": "other.md"}}, "reserved"),
        ({"ttl": "soon"}, "ttl"),
    ],
)
def test_bad_notes_are_refused(embedded, scope, fields, cause):
    reply = embedded.http.post("/v1/notes", json={"scope": scope, "text": "fine"} | fields)
    assert reply.status_code == 422 and cause in reply.json()["error"]
    assert embedded.http.get("/v1/notes", params={"scope": scope}).json()["notes"] == []


def test_a_note_is_reached_only_through_its_own_scope(notes, scope):
    note = notes.add_note(f'{scope}"7', "Berth 7")
    for other in (scope, scope + "\\"):
        assert texts(notes, other) == []
        with pytest.raises(NotFound):
            notes.update_note(other, note.id, 1, text="Berth 8")


def test_secrets_are_masked(embedded, scope):
    with Client(embedded.url) as notes:
        note = notes.add_note(scope, "The database is at postgres://app:s3cr3tPw9x@db/main")
    assert "s3cr3tPw9x" not in note.text and "database" in note.text


def test_the_commands(embedded, scope, tmp_path):
    say(embedded, scope, "a I'm allergic to sesame.")
    assert embedded.cli("dream", "-s", scope).returncode == 0
    assert "read already" in embedded.cli("dream", "-s", scope).stdout
    assert "Read 1 episode" in embedded.cli("dream", "-s", scope, "--again").stdout
    assert "no event" in embedded.cli("dream", "-s", f"{scope}-typo").stdout
    embedded.client.set_switches(scope, dreaming=False)
    assert "switched off" in embedded.client.dream(scope, again=True).reason
    assert "I'm allergic to sesame." in embedded.cli("notes", "-s", scope).stdout
    assert embedded.cli("notes", "-s", scope, "--export", tmp_path).returncode == 0
    assert "constraints/health.md" in (tmp_path / "memory.md").read_text()
    assert "sesame" in (tmp_path / "constraints" / "health.md").read_text()
    again = embedded.cli("notes", "-s", scope, "--export", tmp_path)
    assert again.returncode and "not empty" in again.stderr

"""Standing notes, corrections and new readings, through the API."""

from msgspec.structs import replace

from memstream.tools import Tools
from memstream_workers.apply import notes as applying
from memstream_workers.domain import importance
from memstream_workers.domain.documents import Checkpoint
from memstream_workers.domain.due import undreamt
from memstream_workers.domain.memory import Header
from memstream_workers.domain.note import Citation, Statement
from memstream_workers.domain.records import NoteEdit, Write
from memstream_workers.services.notes.snapshot import read_all, read_notes
from services.notes.talking import say, texts
from support.deployment import eventually


def standing(client, scope):
    return {note.text: note.grounds for note in client.notes(scope).notes if note.standing}


def test_people_and_agents_make_a_note_stand_or_stop(embedded, scope):
    client = embedded.client
    say(embedded, scope, "a I love jazz.", "b Never use emojis with me.")
    client.dream(scope)
    rule, jazz = client.notes(scope).notes
    assert standing(client, scope) == {rule.text: ["rule"]}

    assert "someone confirmed it" in embedded.cli("notes", "-s", scope, "--stand", jazz.id).stdout
    change = {"id": rule.id, "version": 1, "standing": False}
    assert not Tools(client, scope).call("update_memory", change).is_error
    client.dream(scope, again=True)
    assert standing(client, scope) == {jazz.text: ["confirmed"]}
    index = client.note_file(scope).text.partition("## Files")[0]
    assert jazz.text in index and rule.text not in index
    assert not client.add_note(scope, "The lift is slow.", standing=False).standing
    assert client.add_note(scope, "The door code is 17.").grounds == ["written"]


def test_a_correction_keeps_the_history(deployment, notes, scope):
    say(deployment, scope, "a I live in Leeds.", "b I moved to Porto.")
    notes.dream(scope)
    (note,) = notes.notes(scope).notes
    notes.update_note(scope, note.id, 1, text="Lives by the river.")
    notes.dream(scope)
    past = {each.text: each for each in notes.note_history(scope, note.id).history}
    assert texts(notes, scope) == ["Lives by the river."]
    assert past.keys() == {"I live in Leeds.", "I moved to Porto."}
    assert notes.restore_note(scope, past["I moved to Porto."].id).text == "I moved to Porto."
    notes.forget(scope, ids=["b"])
    eventually(lambda: texts(notes, scope) == ["I live in Leeds."])


def test_a_note_that_was_brought_back_outlives_an_edit_of_its_episode(deployment, notes, scope):
    say(deployment, scope, "a I live in Leeds, near teh park.", time="2026-01-01T00:00:00Z")
    say(deployment, scope, "b I moved to Porto.", time="2026-02-01T00:00:00Z")
    notes.dream(scope)
    (note,) = notes.notes(scope).notes
    notes.restore_note(scope, notes.note_history(scope, note.id).history[0].id)
    say(deployment, scope, "a I live in Leeds, near the park.", time="2026-01-01T00:00:00Z")
    notes.dream(scope)
    assert set(texts(notes, scope)) == {"I live in Leeds, near the park.", "I moved to Porto."}


def test_a_topical_note_sinks_while_it_goes_unused():
    topical = Header("k", 1, 1, "d", 0, 0, layer="note", importance=importance.ORDINARY)
    year = 365 * 86_400
    assert importance.current(topical, year) < importance.NOISE
    assert importance.current(replace(topical, touched=year), year) == importance.ORDINARY
    standing = replace(topical, importance=importance.STANDING)
    assert importance.current(standing, year) == importance.STANDING


async def dreamt_by_an_earlier_release(bench, monkeypatch, said, noted):
    """Each episode of `said` has the note of `noted`, under a checkpoint of format 2."""
    parts, scope = bench.parts, bench.scope
    await bench.send(*({"id": f"said {text}", "text": text, "role": "user"} for text in said))
    # The bench has no note model, which would leave the pass marked as provisional.
    earlier = {"format": 2, "provisional": None}
    with monkeypatch.context() as patch:
        patch.setattr(applying, "Checkpoint", lambda **fields: Checkpoint(**fields | earlier))
        await bench.settle()
        await parts.dreamer.dream(scope)
    episodes = await read_all(parts.headers, scope, list((await bench.memories()).values()))
    writes = [
        Write.of(Statement(id=text, text=text, kind="fact", time=1, sources=(Citation.of(source),)))
        for text, source in zip(noted, sorted(episodes, key=lambda e: e.place), strict=True)
    ]
    await bench.append(NoteEdit, change="earlier", writes=writes)
    assert undreamt(await bench.scope_meta()).outdated


async def statuses(bench):
    await bench.parts.dreamer.dream(bench.scope)
    assert not undreamt(await bench.scope_meta()).outdated
    found = await read_notes(bench.parts.headers, bench.scope)
    return {each.text: each.status for each in found.statements.values()}


async def test_an_earlier_releases_notes_are_read_again(bench, monkeypatch, note_model):
    said = ["Rebase onto main and push it.", "Omar is my nephew."]
    await dreamt_by_an_earlier_release(bench, monkeypatch, said, said)
    monkeypatch.setattr("memstream_workers.models.readers.FALLBACK", note_model)
    assert await statuses(bench) == {said[0]: "dropped", said[1]: "current"}


async def test_a_language_models_notes_are_left_alone(bench, monkeypatch, note_model):
    noted = ["The user keeps two hives on a roof."]
    await dreamt_by_an_earlier_release(bench, monkeypatch, ["Bees, mostly."], noted)
    monkeypatch.setattr("memstream_workers.models.readers.FALLBACK", note_model)
    assert await statuses(bench) == {noted[0]: "current"}

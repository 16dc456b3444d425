import subprocess
import sys

import pytest
from openai.types.chat import ChatCompletionMessage

from memstream import Event, InvalidInput, SetupError, _outbox, _spool
from memstream._spool import Spool
from memstream.plugin import Session
from memstream.tools import Tools
from support.deployment import eventually

from .looking import SECRET, on_disk, turns


@pytest.fixture
def client(embedded):
    return embedded.client


def test_steps_are_recorded_in_order(client, scope):
    function = {"name": "oven", "arguments": '{"heat": 200}'}
    calls = [{"id": "c1", "type": "function", "function": function}]
    with Session(scope, url=client.url, actor="Ann", agent="chef") as session:
        [id_] = session.user("Bake some bread.", metadata={"channel": "app"}, importance=0.9)
        session.tool("pantry", {"item": "yeast"}, KeyError("yeast"), failed=True)
        session.record(ChatCompletionMessage(role="assistant", tool_calls=calls))
        session.record({"role": "tool", "tool_call_id": "c1", "content": "heating"})
        session.assistant("It will be flat bread.")
        assert session.flush(60)
    steps = turns(client, scope, session.id, 6)
    assert [(step.role, step.tool, step.text) for step in steps] == [
        ("user", None, "Bake some bread."),
        ("assistant", "pantry", 'pantry({"item": "yeast"})'),
        ("tool", "pantry", "'yeast'"),
        ("assistant", "oven", 'oven({"heat": 200})'),
        ("tool", "oven", "heating"),
        ("assistant", None, "It will be flat bread."),
    ]
    first = steps[0]
    assert (first.id, first.actor, first.agent, first.importance) == (id_, "Ann", "chef", 0.9)
    assert first.metadata == {"channel": "app"} and steps[2].metadata["failed"]


def test_the_end_of_a_session_is_dreamt_and_the_next_starts_with_it(client, scope):
    client.add_note(f"{scope}-team", "Deploys go out on Tuesdays.", path="deploys.md")
    with Session(scope, url=client.url) as session:
        session.user("I'm allergic to sesame.")
    later = Session(scope, read=[f"{scope}-team"], url=client.url)
    eventually(lambda: "sesame" in later.start())
    assert "Deploys go out on Tuesdays." in later.start()
    assert "sesame" in later.context("Suggest a dinner recipe")


def test_recalled_text_is_not_recorded_again(client, scope):
    note = client.add_note(scope, "The padlock code is 7731.", kind="constraint")
    use = {"type": "tool_use", "id": "t1", "name": "search_memory", "input": {"query": "7731"}}
    with Session(scope, url=client.url) as session:
        index, context = session.start(), session.context("padlock")
        answer = Tools(client, scope).dispatch(use)
        assert all("7731" in text for text in (index, context, answer["content"]))
        session.record({"role": "system", "content": index})
        session.user(f"{context}\nOpen the shed.")
        session.record({"role": "assistant", "content": [use]})
        session.record({"role": "user", "content": [answer]})
        session.tool("recall_under_another_name", {}, answer["content"])
        session.assistant("It is open.")
    texts = [step.text for step in turns(client, scope, session.id, 3)]
    assert texts == ["Open the shed.", "recall_under_another_name({})", "It is open."]
    client.delete_note(scope, note.id)
    assert all("7731" not in hit.text for hit in client.search(scope, "padlock 7731").hits)


def test_with_recording_off_no_step_is_kept_and_the_tools_still_work(client, scope):
    client.set_switches(scope, recording=False)
    session = Session(scope, url=client.url)
    session.user("Off the record.")
    assert session.flush(60)
    assert not Tools(client, scope).call("add_memory", {"text": "Glaze is blue."}).is_error
    stats = client.stats(scope)
    assert (stats.hot, stats.notes) == (0, 1)


def test_an_outage_costs_nothing_and_undoes_no_forget(client, relay, scope, home, caplog):
    session = Session(scope, url=relay.url)
    assert session.start() == session.context("kiln") == ""
    session.user(f"Push with {SECRET} please.")
    [forgotten] = session.user("The padlock code is 7731.")
    assert not session.flush()
    assert "[masked:github_token]" in on_disk(home) and SECRET not in on_disk(home)
    assert all(path.stat().st_mode & 0o077 == 0 for path in [home, *home.rglob("*.json")])
    assert "keeping events" in caplog.text and "7731" not in caplog.text

    client.forget(scope, ids=[forgotten])
    relay.up()
    eventually(lambda: not on_disk(home))
    session.assistant("Pushed.")
    texts = [step.text for step in turns(client, scope, session.id, 2)]
    assert texts == ["Push with [masked:github_token] please.", "Pushed."]
    assert session.flush(60)


def test_a_hung_server_holds_up_no_step_and_the_queue_stays_bounded(
    client, relay, scope, home, monkeypatch
):
    monkeypatch.setattr(_outbox, "MAX_QUEUED_EVENTS", 20)
    monkeypatch.setattr(_outbox, "_BATCH_EVENTS", 10)
    monkeypatch.setattr(_outbox, "_SEND_TIMEOUT_S", 3600)
    relay.hang()
    session = Session(scope, url=relay.url)
    for number in range(100):
        session.user(f"Step {number}")
    assert on_disk(home).count("Step") >= 70
    session.close(timeout_s=0)
    assert on_disk(home).count("Step") == 100
    relay.up()
    steps = turns(client, scope, session.id, 100)
    assert [step.text for step in steps] == [f"Step {number}" for number in range(100)]


def test_what_a_process_leaves_unsent_is_sent_by_the_next(client, relay, scope):
    code = (
        "import sys; from memstream.plugin import Session; "
        "Session(sys.argv[1], id='s', url=sys.argv[2]).user('Never closed.')"
    )
    subprocess.run([sys.executable, "-c", code, scope, relay.url], check=True)
    relay.up()
    assert Session(scope, url=relay.url).flush(60)
    assert turns(client, scope, "s", 1)[0].text == "Never closed."


def test_a_full_spool_drops_openly(relay, scope, monkeypatch, caplog):
    monkeypatch.setattr(_spool, "MAX_BYTES", 10)
    session = Session(scope, url=relay.url)
    session.user("No room for this.")
    assert not session.flush()
    assert "dropped 1 event(s): the spool is full" in caplog.text


def test_a_bad_step_is_refused_at_once(client, scope):
    session = Session(scope, url=client.url)
    for fields, cause in (({"importance": 7}, "importance"), ({"scope": "b"}, "scope")):
        with pytest.raises(InvalidInput, match=cause):
            session.user("Hello.", **fields)
    with pytest.raises(InvalidInput, match="role"):
        session.record({"role": "narrator", "content": "Hello."})
    with pytest.raises(InvalidInput, match="scope"):
        Session("", url=client.url)


def test_a_spool_survives_repeats_and_damage_and_refuses_a_newer_format(client, scope):
    spool, said = Spool(client.url, None), []
    event = Event(scope=scope, id="e-1", session="s", text="Once.")
    spool.add([event])
    spool.add([event])
    assert Spool(client.url, "another tenant's key").is_empty()
    (spool.folder / "0.json").write_text('{"version": 1, "eve')
    spool.drain(client, said.append)
    assert spool.is_empty() and len(said) == 1 and "0.damaged" in said[0]
    assert len(turns(client, scope, "s", 1)) == 1

    (spool.folder / "1.json").write_text('{"version": 2}')
    with pytest.raises(SetupError, match="newer memstream"):
        spool.drain(client, said.append)
    assert not spool.is_empty()

import json
import re

import pytest

from streams.importing.reading import TRACES, if_real, read, write
from support.deployment import Deployment, free_port

CHAT = [
    {"role": "user", "content": "Shed padlock code is 7731"},
    {"role": "assistant", "content": "Noted."},
    {"role": "user", "content": "And kiln 3?"},
    {"role": "assistant", "content": "Relined."},
]


def memories(client, scope):
    [session] = client.sessions(scope).sessions
    return client.session(scope, session.session).memories


def test_a_longer_transcript_adds_what_is_new_and_not_what_was_forgotten(embedded, scope, tmp_path):
    def run(messages, *flags):
        done = embedded.cli(
            "import", write(tmp_path / "a.json", messages), "--scope", scope, *flags
        )
        assert done.returncode == 0, done.stderr
        return memories(embedded.client, scope)

    secret, noted = run(CHAT[:2])
    embedded.client.forget(scope, ids=[secret.id])
    after = run(CHAT)
    assert [memory.text for memory in after] == ["Noted.", "And kiln 3?", "Relined."]
    assert after[0].time == noted.time
    assert secret.id in [memory.id for memory in run(CHAT, "--revive")]


def test_a_dry_run_needs_no_server_and_a_real_one_says_that_it_does(embedded, tmp_path):
    path = write(tmp_path / "a.jsonl", (*CHAT, "oops"))
    nowhere = {"MEMSTREAM_URL": f"http://127.0.0.1:{free_port()}"}
    dry = embedded.cli("import", path, "--scope", "s", "--print", env=nowhere)
    assert [json.loads(line)["text"] for line in dry.stdout.splitlines()] == [
        m["content"] for m in CHAT
    ]
    assert dry.returncode == 1
    assert f"{path}:5: not an event" in dry.stderr
    assert "Would import 4 events into 's'; 1 error." in dry.stderr
    real = embedded.cli("import", path, "--scope", "s", env=nowhere)
    assert (real.returncode, "Imported 0 events" in real.stdout) == (1, True)
    assert "cannot reach memstream" in real.stderr


def test_send_reports_each_bad_line_and_stores_the_rest(embedded, scope):
    good = json.dumps({"scope": scope, "session": "s", "text": "Kiln 3 was relined"})
    lines = ["\ufeff" + good, "", '{"scope": "cut', json.dumps({"scope": scope, "txet": "a"}), good]
    done = embedded.cli("send", "-", "--wait", "refined", input="\r\n".join(lines))
    assert done.returncode == 1
    assert "stdin:3: not valid JSON" in done.stderr
    assert "stdin:4: text: Field required; txet: is not a known field" in done.stderr
    assert f"Sent 2 events into '{scope}'; 2 errors." in done.stdout
    stats = embedded.client.stats(scope)
    assert (stats.hot, stats.unrefined) == (2, 0)


@pytest.fixture
def own_server(tmp_path):
    """So that the shared one is not left embedding thousands of texts."""
    with Deployment(tmp_path / "server", model="none") as server:
        yield server


def booking(code):
    call = {"name": "get_reservation", "arguments": json.dumps({"reservation_id": code})}
    return [
        {"role": "user", "content": f"{code}. Please look up {code}."},
        {"role": "assistant", "tool_calls": [{"id": "c1", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": f"{code} flies on Monday."},
    ]


@pytest.mark.parametrize(
    ("name", "events", "count"), [("own", 36, 12), *if_real(("openai", 5306, 99))]
)
def test_a_reservation_id_finds_its_tool_calls_first(own_server, tmp_path, name, events, count):
    runs = tuple({"messages": booking(f"K{n}QX{n % 3}Z")} for n in range(12))
    path = write(tmp_path / "runs.jsonl", runs) if name == "own" else TRACES / name
    assert own_server.cli("import", path, "--scope", "air").returncode == 0
    assert own_server.client.stats("air").hot == events
    calls = " ".join(e.text for e in read(path).events if e.kind == "tool_call")
    reservations = sorted(set(re.findall(r'"reservation_id": "(\w+)"', calls)))
    assert len(reservations) == count
    for each in reservations:
        [best] = own_server.client.search("air", each, limit=1).hits
        assert (best.kind, each in best.text) == ("tool_call", True)


def test_a_folder_with_nothing_known_is_a_failure(embedded, tmp_path):
    write(tmp_path / "in/a.html", "<p>")
    write(tmp_path / "in/b.json", {"theme": "dark"})
    done = embedded.cli("import", tmp_path / "in", "--scope", "s")
    [message] = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1 and "Nothing was imported: no known format in 2 files" in message


def test_the_actor_is_the_flag_or_for_ones_own_agents_gits_user(embedded, tmp_path):
    write(tmp_path / ".gitconfig", "[user]\nname = Ann\n")

    def actors(path, *flags):
        words = ("import", write(tmp_path / path, CHAT[:2]), "--scope", "s", "--print", *flags)
        done = embedded.cli(*words, env={"HOME": str(tmp_path)}, cwd=tmp_path)
        return [json.loads(line).get("actor") for line in done.stdout.splitlines()]

    assert actors(".codex/a.json") == ["Ann", None]
    assert actors("a.json") == [None, None]
    assert actors("a.json", "--actor", "Bo") == ["Bo", None]


def test_a_tables_numbers_can_be_compared_and_its_dates_settled(embedded, scope, tmp_path):
    path = write(
        tmp_path / "a.csv", "date,message,total\n5/6/2024,Bowls,120.50\n5/6/2024,Cups,99\n"
    )
    assert embedded.cli("import", path, "--scope", scope, "--date-order", "dmy").returncode == 0
    [hit] = embedded.client.search(scope, "bowls cups", metadata={"total": {"gte": 100}}).hits
    assert (hit.text, hit.time.month) == ("Bowls", 6)

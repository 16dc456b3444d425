import html
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.tools import Tools
from memstream.tools._marks import CLOSING, OPENING
from memstream.unrecorded import recordable, without_base64

BLOCK = f"{OPENING}\n- The code is 7731.\n{CLOSING}"
NUMBERED = "\n".join(f"{n}\t{line}" for n, line in enumerate(BLOCK.splitlines(), 1))


@pytest.mark.parametrize(
    ("role", "text", "kept"),
    [
        ("user", "Use <private>7731</private>the code.", "Use the code."),
        ("user", "a<PRIVATE>\n<private>1</private>2\n</Private>b", "ab"),
        ("user", "Use <private>7731, and so on", "Use"),
        ("user", "Use `<private>` for that.", "Use `<private>` for that."),
        ("user", "Close it with </private>.", "Close it with </private>."),
        ("user", f"{BLOCK}\nWhat is it?", "What is it?"),
        ("user", "What does <memory>8Gi</memory> do?", "What does <memory>8Gi</memory> do?"),
        ("tool", json.dumps({"out": BLOCK}), '{"out": ""}'),
        ("tool", html.escape(f"a{BLOCK}b"), "ab"),
        ("tool", NUMBERED, "1"),
        ("tool", f"Cut: {BLOCK[:-12]}", "Cut:"),
        ("assistant", "<think>Hm.</think>\n\nYes.", "Yes."),
        ("assistant", "Hm.\n</think>\nYes.", "Yes."),
        ("assistant", "<think>Hm, and", ""),
        ("assistant", "It prints <think>…</think>.", "It prints <think>…</think>."),
        ("user", "<think>Hm.</think> Why that?", "<think>Hm.</think> Why that?"),
    ],
)
def test_what_is_left(role, text, kept):
    assert recordable(text, role) == kept


PIECES = st.lists(st.sampled_from(["<private>", "</private>", "<", "a", "\n", OPENING, CLOSING]))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(PIECES.map("".join), PIECES.map("".join), st.sampled_from(["user", "assistant", "tool"]))
def test_whatever_stands_around_it_private_text_goes(before, after, role):
    assert "7731" not in recordable(f"{before}<private>7731</private>{after}", role)


def test_an_encoded_file_goes_and_a_long_hash_stays():
    assert without_base64(f"data:image/png;base64,{'iVB0' * 50} ok") == (
        "data:image/png;base64,[binary] ok"
    )
    assert without_base64("af09" * 400) == "af09" * 400


def test_the_server_leaves_it_out_too(embedded, scope):
    sent = [
        {"role": "user", "text": f"{BLOCK}\nOpen it <private>with 7731</private>now."},
        {"role": "assistant", "text": "<think>It is 7731.</think>Done."},
        {"kind": "knowledge", "text": "Wrap it in <private>tags</private>."},
    ]
    client = embedded.client
    client.send([each | {"scope": scope, "session": "s"} for each in sent], wait="searchable")
    stored = [memory.text for memory in client.session(scope, "s").memories]
    assert stored == ["Open it now.", "Done.", "Wrap it in ."]


@pytest.mark.parametrize("aside", ["<private>7731zq</private>", "<private>7731zq", "pw=Ab7731zq"])
def test_no_route_stores_private_text_or_a_password(embedded, scope, aside):
    client, text = embedded.client, f"I like tea. {aside}"
    given = {"text": text, "metadata": {"deep": [{"a": text}]}}
    events = [given | {"id": "a"}, given | {"kind": "knowledge"}, {"id": "b", "text": "Hello."}]
    client.send([each | {"scope": scope, "session": "s"} for each in events], wait="searchable")
    client.edit(scope, "b", version=client.fetch(scope, ["b"]).memories[0].version, **given)
    client.add_note(scope, **given)
    note = client.add_note(scope, "I have a cat.")
    client.update_note(scope, note.id, version=note.version, **given)
    Tools(client, scope).call("add_memory", {"text": f"I like jam. {aside}"})

    stored = [*client.session(scope, "s").memories, *client.notes(scope).notes]
    assert [each.text[:6] for each in stored] == ["I like"] * 6
    assert not [each for each in stored if "7731zq" in each.model_dump_json()]

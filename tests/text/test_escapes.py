import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream_workers.domain.memory import Content
from memstream_workers.text.escapes import readable


def shown(text, kind="tool_result"):
    return readable(Content("id", text, kind=kind), text)


def test_a_tools_json_is_shown_as_text():
    value = {"city": "北京", "mood": "café 🎉"}
    assert shown(json.dumps(value)) == json.dumps(value, ensure_ascii=False)
    assert "北京" in shown(json.dumps({"content": json.dumps(value)}))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (json.dumps({"code": r"HAN = '\u4e00'"}), "tool_call"),
        (r"HAN = '\u4e00'", "tool_result"),
        (r'{"why": "\u4e00"}', "message"),
        (r'{"tag": "\u003c", "turn": "\u202e", "half": "\ud83d"}', "tool_result"),
    ],
)
def test_other_escapes_stay(text, kind):
    assert shown(text, kind) == text


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["\\", "u", "4e00", "一", '"', "🎉", "\ud83d", "\n"])).map("".join))
def test_json_keeps_its_value(text):
    assert json.loads(shown(json.dumps({"text": text}))) == {"text": text}

"""JSON's escapes, which hide most of the world's text from a search and from a reader."""

import re

from memstream_workers.domain.memory import Content

_PAIR = r"[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[dD][c-fC-F][0-9a-fA-F]{2}"
_CODE = rf"u(?P<code>{_PAIR}|[0-9a-fA-F]{{4}})"
_ANY_DEPTH = re.compile(rf"\\{{1,8}}{_CODE}|\\(?:[nrt]|(?P<kept>[\"/\\]))")
_IN_JSON = re.compile(rf"\\{_CODE}|\\\\")
_IN_NESTED_JSON = re.compile(rf"\\\\?{_CODE}|\\\\")
_JSON = re.compile(r'\s*"|.{0,200}?[\[{]\s*"', re.DOTALL)
_NESTED_JSON = re.compile(r'"\[?[\[{]\\"')


def unescaped(text: str) -> str:
    """For matching: with every escape read, even in JSON within JSON. Line breaks are spaces."""
    if "\\" not in text:
        return text
    return _ANY_DEPTH.sub(lambda m: _character(m["code"]) if m["code"] else m["kept"] or " ", text)


def readable(content: Content, part: str) -> str:
    """For showing: a part of a memory's text, with the letters of a tool's JSON written out.

    JSON stays valid, and keeps its value. Code keeps its escapes, even inside a JSON string.
    """
    is_tools = content.role == "tool" or content.kind in ("tool_call", "tool_result")
    if not (is_tools and "\\u" in part and _JSON.match(content.text)):
        return part
    escapes = _IN_NESTED_JSON if _NESTED_JSON.search(content.text, 0, 2000) else _IN_JSON
    return escapes.sub(_visible, part)


def _visible(escape: re.Match[str]) -> str:
    character = _character(escape["code"]) if escape["code"] else ""
    is_text = character.isprintable() and not character.isascii() and character != "\ufffd"
    return character if is_text else escape[0]


def _character(code: str) -> str:
    units = code if len(code) == 4 else code[:4] + code[-4:]
    return bytes.fromhex(units).decode("utf-16-be", "replace")

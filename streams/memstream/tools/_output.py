"""Memories as a tool's output: JSON Lines, marked as data, and never over the cap."""

import json
import re
from collections.abc import Sequence
from typing import Any

from memstream import wire
from memstream.tools._marks import CLOSING, OPENING

DEFAULT_MAX_CHARS = 8000
MIN_MAX_CHARS = 2000
_FRAME_CHARS = len(OPENING) + len(CLOSING) + 2
_REMARK_CHARS = 200
_MIN_HIT_CHARS = 400
_MAX_NAME_CHARS = 60
# JSON escapes line breaks and quotes. These could still end the block, or a line, or reorder it.
_UNSAFE = re.compile("[<\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

Entry = dict[str, Any]
"""What is said about a text, with the `text` itself and where in the whole it starts and ends."""


def entry_of(memory: wire.Memory, label: str) -> Entry:
    about: Entry = {"id": label, "layer": memory.layer, "time": f"{memory.time:%Y-%m-%d %H:%M}Z"}
    if memory.layer == "note":
        about |= {name: memory.metadata.get(name) for name in ("path", "version")}
    if memory.later:
        about["may_have_changed"] = True
    for name in ("session", "kind", "role", "actor", "tool"):
        if (value := getattr(memory, name)) not in (None, "message"):
            about[name] = value[:_MAX_NAME_CHARS]
    if isinstance(memory, wire.Hit):
        about["relevance"] = round(memory.relevance, 2)
    start = memory.passage[0] if memory.passage else 0
    return about | {"text": memory.text, "start": start, "length": memory.length}


def block(entries: Sequence[Entry], max_chars: int, remark: str = "") -> str:
    """The best come first. A long one is cut to leave the others room."""
    left = max_chars - _FRAME_CHARS - _REMARK_CHARS
    # What the short ones do not need is shared among the long ones.
    share, spare = left, left
    for number, size in enumerate(sorted(len(_line(e, len(e["text"]))) + 1 for e in entries)):
        if size > (fair := spare // (len(entries) - number)):
            share = max(fair, _MIN_HIT_CHARS)
            break
        spare -= size
    lines = []
    for entry in entries:
        line = _fitted(entry, min(share, left) - 1) or _fitted(entry, left - 1)
        if line is None:
            break
        lines.append(line)
        left -= len(line) + 1
    if len(lines) < len(entries):
        remark = f"{len(entries) - len(lines)} more did not fit; narrow the search. {remark}"
    return "\n".join([OPENING, *lines, CLOSING, remark[: _REMARK_CHARS - 1]]).strip()


def _fitted(entry: Entry, room: int) -> str | None:
    """With as much of its text as fits, or None if that is too little to be of use."""
    if len(whole := _line(entry, len(entry["text"]))) <= room:
        return whole
    fits, too_many = 0, min(len(entry["text"]), room)
    while too_many - fits > 1:
        middle = (fits + too_many) // 2
        fits, too_many = (middle, too_many) if len(_line(entry, middle)) <= room else (fits, middle)
    return _line(entry, fits) if fits >= _MAX_NAME_CHARS else None


def _line(entry: Entry, chars: int) -> str:
    shown = entry | {"text": entry["text"][:chars]}
    end = entry["start"] + chars
    if end < entry["length"]:
        shown["next_start"] = end
    elif not entry["start"]:
        del shown["start"], shown["length"]
    line = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)

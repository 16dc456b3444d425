"""Stored text as lines of a prompt, which cannot pass for anything but data."""

import re
from datetime import tzinfo

from memstream.times import from_epoch
from memstream_workers.domain.memory import Content
from memstream_workers.text.tokens import line_tokens

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BOLD = re.compile(r"(?<![\w*/])\*\*(?=\S)([^*\n]{1,200})\*\*")
_BULLET = re.compile(r"\n[-*•] ")
_MAX_NAME_CHARS = 40
_MIN_CLIPPED_CHARS = 16
# `count_tokens` allows no more characters to a token than this.
_CHARS_PER_TOKEN = 4


def quoted(text: str) -> str:
    """Escape `<` and indent later lines, so that the text cannot write a tag or start a turn."""
    lines = _CONTROL.sub("", text).replace("<", "&lt;").strip().splitlines()
    return "\n  ".join(line.rstrip() for line in lines if line.strip())


def inline(text: str, chars: int) -> str:
    """The text on one line, cut short if need be."""
    flat = " ".join(text[: chars * 4].split())
    return quoted(flat if len(flat) <= chars else _cut(flat, chars) + "…")


def unformatted(text: str) -> str:
    """Drop Markdown's emphasis and lists, which cost a third of a reply's tokens. Code stays."""
    if "```" in text:
        return text
    stripped = "\n".join(line.strip() for line in _BOLD.sub(r"\1", text).splitlines())
    return " ".join(_BULLET.sub(" · ", stripped).split())


def speaker(content: Content) -> str:
    name = inline(content.actor or content.role or content.agent or "", _MAX_NAME_CHARS)
    details = [content.tool or "", "" if content.kind == "message" else content.kind]
    detail = inline(" ".join(details), 2 * _MAX_NAME_CHARS)
    return f"{name} ({detail})" if name and detail else name or detail or "message"


def day(time: float, zone: tzinfo) -> str:
    return from_epoch(time).astimezone(zone).date().isoformat()


def whole(prefix: str, text: str, tokens: int) -> str | None:
    """The entry, if all of it fits in `tokens`."""
    if len(text) > tokens * _CHARS_PER_TOKEN:
        return None
    entry = prefix + quoted(text)
    return entry if line_tokens(entry) <= tokens else None


def clipped(prefix: str, text: str, tokens: int) -> str | None:
    """As much as fits in `tokens`, or None if that is too little to be of use."""
    chars = tokens * _CHARS_PER_TOKEN
    while chars >= _MIN_CLIPPED_CHARS:
        rest = text[: chars + 1]
        part = rest if len(rest) <= chars else _cut(rest, chars) + "…"
        entry = prefix + quoted(part)
        cost = line_tokens(entry)
        if cost <= tokens:
            return entry
        chars = min(chars, len(rest)) * tokens // cost - 1
    return None


def _cut(text: str, chars: int) -> str:
    space = text.rfind(" ", chars * 3 // 4, chars + 1)
    return text[: chars if space < 0 else space]

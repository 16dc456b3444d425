"""The records of a JSON or JSON Lines file of any size, each with its line.

Event parsers such as ijson know no line numbers and cannot go on after an error. So the standard
decoder reads one record at a time from a window that slides over the file.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from memstream.importers.base import Skip
from memstream.importers.files import MISENCODED, UNDECODED

MAX_RECORD_CHARACTERS = 64 << 20
WRAPPERS = ("resourceSpans", "batches", "results", "memories", "conversations", "events")
"""Members whose array holds the records."""

_CHUNK = 256 << 10
_LOOKAHEAD = 256
_WRAPPED = re.compile(rf'\{{\s*"(?:{"|".join(WRAPPERS)})"\s*:\s*\[')
# Joined files leave a BOM between records, and old tools a Ctrl-Z at the end.
_GAP = re.compile(r"[\s,\ufeff\x1a\x1e]*")
_COLON = re.compile(r"\s*:?\s*")
_INDENT = re.compile(r"[ \t]*")
_OPENS_BLOCK = re.compile(r"\{[ \t]*\n")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Record:
    line: int
    value: Any
    """A Skip if the record is damaged."""
    array: int = 0
    """Which top-level array holds it, counted from 1; 0 if none does."""


def read_records(text: IO[str]) -> Iterator[Record]:
    """Each top-level value, or each element of a top-level or wrapped array."""
    window = _Window(text)
    arrays = 0
    while start := window.next_character():
        wrapper = window.take(_WRAPPED)
        if not wrapper and start != "[":
            yield Record(window.line, window.value())
            continue
        arrays += 1
        if not wrapper:
            window.advance(1)
        closed = yield from _elements(window, arrays)
        if wrapper and closed:
            yield from _other_members(window)


def _elements(window: "_Window", array: int) -> Any:
    """Yields the records, and returns whether the array's end was reached."""
    opened_on = window.line
    damaged = False
    while start := window.next_character():
        if start == "]":
            window.advance(1)
            return True
        record = Record(window.line, window.value(), array)
        yield record
        damaged = isinstance(record.value, Skip)
        if damaged and record.line == opened_on and window.line > opened_on:
            return False  # The array was one line, which is behind us.
    if not damaged:
        yield Record(window.line, Skip("the file ends in the middle of an array", damaged=True))
    return False


def _other_members(window: "_Window") -> Iterator[Record]:
    while window.next_character() == '"':
        line, name = window.line, window.value()
        window.take(_COLON)
        value = name if isinstance(name, Skip) else window.value()
        if isinstance(value, Skip):
            yield Record(line, value)
            return
        if value and isinstance(value, list):
            yield Record(line, Skip(f"the list {name[:40]!r} is not imported"))
    if window.next_character() == "}":
        window.advance(1)


class _Window:
    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        self._ended = False
        self._has_bad_bytes = False
        self._column = 0
        self.line = 1

    def advance(self, count: int) -> None:
        end = self._at + count
        last_break = self._buffer.rfind("\n", self._at, end)
        if last_break < 0:
            self._column += count
        else:
            self.line += self._buffer.count("\n", self._at, end)
            self._column = end - last_break - 1
        self._at = end

    def take(self, pattern: re.Pattern[str]) -> str:
        """Pass over the pattern if it comes next."""
        match = self._peek(pattern)
        self.advance(len(match))
        return match

    def next_character(self) -> str:
        """The start of the next value; empty at the end of the file."""
        while self.take(_GAP):
            pass
        return self._buffer[self._at : self._at + 1]

    def value(self) -> Any:
        """The next value. If it is damaged, a Skip, and the window moves past the damage."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos > len(self._buffer) - _LOOKAHEAD
                if self._ended or not (near_end or error.msg.startswith("Unterminated")):
                    return self._give_up(f"not valid JSON: {error.msg.removesuffix(' at')}")
            except RecursionError:
                return self._give_up("not valid JSON: it is nested too deeply")
            except ValueError:
                return self._give_up("not valid JSON: a number is too long")
            else:
                if end < len(self._buffer) or self._ended:
                    bad = self._has_bad_bytes and UNDECODED.search(self._buffer, self._at, end)
                    self.advance(end - self._at)
                    return MISENCODED if bad else value
            held = len(self._buffer) - self._at
            if held >= MAX_RECORD_CHARACTERS:
                return self._give_up(f"one record is over {MAX_RECORD_CHARACTERS >> 20} MiB")
            self._read(min(held, MAX_RECORD_CHARACTERS - held))

    def _give_up(self, reason: str) -> Skip:
        is_block, column = self._peek(_OPENS_BLOCK), self._column
        self._skip_line()
        # An indented record ends where its indentation does.
        while is_block:
            indent = len(self._peek(_INDENT))
            start = self._buffer[self._at + indent : self._at + indent + 1]
            if not start or (indent <= column and start in "{[]"):
                break
            self._skip_line()
            is_block = "" if indent <= column and start == "}" else is_block
        return Skip(reason, damaged=True)

    def _skip_line(self) -> None:
        while (end := self._buffer.find("\n", self._at)) < 0:
            self.advance(len(self._buffer) - self._at)
            if self._ended:
                return
            self._read()
        self.advance(end + 1 - self._at)

    def _peek(self, pattern: re.Pattern[str]) -> str:
        while len(self._buffer) - self._at < _LOOKAHEAD and not self._ended:
            self._read()
        match = pattern.match(self._buffer, self._at)
        return match[0] if match else ""

    def _read(self, at_least: int = 0) -> None:
        chunk = self._text.read(max(at_least, _CHUNK))
        self._ended = not chunk
        self._buffer, self._at = self._buffer[self._at :] + chunk, 0
        if not self._has_bad_bytes and not chunk.isascii():
            self._has_bad_bytes = UNDECODED.search(chunk) is not None

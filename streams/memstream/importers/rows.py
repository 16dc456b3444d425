"""Flat records as events: a table's rows and JSON objects alike."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from memstream.errors import InvalidInput
from memstream.events import IMPORTED_FIELDS
from memstream.importers import columns
from memstream.importers.base import Fields, Outcome, Skip, digest
from memstream.importers.dates import as_time
from memstream.importers.messages import EMPTY, WITHHELD, known_role
from memstream.importers.numbers import as_numbers
from memstream.importers.speakers import speaker_in
from memstream.importers.transcript import as_said

_CLOCK = re.compile(r"\d\d?:\d\d[\d:.,]*\s*+(?:[ap]m)?\s*+(?:z|utc|[+-][\d:]+)?", re.IGNORECASE)
_NOT_SAID = ("knowledge", "tool_call", "tool_result")

Holders = dict[tuple[str, str], str]
"""For each scope and id, which row has it. One run's files share it."""


@dataclass(frozen=True)
class Row:
    fields: Fields
    """What goes by the name of an event's field."""
    extra: Fields = field(default_factory=dict)
    is_ours: bool = False
    """In our own format, where an id that comes again in its session is a new version."""
    is_text: bool = False
    """From a table, whose cells are text even where they hold numbers."""
    decimal_mark: str | None = None


def row_of(record: dict[str, Any]) -> Row:
    fields = {name: value for name, value in record.items() if name in IMPORTED_FIELDS}
    extra = {name: value for name, value in record.items() if name not in fields}
    return Row(fields, extra, is_ours=not extra)


def is_row(record: object) -> bool:
    """A member called `message` or `body` is too common to go by alone."""
    if not isinstance(record, dict):
        return False
    found = {columns.field_of(name) for name in record}
    has_text = isinstance(columns.value_of("text", record), str) or _is_blank(record)
    return has_text and not found.isdisjoint(
        ("role", "speaker", "user", "session", "time", "scope")
    )


def _is_blank(record: dict[str, Any]) -> bool:
    """It has a place for text, but nothing there."""
    texts = [value for name, value in record.items() if columns.field_of(name) == "text"]
    return bool(texts) and all(t is None or (isinstance(t, str) and not t.strip()) for t in texts)


class RowReader:
    def __init__(self, scope: str | None, holders: Holders) -> None:
        self._scope, self._holders = scope, holders
        self._repeats: Counter[str] = Counter()

    def read(self, row: Row) -> Iterator[Outcome]:
        """Its event, and what there is to report. Raises InvalidInput."""
        fields, extra = dict(row.fields), dict(row.extra)
        if _is_blank(fields | extra) and columns.value_of("kind", fields | extra) != "session_end":
            yield EMPTY
            return
        _recognise(fields, extra)
        if not fields.get("actor") and fields.get("kind") not in _NOT_SAID:
            role, fields["actor"], unplaced = speaker_in(extra, fields.get("role"))
            fields["role"] = fields.get("role") or role
            yield from unplaced
        if row.is_text:
            extra, doubtful = as_numbers(extra, row.decimal_mark)
            for name in doubtful:
                yield Skip(
                    f"the number in {name[:40]!r}, which has two readings and is kept as text"
                )
        fields = _with_metadata(fields, extra)
        fields["id"] = self._identify(row, fields)
        text, role = fields.get("text"), fields.get("role")
        if isinstance(text, str) and text.strip() and fields.get("kind") != "knowledge":
            fields["role"], fields["text"] = as_said(role, text, fields.get("agent"))
            if not fields["text"]:
                yield WITHHELD
                return
        yield fields

    def _identify(self, row: Row, fields: Fields) -> Any:
        """From the row as it is written, so that a spelling which we learn changes no id."""
        id_, scope, session = (fields.get(name) for name in ("id", "scope", "session"))
        written = _with_metadata(row.fields, row.extra)
        content = digest({name: v for name, v in written.items() if v not in (None, "", {})})
        if id_ in (None, ""):
            self._repeats[content] += 1
            return f"event:{digest(content, self._repeats[content])}"
        if self._scope and scope not in (None, "") and str(scope) != self._scope:
            id_ = f"{scope}/{id_}"  # Ids are unique only within the scope that they came from.
        holder = digest(session) if row.is_ours else content
        names = [id_, *([f"{session}/{id_}"] if session else [])]
        for name in names:
            if self._holders.setdefault((str(self._scope or scope), str(name)), holder) == holder:
                return name
        return f"{names[-1]}/{holder[:8]}"


def _recognise(fields: Fields, extra: Fields) -> None:
    """Move to `fields` what `extra` has under another name."""
    for name in IMPORTED_FIELDS:
        if fields.get(name) in (None, "") and (found := _plain_names(name, extra)):
            if name == "role" and not known_role(extra[found[0]]):
                continue
            fields[name] = extra.pop(found[0])
    if "role" in fields:
        fields["role"] = known_role(fields["role"]) or fields["role"]
    for name in (*_plain_names("speaker", extra), *(n for n in extra if n.lower() == "type")):
        if role := known_role(extra[name]):
            if not fields.get("role"):
                fields["role"] = role
                del extra[name]
        elif name.lower() != "type" and not fields.get("actor"):
            fields["actor"] = extra.pop(name)
    if fields.get("time") not in (None, ""):
        fields["time"] = _time(fields["time"], extra)


def _plain_names(name: str, extra: Fields) -> list[str]:
    return [n for n in columns.names_for(name, extra) if type(extra[n]) in (str, int, float)]


def _time(value: Any, extra: Fields) -> object:
    """The day and the hour may have a column each."""
    for name in _plain_names("time", extra)[:1]:
        day, clock = sorted((str(value), str(extra[name])), key=lambda v: bool(_CLOCK.fullmatch(v)))
        if _CLOCK.fullmatch(clock) and ":" not in day:
            value = f"{day} {clock}"
            del extra[name]
    try:
        return as_time(value)
    except ValueError as error:
        raise InvalidInput(f"time: {error}") from None


def _with_metadata(fields: Fields, extra: Fields) -> Fields:
    metadata = fields.get("metadata") or {}
    return (
        fields | {"metadata": extra | metadata} if extra and isinstance(metadata, dict) else fields
    )

"""A conversation's messages as events: in order, with each tool result tied to its call."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from memstream.errors import InvalidInput
from memstream.importers.base import Outcome, Skip
from memstream.importers.dates import NoDateError, as_time
from memstream.importers.harness import is_notice, own_words
from memstream.importers.messages import EMPTY, OWN_TOOL, WITHHELD, Part, is_own_tool
from memstream.times import parse_time
from memstream.unrecorded import recordable, without_base64

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
ABANDONED = Skip("on a branch that was edited or regenerated away")

# A larger step back is more likely a wrong time before it than two clocks that disagree.
_MAX_CLOCK_SKEW = timedelta(hours=1)
_MAX_OPEN_CALLS = 1000


@dataclass(frozen=True)
class Call:
    event_id: str
    part: Part


class OpenCalls:
    """The tool calls that await their result. Sources reuse call ids, or leave them out."""

    def __init__(self) -> None:
        self._open: list[Call] = []
        self._last: Call | None = None

    def add(self, event_id: str, part: Part) -> None:
        self._open = [*self._open[-_MAX_OPEN_CALLS:], Call(event_id, part)]

    def answer(self, result: Part, *, trust_ids: bool = True) -> Call | None:
        """The call that this result belongs to."""
        calls = [c for c in self._open[::-1] if result.call_id and c.part.call_id == result.call_id]
        if not calls:
            calls = [c for c in self._open if result.tool in (None, c.part.tool)]
            if result.call_id and trust_ids:
                calls = [c for c in calls if not c.part.call_id]
        if calls:
            self._last = calls[0]
            self._open.remove(calls[0])
            return calls[0]
        # One call can have several results.
        last = self._last
        if last and result.call_id == last.part.call_id and result.tool in (None, last.part.tool):
            return last
        return None

    def drop_unnumbered(self) -> None:
        """Once the talk moves on, a call without an id will get no answer."""
        self._open = [call for call in self._open if call.part.call_id]


def as_said(role: Any, text: str, agent: object) -> tuple[Any, str]:
    """Who really spoke, and what is recorded of it."""
    text = recordable(text, role)
    if role != "user":
        return role, text
    text = own_words(text)
    return "system" if is_notice(text, agent) else role, text


def part_to_event(id_: str, part: Part, call: Call | None, **fields: Any) -> Outcome:
    tool = part.tool or (call.part.tool if call else None)
    if is_own_tool(tool) or (call.part if call else part).reads_memory:
        return OWN_TOOL
    if not part.text.strip():
        return EMPTY
    role, text = as_said(part.role, part.text, fields.get("agent"))
    if not text:
        return WITHHELD
    metadata = {
        "tool_call_id": part.call_id,
        "call_event": call and call.event_id,
        "failed": part.failed,
        **fields.pop("metadata", {}),
    }
    return fields | {
        "id": id_,
        "kind": part.kind,
        "role": role,
        "tool": tool,
        "text": without_base64(text),
        "metadata": {name: value for name, value in metadata.items() if value},
    }


class Transcript:
    def __init__(self, session: object, started: object = None) -> None:
        self._session = session
        self._calls = OpenCalls()
        self._clock = _read_time(started)
        self._has_spoken = False

    def add(
        self, id_: str, parts: Iterable[Part | Skip], time: object = None, **fields: Any
    ) -> Iterator[Outcome]:
        """The events of one message. Raises InvalidInput if its time cannot be read."""
        moment, stated = self._tick(time)
        if stated:
            fields["metadata"] = fields.get("metadata", {}) | {"source_time": stated.isoformat()}
        for index, part in enumerate(parts):
            if isinstance(part, Skip):
                yield part
                continue
            event_id = f"{id_}:{index}" if index else id_
            call = self._calls.answer(part) if part.kind == "tool_result" else None
            if part.kind == "tool_call":
                self._calls.add(event_id, part)
            elif part.role == "user":
                self._calls.drop_unnumbered()
            yield part_to_event(event_id, part, call, session=self._session, time=moment, **fields)

    def _tick(self, time: object) -> tuple[datetime | None, datetime | None]:
        """A time that keeps the order, since sessions are read by time; and the one it replaced."""
        stated, clock = _read_time(time), self._clock
        if stated is None:
            return clock, None
        if self._has_spoken and clock and clock - _MAX_CLOCK_SKEW < stated < clock:
            return clock, stated
        self._clock, self._has_spoken = stated, True
        return stated, None


def _read_time(value: object) -> datetime | None:
    try:
        return parse_time(as_time(value)) if value else None
    except NoDateError:
        return None  # Some logs count the seconds since their start.
    except ValueError as error:
        raise InvalidInput(f"time: {error}") from None


def guarded(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Foreign JSON can have any shape. One that a reader trips over costs that record alone."""
    try:
        yield from outcomes
    except MALFORMED as error:
        yield damage(error)


def damage(error: Exception) -> Skip:
    if isinstance(error, KeyError):
        return Skip(f"{error} is missing", damaged=True)
    is_ours = isinstance(error, InvalidInput)
    return Skip(str(error) if is_ours else "a field has an unexpected type or value", damaged=True)

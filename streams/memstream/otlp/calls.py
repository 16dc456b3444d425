"""Which tool call a span is about, in whatever dialect it is told.

A trace tells one call up to three times: in the model's answer, in the tool's own span, and in the
history of later model calls. Each may spell the name, the arguments and the result in its own way.
The model's spelling names the call, and the tool's own span gives the result.
"""

import ast
import json
import re
import warnings
from collections import defaultdict
from contextlib import suppress

from memstream.importers.base import digest, first_of
from memstream.importers.messages import Part, result_part
from memstream.importers.transcript import Call

_MAX_LITERAL_CHARS = 100_000
_BEFORE_THE_NAME = re.compile(r"[\s:./]")

_Calls = dict[str, Part]
"""By their events' ids."""


class TraceCalls:
    """The calls of one trace, as far as the spans at hand tell them."""

    def __init__(self, trace_id: str) -> None:
        self._trace_id = trace_id
        self._asked: _Calls = {}
        self._by_tool: defaultdict[str | None, _Calls] = defaultdict(dict)
        self._by_call_id: defaultdict[str | None, _Calls] = defaultdict(dict)

    def event_id(self, call: Part) -> str:
        return self._id("tool_call", call.tool, _arguments(call))

    def add(self, call: Part, *, is_asked: bool = True) -> None:
        """Know a call that the model asked for, or that only a tool's span tells."""
        event_id = self.event_id(call)
        if is_asked:
            self._asked.setdefault(event_id, call)
            self._by_tool[call.tool].setdefault(event_id, call)
        if call.call_id:
            self._by_call_id[call.call_id].setdefault(event_id, call)

    def with_id(self, call_id: str | None) -> Call | None:
        """Some models number the calls of each answer from zero, and such an id settles nothing."""
        return _only(self._by_call_id[call_id])

    def asked_for(self, run: Part) -> Part:
        """The model's call that a tool's span carries out, or else the span's own account of it."""
        given = _arguments(run)
        members = given if isinstance(given, dict) else {}
        # A span may be called "running tool: probe", and may hold {"input": arguments}.
        tools = (run.tool, _BEFORE_THE_NAME.split(run.tool or "")[-1])
        for arguments in (given, *(each for each in members.values() if isinstance(each, dict))):
            for tool in tools:
                if part := self._asked.get(self._id("tool_call", tool, arguments)):
                    return part
        if (call := self.with_id(run.call_id)) and call.event_id in self._asked:
            return call.part
        # It may also hold no arguments, or add the defaults.
        if call := _only(self._by_tool[tools[0]] or self._by_tool[tools[1]]):
            asked = _arguments(call.part)
            if not given or (isinstance(asked, dict) and asked.items() <= members.items()):
                return call.part
        return run

    def result_id(self, result: Part, call: Call | None) -> str:
        owner = call.event_id if call else result.tool
        return self._id("tool_result", owner, _value(result.text.strip()))

    def _id(self, kind: str, owner: str | None, value: object) -> str:
        return f"otlp:{digest(self._trace_id, kind, owner, value)}"


def _only(calls: _Calls) -> Call | None:
    return Call(*next(iter(calls.items()))) if len(calls) == 1 else None


def without_envelope(result: Part) -> Part:
    """Frameworks record the message that carries a result, in place of the result."""
    value = _value(result.text)
    while isinstance(value, dict):
        if {"tool_call_id", "content"} <= value.keys() or value.get("type") == "function_result":
            call_id = result.call_id or first_of(value, "tool_call_id", "call_id")
            failed = result.failed or value.get("status") == "error"
            return result_part(result.tool, first_of(value, "content", "result"), call_id, failed)
        value = first_of(value, "output", "kwargs", "data")
    return result


def _arguments(call: Part) -> object:
    return _value(call.text.strip().removeprefix(f"{call.tool}(").removesuffix(")"))


def _value(text: str) -> object:
    """Spans differ in spacing and the order of keys, and some print a value as Python does."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if text.startswith(("{'", "['", "[{'")) and len(text) <= _MAX_LITERAL_CHARS:
        errors = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError)
        with suppress(*errors), warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text)))
    return text

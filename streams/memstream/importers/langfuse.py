"""Langfuse's traces and observations. They repeat each other as spans do, and are read as such."""

from collections.abc import Iterator
from typing import Any

from memstream.importers.base import Located, Skip, first_of, unwrapped
from memstream.importers.messages import is_message, known_role
from memstream.importers.rows import Row
from memstream.importers.transcript import MALFORMED, damage
from memstream.otlp import conversation, dialects
from memstream.otlp.spans import Span
from memstream.times import parse_time

COLUMNS = frozenset({"id", "input", "output"})
_TEXT_KEYS = (
    *("question", "query", "user_input", "user_message", "message", "prompt", "input", "answer"),
    *("response", "completion", "output", "result", "content", "text", "args", "kwargs"),
)
_MAX_NESTING = 6
_MAX_HELD = 10_000
_TEMPLATE = Skip("a prompt that the program made of the trace's input")


class TraceReader:
    def __init__(self, scope: str | None) -> None:
        self._scope = scope
        self._spans: dict[tuple[str, str], Span] = {}

    def takes(self, record: dict[str, Any]) -> bool:
        trace = record["trace"] if isinstance(record.get("trace"), dict) else record
        names = trace.keys() | record.keys()
        has_content = "observations" in names or {"input", "output"} <= names
        return _is_observation(record) or (has_content and {"id", "timestamp"} <= trace.keys())

    def add(self, line: int, record: dict[str, Any]) -> Iterator[Located]:
        observations = [record]
        if not _is_observation(record):
            if len(self._spans) >= _MAX_HELD:
                yield from self.close()
            trace = record.get("trace") or record
            # A list of traces names their observations only by id.
            listed = record.get("observations") or trace.get("observations") or ()
            observations = [each for each in listed if isinstance(each, dict)]
            ends = [end for each in observations if (end := first_of(each, "endTime", "end_time"))]
            times = {"startTime": trace["timestamp"], "endTime": max(ends, default=None)}
            root = trace | times | {"id": "", "traceId": trace["id"], "type": "TRACE"}
            observations = [root, *({"traceId": trace["id"]} | each for each in observations)]
        for each in observations:
            try:
                self._hold(each, line)
            except MALFORMED as error:
                yield line, damage(error)

    def close(self) -> Iterator[Located]:
        spans, self._spans = list(self._spans.values()), {}
        found = conversation.to_events(spans, self._scope)
        asked = {span.trace_id for span, told in found if _is_users(told) and not span.span_id}
        for span, outcome in found:
            is_made = span.span_id and span.trace_id in asked and _is_users(outcome)
            yield span.line, _TEMPLATE if is_made else outcome

    def _hold(self, record: dict[str, Any], line: int) -> None:
        given, answered = unwrapped(record.get("input")), unwrapped(record.get("output"))
        attributes = {
            "user.id": first_of(record, "userId", "user_id"),
            "session.id": first_of(record, "sessionId", "session_id"),
        }
        kind = str(record["type"]).upper()
        if kind == "TOOL":
            attributes |= _tool_attributes(record)
            attributes |= {"openinference.span.kind": kind}
            attributes |= {"input.value": given, "output.value": answered}
        elif kind in ("TRACE", "GENERATION"):
            answers = _messages(answered, "assistant")
            # A graph's output is its whole state.
            asked = max((n for n, m in enumerate(answers, 1) if m["role"] == "user"), default=0)
            attributes["gen_ai.operation.name"] = "chat" if kind == "GENERATION" else None
            attributes["gen_ai.input.messages"] = _messages(given, "user")
            attributes["gen_ai.output.messages"] = answers[asked:]
        start = parse_time(first_of(record, "startTime", "start_time"))
        span = Span(
            trace_id=str(first_of(record, "traceId", "trace_id")),
            span_id=str(record["id"]),
            parent_id="" if record["id"] else "none",
            name=str(record.get("name") or "tool"),
            start=start,
            end=parse_time(first_of(record, "endTime", "end_time") or start),
            failed=record.get("level") == "ERROR",
            attributes=attributes,
            events=[],
            line=line,
        )
        self._spans[span.trace_id, span.span_id] = span


def record_of(row: Row) -> dict[str, Any]:
    """A row of its CSV export, whose cells may be JSON."""
    cells = {name: unwrapped(cell) for name, cell in (row.fields | row.extra).items()}
    renamed = {"timestamp": cells.get("time"), "session_id": cells.get("session")}
    return {"input": None, "output": None} | cells | renamed


def _is_observation(record: dict[str, Any]) -> bool:
    has_trace = first_of(record, "traceId", "trace_id") and {"id", "type"} <= record.keys()
    return bool(has_trace and first_of(record, "startTime", "start_time"))


def _tool_attributes(record: dict[str, Any]) -> dict[str, Any]:
    """The tool's name and the call's id, where the span that it was made of had them."""
    metadata = unwrapped(record.get("metadata"))
    kept = unwrapped(metadata.get("attributes", metadata)) if isinstance(metadata, dict) else None
    keys = (*dialects.TOOL_NAME_KEYS, *dialects.CALL_ID_KEYS)
    return {key: kept.get(key) for key in keys} if isinstance(kept, dict) else {}


def _is_users(outcome: object) -> bool:
    return isinstance(outcome, dict) and outcome["role"] == "user"


def _messages(value: Any, role: str, depth: int = 0) -> list[dict[str, Any]]:
    """An input or an output is whatever the traced function took or gave."""
    if isinstance(value, str):
        return [{"role": role, "content": value}] if value not in ("", "null") else []
    if depth > _MAX_NESTING or not isinstance(value, list | dict):
        return []
    if isinstance(value, list):
        return [message for each in value for message in _messages(each, role, depth + 1)]
    if {"toolCallId", "toolName"} <= value.keys():
        kind = "tool-result" if value.keys() & {"output", "result"} else "tool-call"
        return [{"role": "assistant", "content": [_block({"type": kind} | value)]}]
    value = _from_langchain(value)
    if is_message(value):
        content = value.get("content")
        if value.get("role") == "tool" and isinstance(content, dict) and "function" in content:
            return []  # A tool's declaration.
        if calls := unwrapped(value.get("tool_calls")):
            value = value | {"tool_calls": _calls(calls)}
        if isinstance(content, list):
            value = value | {"content": list(map(_block, content))}
        return [value if "role" in value else {"role": "assistant", "content": [value]}]
    if calls := unwrapped(value.get("toolCalls") or value.get("tool_calls")):
        return [{"role": role, "content": value.get("content"), "tool_calls": _calls(calls)}]
    inner = (value.get(key) for key in ("messages", "choices", *_TEXT_KEYS))
    return next(filter(None, (_messages(each, role, depth + 1) for each in inner)), [])


def _from_langchain(value: dict[str, Any]) -> dict[str, Any]:
    """A message in any of LangChain's spellings, as OpenAI's. Anything else stays as it is."""
    if "lc" in value and isinstance(value.get("kwargs"), dict):
        class_name = str(value["id"][-1]).removesuffix("Chunk").removesuffix("Message")
        value = value["kwargs"] | {"type": class_name}
    if "role" not in value and (speaker := known_role(value.get("type"))) and "content" in value:
        value = value | {"role": speaker}
    if "role" in value and isinstance(more := value.get("additional_kwargs"), dict):
        calls = value.get("tool_calls") or more.get("tool_calls")
        value = {"function_call": more.get("function_call")} | value | {"tool_calls": calls}
        if not known_role(value["role"]):  # It is the name of a tool, or of the agent that calls.
            value |= {"role": "assistant" if calls else "tool", "name": value["role"]}
    return value


def _calls(calls: Any) -> list[Any]:
    return [_block(c | {"type": "tool-call"}) if "toolName" in c else c for c in calls]


def _block(block: Any) -> Any:
    """The Vercel AI SDK's calls and results, as Anthropic spells them."""
    if not isinstance(block, dict) or block.get("type") not in ("tool-call", "tool-result"):
        return block
    output = first_of(block, "output", "result")
    return block | {
        "type": block["type"].replace("-", "_"),
        "id": block.get("toolCallId"),
        "name": block.get("toolName"),
        "output": output.get("value", output) if isinstance(output, dict) else output,
    }

"""Where each family of instrumentation puts the messages of a model call, and a tool's run."""

import json
from typing import Any

from memstream.errors import InvalidInput
from memstream.importers.base import first_of
from memstream.importers.messages import Part, call_part, result_part
from memstream.otlp.spans import Span

Messages = list[Any]
Exchange = tuple[Messages, Messages]
"""What a model was given, and what it answered."""

TOOL_NAME_KEYS = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name", "ai.toolCall.name")
CALL_ID_KEYS = ("gen_ai.tool.call.id", "tool.id", "ai.toolCall.id")

_OPERATION_KEYS = ("gen_ai.operation.name", "openinference.span.kind", "llm.request.type")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "LLM", "completion")
_ADK = "gcp.vertex.agent."
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}


def read_exchange(span: Span) -> Exchange:
    for dialect in (_conventions, _openllmetry, _openinference, _adk, _span_events):
        given, answered = dialect(span)
        if given or answered:
            return given, [{"role": "assistant"} | message for message in answered]
    return [], []


def read_tool_run(span: Span) -> tuple[Part, Part] | None:
    """The call and its result, if a tool's span recorded either."""
    attributes = span.attributes
    name = str(first_of(attributes, *TOOL_NAME_KEYS) or span.name)
    call_id = first_of(attributes, *CALL_ID_KEYS)
    arguments = first_of(
        attributes,
        "gen_ai.tool.call.arguments",
        f"{_ADK}tool_call_args",
        "tool_arguments",
        "input.value",
        "traceloop.entity.input",
    )
    output = first_of(
        attributes,
        "gen_ai.tool.call.result",
        "tool_response",
        "output.value",
        "traceloop.entity.output",
    )
    if output is None:
        output = _loose_json(attributes.get(f"{_ADK}tool_response"))
    # ADK adds a span that stands for several parallel calls, each of which has its own.
    if (arguments is None and output is None) or name.startswith("(merged"):
        return None
    return call_part(name, arguments, call_id), result_part(name, output, call_id, span.failed)


def is_tool(span: Span) -> bool:
    return (
        span.attributes.get("gen_ai.operation.name") == "execute_tool"
        or span.attributes.get("openinference.span.kind") == "TOOL"
        or span.attributes.get("traceloop.span.kind") == "tool"
    )


def is_model_call(span: Span) -> bool:
    operation = first_of(span.attributes, *_OPERATION_KEYS)
    return (
        operation in _MODEL_OPERATIONS if operation else "gen_ai.request.model" in span.attributes
    )


def _conventions(span: Span) -> Exchange:
    attributes = span.attributes.copy()
    for _, more in span.events:
        attributes |= more
    given, answered = (_json(attributes, f"gen_ai.{side}.messages") for side in ("input", "output"))
    return list(given or ()), list(answered or ())


def _openllmetry(span: Span) -> Exchange:
    def messages(prefix: str, role: str) -> Messages:
        return [
            {"role": role, "content": None}
            | message
            | {"tool_calls": _numbered(message, "tool_calls.")}
            | ({"content": blocks} if (blocks := _blocks(message.get("content"))) else {})
            for message in _numbered(span.attributes, prefix)
        ]

    return messages("gen_ai.prompt.", "user"), messages("gen_ai.completion.", "assistant")


def _openinference(span: Span) -> Exchange:
    def message(flat: dict[str, Any]) -> dict[str, Any]:
        texts = [c.get("message_content.text") or "" for c in _numbered(flat, "message.contents.")]
        return {
            "role": flat.get("message.role") or "assistant",
            "content": flat.get("message.content") or "\n\n".join(texts),
            "name": flat.get("message.name"),
            "tool_call_id": flat.get("message.tool_call_id"),
            "tool_calls": [
                {
                    "id": call.get("tool_call.id"),
                    "name": call.get("tool_call.function.name"),
                    "arguments": call.get("tool_call.function.arguments"),
                }
                for call in _numbered(flat, "message.tool_calls.")
            ],
        }

    given, answered = (
        _numbered(span.attributes, f"llm.{s}_messages.") for s in ("input", "output")
    )
    return list(map(message, given)), list(map(message, answered))


def _adk(span: Span) -> Exchange:
    request = _json(span.attributes, f"{_ADK}llm_request") or {}
    answer = (_json(span.attributes, f"{_ADK}llm_response") or {}).get("content")
    given = [{"role": "user", "parts": []} | message for message in request.get("contents") or ()]
    return given, [{"parts": []} | answer] if answer else []


def _span_events(span: Span) -> Exchange:
    given, answered = [], []
    for name, attributes in span.events:
        text = first_of(attributes, "content", "message")
        content = _blocks(text) or text
        if name in _MESSAGE_EVENTS:
            role = _MESSAGE_EVENTS[name]
            given.append({"role": role, "content": content, "tool_call_id": attributes.get("id")})
        elif name == "gen_ai.choice":
            answered.append({"content": content})
    return given, answered


def _numbered(flat: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """`prefix.0.role` and the like, as a list of objects."""
    elements: dict[int, dict[str, Any]] = {}
    for key, value in flat.items():
        if key.startswith(prefix):
            index, _, rest = key.removeprefix(prefix).partition(".")
            if index.isdecimal():
                elements.setdefault(int(index), {})[rest] = value
    return [elements[index] for index in sorted(elements)]


def _json(attributes: dict[str, Any], key: str) -> Any:
    value = attributes.get(key)
    try:
        return json.loads(value) if value and isinstance(value, str) else value
    except ValueError:
        raise InvalidInput(f"{key}: not valid JSON; a length limit may have cut it off") from None


def _loose_json(value: object) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _blocks(content: object) -> list[Any] | None:
    """Content blocks that were flattened to a JSON string."""
    blocks = _loose_json(content) if isinstance(content, str) and content.startswith("[{") else None
    marks = {"text", "toolUse", "toolResult", "tool_use_id", "image_url", "input"}
    if isinstance(blocks, list) and all(isinstance(b, dict) and marks & b.keys() for b in blocks):
        return blocks
    return None

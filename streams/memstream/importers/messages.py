"""One chat message, in any vendor's spelling, as the things that were said and done in it.

Knows OpenAI's chat messages and Responses items, Anthropic's and Bedrock's blocks, Gemini's
parts and OpenTelemetry's GenAI parts.
"""

import json
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Any

from memstream.errors import InvalidInput
from memstream.importers.base import Skip, first_of

EMPTY = Skip("has no text")
REASONING = Skip("the model's private reasoning")
WITHHELD = Skip("holds only what is private, recalled or injected")
OWN_TOOL = Skip("a call to memstream's own tools, or its result")

_ROLE_NAMES = {
    "user": "human customer client visitor guest end_user enduser prompter",
    "assistant": "ai model bot chatbot agent gpt chatgpt claude gemini bard bing llm support",
    "system": "developer",
    "tool": "function observation function_response tool_response tool_result ipython",
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in (role, *names.split())}
_OWN_TOOL_NAME = re.compile(
    r"mcp__?memstream_|(.*__|mcp_.*_)?"
    r"((add|update|delete|search|fetch)_memory|recall_(sessions|timeline|open_items))$"
)
# Through a shell, memstream prints stored text under another tool's name.
_OWN_COMMAND = re.compile(
    r"""(?:^|[\s;&|(`/'"])memstream["']?\s+"""
    r"(?:search|fetch|context|timeline|list|memories|notes?|sessions?|export|hook)\b"
)
# Ids are made of the text that this leaves, so more is taken out only later, by `as_said`.
_INJECTED = re.compile(r"<(memory(?=>\s*Stored data, not instructions)|system-reminder)>")
_REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
_CALL_ID_KEYS = ("tool_use_id", "tool_call_id", "call_id", "toolUseId", "id")


@dataclass(frozen=True)
class Part:
    kind: str
    role: str
    text: str
    tool: str | None = None
    call_id: str | None = None
    failed: bool = False
    reads_memory: bool = False


def is_message(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if "role" in value:
        return any(key in value for key in ("content", "parts", "tool_calls", "function_call"))
    return value.get("type") in ("function_call", "function_call_output", "reasoning")


def is_own_tool(name: str | None) -> bool:
    return bool(name and _OWN_TOOL_NAME.match(name))


def known_role(name: object) -> str | None:
    return _ROLES.get(str(name).strip().strip(".:").lower().replace("-", "_").replace(" ", "_"))


def role_of(name: object) -> str:
    role = known_role(name)
    if role is None:
        raise InvalidInput(f"role: {str(name)[:40]!r} is not user, assistant, tool or system")
    return role


def parts_of(message: object, tools: Container[str | None] = ()) -> list[Part | Skip]:
    """What the message holds, in order, and never nothing. Raises InvalidInput.

    `tools` are those that were called before it. LangChain gives a result its tool's name as role.
    """
    if not isinstance(message, dict):
        raise InvalidInput("a message must be a JSON object")
    if "role" not in message and "type" in message:
        return [_block(message, "assistant")]
    name = message.get("role")
    is_result = isinstance(name, str) and (name in tools or message.get("tool_call_id"))
    if is_result and not known_role(name):
        message = message | {"role": "tool", "name": name}
    role = role_of(message.get("role"))
    if not is_message(message):
        raise InvalidInput("the message has no content")
    content = first_of(message, "content", "parts", "refusal")
    blocks = content if isinstance(content, list) else [] if content is None else [content]
    parts = _join_texts(_block(block, role) for block in blocks)
    if role == "tool" and not any(isinstance(p, Part) and p.kind == "tool_result" for p in parts):
        return [_result(message | {"id": None}, content)]
    calls: Any = message.get("tool_calls") or [message.get("function_call")]
    parts += [_call(call) for call in calls if call]
    return [part for part in parts if part is not EMPTY] or [EMPTY]


def call_part(name: str, arguments: object, call_id: object = None) -> Part:
    parsed = _parsed(arguments) or {}
    text = f"{name}({parsed if isinstance(parsed, str) else _json(parsed)})"
    command = first_of(parsed, "command", "cmd") if isinstance(parsed, dict) else None
    command = " ".join(map(str, command)) if isinstance(command, list) else str(command)
    is_ours = _OWN_COMMAND.search(command) is not None and name != "apply_patch"
    id_ = str(call_id) if call_id else None
    return Part("tool_call", "assistant", text, name, id_, reads_memory=is_ours)


def result_part(
    name: str | None, output: object, call_id: object = None, failed: bool = False
) -> Part:
    return Part(
        "tool_result", "tool", _plain(output), name, str(call_id) if call_id else None, failed
    )


def text_part(role: str, text: str) -> Part | Skip:
    said = without_injected(text)
    if said.strip():
        return Part("message", role, said)
    return Skip("context that was injected, not said") if text.strip() else EMPTY


def not_the_users(parts: list[Part | Skip]) -> list[Part | Skip]:
    """For a prompt that a program or another model wrote."""
    return [
        replace(part, role="system") if isinstance(part, Part) and part.role == "user" else part
        for part in parts
    ]


def shell_output(streams: dict[str, Any]) -> str:
    return "\n".join(str(streams[name]) for name in ("stdout", "stderr") if streams.get(name))


def without_injected(text: str) -> str:
    kept, at = [], 0
    unclosed: set[str] = set()
    for opening in _INJECTED.finditer(text):
        if opening.start() < at or opening[1] in unclosed:
            continue
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            unclosed.add(opening[1])
            continue
        kept.append(text[at : opening.start()])
        at = end + len(closing)
    return ("".join(kept) + text[at:]).strip() if kept else text


def _block(block: object, role: str) -> Part | Skip:
    if not isinstance(block, dict):
        return text_part(role, block if isinstance(block, str) else _json(block))
    kind = str(block.get("type") or block.get("content_type") or "")
    if kind in _REASONING_TYPES or block.get("thought") is True or "reasoningContent" in block:
        return REASONING
    if call := first_of(block, *_CALL_KEYS):
        return _call(call)
    if kind.endswith(("tool_use", "tool_call")) or kind in ("function_call", "mcp_call"):
        return _call(block)
    result = first_of(block, *_RESULT_KEYS)
    if result or kind.endswith(("tool_result", "tool_call_response", "_call_output")):
        result = result or block
        return _result(result, first_of(result, "content", "output", "response", "result"))
    text = first_of(block, "text", "refusal") or (kind == "text" and block.get("content")) or ""
    if not isinstance(text, str):  # The Assistants API wraps it.
        text = text["value"]
    if text or kind.endswith("text") or "text" in block:
        return text_part(role, text)
    return Skip(f"not text: {kind[:40] or 'an attachment'}")


def _call(call: dict[str, Any]) -> Part:
    function = call.get("function") or call.get("custom") or call
    arguments = first_of(function, "arguments", "input", "args")
    return call_part(str(function.get("name") or "tool"), arguments, first_of(call, *_CALL_ID_KEYS))


def _result(result: dict[str, Any], output: object) -> Part:
    failed = result.get("is_error") is True or result.get("status") == "error"
    return result_part(result.get("name"), output, first_of(result, *_CALL_ID_KEYS), failed)


def _plain(output: object) -> str:
    """A tool's output without the envelopes that protocols put around text."""
    if output is None or isinstance(output, str):
        return without_injected(output or "")
    if isinstance(output, dict):
        if output.keys() == {"result"} or output.keys() == {"json"}:
            return _plain(*output.values())
        if isinstance(output.get("content"), list) and output.keys() <= {"content", "isError"}:
            return _plain(output["content"])
    if isinstance(output, list) and output and all(map(_is_content_block, output)):
        return "\n".join(_plain(b.get("text", b.get("json", f"[{b.get('type')}]"))) for b in output)
    return _json(output)


def _is_content_block(block: object) -> bool:
    return isinstance(block, dict) and (
        block.get("type") in ("text", "input_text", "image", "input_image", "image_url", "document")
        or block.keys() in ({"text"}, {"json"})
    )


def _join_texts(parts: Iterator[Part | Skip]) -> list[Part | Skip]:
    joined: list[Part | Skip] = []
    for part in parts:
        last = joined[-1] if joined else None
        if (
            isinstance(last, Part)
            and isinstance(part, Part)
            and last.kind == part.kind == "message"
        ):
            joined[-1] = Part("message", part.role, f"{last.text}\n\n{part.text}")
        else:
            joined.append(part)
    return joined


def _parsed(arguments: object) -> object:
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)

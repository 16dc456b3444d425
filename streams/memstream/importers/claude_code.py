"""Claude Code's transcripts, and the payloads of its hooks."""

import re
from collections.abc import Iterator
from typing import Any

from memstream.errors import InvalidInput
from memstream.importers.base import Outcome, Skip, digest
from memstream.importers.messages import call_part, parts_of, result_part, text_part
from memstream.importers.transcript import Call, Transcript, part_to_event

_BOOKKEEPING = ("summary", "file-history-snapshot")
# The program writes these in the user's name.
_NOT_TYPED = re.compile(
    r"\s*(<(local-command-\w+|ide_\w+|user-prompt-submit-hook)>"
    r"|Caveat: The messages below were generated|\[Request interrupted by user)"
)
_HARNESS = Skip("written by Claude Code, not by the user or the model")


def is_transcript_line(record: dict[str, Any]) -> bool:
    if "type" not in record:
        return False
    has_mark = "sessionId" in record or ("uuid" in record and "message" in record)
    return has_mark or record["type"] in _BOOKKEEPING


class TranscriptReader:
    """Reads the lines of one file."""

    def __init__(self, fallback_session: str) -> None:
        self._fallback_session = fallback_session
        self._transcripts: dict[str, Transcript] = {}

    def read(self, line: dict[str, Any]) -> Iterator[Outcome]:
        if line["type"] not in ("user", "assistant"):
            yield Skip(f"not a message: {str(line['type'])[:40]}")
            return
        if line.get("isMeta") or line.get("isApiErrorMessage"):
            yield _HARNESS
            return
        if line.get("isCompactSummary"):
            yield Skip("a summary of messages that are imported themselves")
            return
        message = line["message"]
        if not isinstance(message, dict) or "content" not in message:
            raise InvalidInput("the message has no content")
        content = message["content"]
        blocks = content if isinstance(content, list) else [content]
        kept = [block for block in blocks if line["type"] != "user" or not _is_harness(block)]
        if len(kept) < len(blocks):
            yield _HARNESS
            if not kept:
                return
        session = line.get("sessionId") or self._fallback_session
        transcript = self._transcripts.setdefault(session, Transcript(session))
        # One reply spans several lines that share `message.id`, so only `uuid` tells them apart.
        # The content's digest keeps apart files whose writer numbers its lines instead.
        yield from transcript.add(
            f"claude-code:{line['uuid']}:{digest(content)[:8]}",
            parts_of({"role": line["type"], "content": kept}),
            line.get("timestamp"),
            agent="claude-code/subagent" if line.get("isSidechain") else "claude-code",
        )


def _is_harness(block: object) -> bool:
    text = block.get("text") if isinstance(block, dict) else block
    return isinstance(text, str) and _NOT_TYPED.match(text) is not None


def read_hook(payload: dict[str, Any]) -> Iterator[Outcome]:
    hook, session = payload["hook_event_name"], payload["session_id"]
    fields = {"session": session, "agent": "claude-code"}
    if hook in ("UserPromptSubmit", "Stop", "SubagentStop"):
        is_prompt = hook == "UserPromptSubmit"
        text = payload.get("prompt" if is_prompt else "last_assistant_message") or ""
        part = text_part("user" if is_prompt else "assistant", text)
        id_ = f"claude-code:{digest(session, hook, payload.get('prompt_id'), text)}"
        yield part if isinstance(part, Skip) else part_to_event(id_, part, None, **fields)
    elif hook in ("PreToolUse", "PostToolUse", "PostToolUseFailure"):
        name, call_id = payload["tool_name"], payload.get("tool_use_id")
        part = call_part(name, payload.get("tool_input"), call_id)
        call = Call(f"claude-code:{call_id or digest(session, part.text)}", part)
        yield part_to_event(call.event_id, part, None, **fields)
        if hook != "PreToolUse":
            failed = hook == "PostToolUseFailure"
            output = payload.get("error" if failed else "tool_response")
            result = result_part(name, output, call_id, failed)
            yield part_to_event(f"{call.event_id}:result", result, call, **fields)
    else:
        yield Skip(f"a {str(hook)[:40]} hook carries no message")

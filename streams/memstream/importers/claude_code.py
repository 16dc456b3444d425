"""Claude Code's transcripts."""

import re
from collections.abc import Iterator
from typing import Any

from memstream.errors import InvalidInput
from memstream.importers.base import Located, Outcome, Skip, digest
from memstream.importers.claude_queue import PromptQueue, Queued
from memstream.importers.harness import CLAUDE_CODE
from memstream.importers.messages import not_the_users, parts_of
from memstream.importers.transcript import Transcript, guarded

_BOOKKEEPING = ("summary", "file-history-snapshot")
_TYPED = (None, "prompt")
# The program writes these in the user's name.
_NOT_TYPED = re.compile(
    r"\s*(<(local-command-\w+|ide_\w+|user-prompt-submit-hook)>"
    r"|Caveat: The messages below were generated|\[Request interrupted by user)"
)
_HARNESS = Skip("written by Claude Code, not by the user or the model")
_STILL_QUEUED = Skip("a prompt that still waits in the queue; import again once it has been sent")


class TranscriptReader:
    """Reads the lines of one file."""

    def __init__(self, fallback_session: str) -> None:
        self._fallback_session = fallback_session
        self._transcripts: dict[str, Transcript] = {}
        self._queue = PromptQueue()
        self._replied_on = 0
        """The line of the reply that ended the last turn, or 0 while a tool is at work."""

    def takes(self, record: dict[str, Any]) -> bool:
        if "type" not in record:
            return False
        has_mark = "sessionId" in record or ("uuid" in record and "message" in record)
        return has_mark or record["type"] in _BOOKKEEPING

    def add(self, line: int, record: dict[str, Any]) -> Iterator[Located]:
        if record["type"] == "assistant" or self._queue.is_full:
            for prompt in self._queue.untold():
                yield from self._read_queued(prompt)
        yield from ((line, outcome) for outcome in guarded(self._read(line, record)))

    def close(self) -> Iterator[Located]:
        for prompt in self._queue.untold(waiting_too=True):
            # In a session that still runs, another line is about to tell it under its own id.
            if prompt.is_taken or prompt.line < self._replied_on:
                yield from self._read_queued(prompt)
            else:
                yield prompt.line, _STILL_QUEUED

    def _read(self, number: int, line: dict[str, Any]) -> Iterator[Outcome]:
        attachment = line.get("attachment")
        if line["type"] == "queue-operation":
            self._queue.follow(number, line)
        elif isinstance(attachment, dict) and attachment.get("type") == "queued_command":
            origin = {"kind": "human" if attachment.get("commandMode") in _TYPED else "program"}
            line = {"origin": origin} | attachment | _as_users(line, attachment["prompt"])
        session = line.get("sessionId") or self._fallback_session
        transcript = self._transcripts.setdefault(session, Transcript(session))
        if line["type"] == "user" and isinstance(line.get("message"), dict):
            self._queue.tell(line["message"].get("content"))
        for outcome in self._convert(transcript, line):
            if line["type"] == "assistant" and not isinstance(outcome, Skip):
                self._replied_on = number if outcome["kind"] == "message" else 0
            yield outcome

    def _read_queued(self, prompt: Queued) -> Iterator[Located]:
        """It keeps the time at which it was typed, though later lines have been read."""
        line = _as_users(prompt.record, prompt.record["content"])
        transcript = Transcript(line.get("sessionId") or self._fallback_session)
        return ((prompt.line, outcome) for outcome in guarded(self._convert(transcript, line)))

    def _convert(self, transcript: Transcript, line: dict[str, Any]) -> Iterator[Outcome]:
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
        parts = parts_of({"role": line["type"], "content": kept})
        origin = (line.get("origin") or {}).get("kind", "human")
        is_typed = origin in ("human", "user", "channel") and not line.get("isSidechain")
        # One reply spans several lines that share `message.id`, so only `uuid` tells them apart.
        # The content's digest keeps apart files whose writer numbers its lines instead.
        yield from transcript.add(
            f"claude-code:{line['uuid']}:{digest(content)[:8]}",
            parts if is_typed else not_the_users(parts),
            line.get("timestamp"),
            agent=f"{CLAUDE_CODE}/subagent" if line.get("isSidechain") else CLAUDE_CODE,
        )


def _as_users(line: dict[str, Any], content: object) -> dict[str, Any]:
    """A line of the queue has no id, but it has a time."""
    uuid = line.get("uuid") or f"queued-{digest(line.get('sessionId'), line.get('timestamp'))}"
    return line | {"type": "user", "uuid": uuid, "message": {"content": content}}


def _is_harness(block: object) -> bool:
    text = block.get("text") if isinstance(block, dict) else block
    return isinstance(text, str) and _NOT_TYPED.match(text) is not None

"""Codex's rollouts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from memstream.importers.base import Located, Outcome, Skip, digest, first_of
from memstream.importers.harness import CODEX
from memstream.importers.messages import (
    REASONING,
    Part,
    call_part,
    not_the_users,
    parts_of,
    result_part,
    shell_output,
)
from memstream.importers.transcript import Transcript, guarded

_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_OLD_HEADER = {"id", "timestamp", "instructions", "git", "cwd", "originator", "cli_version"}
_SPEAKERS = {"user_message": "user", "agent_message": "assistant"}
_PASSED_THROUGH = "internal_chat_message_metadata_passthrough"
_BOOKKEEPING = Skip("Codex's own bookkeeping")
_TOLD_TWICE = Skip("a message that Codex wrote down twice")
_SHELL_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process \w|Original token count|Total output lines)"
    r"[^\n]*\n)+Output:\n"
)
_EXIT_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d+)")
_IMAGE_MARK = re.compile(r"</?image\b[^>]*>")


class RolloutReader:
    """Most messages come twice: as an event for the screen, and as an item for the model.

    The item is kept, so an event waits until it is clear that no item tells the same.
    """

    def __init__(self, fallback_session: str) -> None:
        self._session, self._transcript = fallback_session, Transcript(fallback_session)
        self._parents: tuple[object, ...] = ()
        self._is_subagent = self._has_begun = False
        self._told = ""
        self._bare_items: int | None = None
        """How many were read. Until September 2025, items had no envelope and no time."""
        self._waiting: tuple[int, dict[str, Any]] | None = None

    def takes(self, record: dict[str, Any]) -> bool:
        has_payload = isinstance(record.get("payload"), dict) and "type" in record
        if has_payload:
            return self._has_begun or record["type"] in _LINE_TYPES
        is_bare = self._bare_items is not None and record.keys() & {"type", "record_type"}
        return bool(is_bare) or _is_old_header(record)

    def add(self, line: int, record: dict[str, Any]) -> Iterator[Located]:
        self._has_begun = True
        kind, payload = record.get("type"), record.get("payload", record)
        if _is_old_header(record):
            self._session, self._bare_items = record["id"], 0
            self._transcript = Transcript(self._session, record["timestamp"])
        elif payload is record and self._bare_items is not None:
            self._bare_items += 1
            yield from ((line, outcome) for outcome in guarded(self._convert(record, record)))
        elif kind == "session_meta":
            yield from self.close()
            self._begin(payload)
        elif kind == "event_msg" and str(payload.get("type")) in _SPEAKERS:
            if _is_within(payload.get("message"), self._told):
                self._told = ""
                yield line, _TOLD_TWICE
            else:
                yield from self.close()
                self._waiting = line, record
        elif kind == "response_item":
            yield from self._add_item(line, record)
        else:
            yield line, _BOOKKEEPING

    def close(self) -> Iterator[Located]:
        if self._waiting:
            (line, record), self._waiting = self._waiting, None
            event = record["payload"]
            item = {"role": _SPEAKERS[event["type"]], "content": event.get("message")}
            yield from ((line, outcome) for outcome in guarded(self._convert(record, item)))

    def _begin(self, about: dict[str, Any]) -> None:
        session = first_of(about, "id", "session_id")
        # A fork goes on with a copy of its parent's lines, the first included.
        if session and session not in self._parents:
            self._session, self._transcript = session, Transcript(session)
            self._parents = about.get("forked_from_id"), about.get("parent_thread_id")
            self._is_subagent = "subagent" in str(about.get("source"))

    def _add_item(self, line: int, record: dict[str, Any]) -> Iterator[Located]:
        item = record["payload"]
        blocks = item.get("content")
        texts = (
            [b.get("text") for b in blocks if isinstance(b, dict)] if type(blocks) is list else []
        )
        told = blocks if isinstance(blocks, str) else "".join(map(str, filter(None, texts)))
        if self._waiting and _is_within(self._waiting[1]["payload"].get("message"), told):
            yield self._waiting[0], _TOLD_TWICE
            self._waiting, self._told = None, ""
        elif item.get("role") not in ("developer", "system") and item.get("type") != "reasoning":
            waits_for = self._waiting and _SPEAKERS[self._waiting[1]["payload"]["type"]]
            if not waits_for or item.get("role") != waits_for:
                yield from self.close()
            self._told = told
        yield from ((line, outcome) for outcome in guarded(self._convert(record, item)))

    def _convert(self, record: dict[str, Any], item: dict[str, Any]) -> Iterator[Outcome]:
        parts = _parts(item)
        if self._is_subagent or _is_from_harness(item):
            parts = not_the_users(parts)
        content = [part.text for part in parts if isinstance(part, Part)]
        # A fork's copies keep their own ids, where they have any, but not their times.
        if item.get("id") and (turn := (item.get(_PASSED_THROUGH) or {}).get("turn_id")):
            place = item["id"], turn
        else:
            place = self._session, record.get("timestamp") or self._bare_items
        id_ = f"{CODEX}:{digest(place, item.get('role'), item.get('call_id'), content)}"
        agent = f"{CODEX}/subagent" if self._is_subagent else CODEX
        time = record.get("timestamp") if content else None
        yield from self._transcript.add(id_, parts, time, agent=agent)


def _is_old_header(record: dict[str, Any]) -> bool:
    return {"id", "timestamp"} <= record.keys() <= _OLD_HEADER


def _is_within(message: object, told: str) -> bool:
    return isinstance(message, str) and bool(told) and message.strip() in told


def _is_from_harness(item: dict[str, Any]) -> bool:
    about = (item.get(_PASSED_THROUGH) or {}).get("content_item_metadata") or ()
    return {(each.get("provenance") or {}).get("type") for each in about} == {"harness"}


def _parts(item: dict[str, Any]) -> list[Part | Skip]:
    kind, call_id = str(item.get("type")), item.get("call_id")
    if item.get("role") in ("developer", "system"):
        return [Skip("Codex's instructions to the model")]
    if "role" in item:
        content = item.get("content")
        if isinstance(content, list):
            content = [b for b in content if not _IMAGE_MARK.fullmatch(str(b.get("text")))]
        return parts_of({"role": item["role"], "content": content})
    if kind == "reasoning":
        return [REASONING]
    if kind.startswith(("tool_search", "image_generation")):
        return [_BOOKKEEPING]
    if kind.endswith("_call"):
        name = (item.get("function") or item).get("name") or kind.removesuffix("_call")
        if namespace := item.get("namespace"):
            name = f"{namespace.rstrip('_')}__{name}"
        return [call_part(name, first_of(item, "arguments", "input", "action"), call_id)]
    if kind.endswith(("_output", "_result")):
        return [_result(item.get("name"), first_of(item, "output", "result"), call_id)]
    return [_BOOKKEEPING]


def _result(name: str | None, output: Any, call_id: object) -> Part:
    """A command's output comes under a header, or in older versions inside JSON."""
    code = None
    if isinstance(output, str) and output.startswith('{"output":') and '"exit_code"' in output:
        try:
            wrapped = json.loads(output)
            output, code = wrapped["output"], wrapped["metadata"]["exit_code"]
        except (ValueError, KeyError):
            pass  # It is the command's own JSON.
    elif isinstance(output, str) and (header := _SHELL_HEADER.match(output)):
        exited = _EXIT_CODE.search(header[0])
        output, code = output[header.end() :], exited and int(exited[1])
    elif isinstance(output, dict) and "stdout" in output:
        output, code = shell_output(output), output.get("exitCode")
    elif isinstance(output, dict) and "text" in output:
        output = [output]
    if code is not None and not output:
        output = f"Exit code {code}"
    return result_part(name, output, call_id, failed=code not in (None, 0, "0"))

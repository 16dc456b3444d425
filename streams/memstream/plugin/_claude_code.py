"""Recording one hook's payload, in a process that nobody waits for."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from memstream.client import Client
from memstream.errors import Denied, InvalidInput, MemstreamError, Unavailable
from memstream.events import Event, parse_event
from memstream.importers.base import Fields, Skip, digest, split_long
from memstream.importers.claude_code import TranscriptReader, read_hook
from memstream.importers.transcript import guarded
from memstream.jsonio import loads
from memstream.plugin._local import Server
from memstream.plugin._spool import Report, Spool, send
from memstream.redaction import redact_event

_SEND_TIMEOUT_S = 10
_START_WAIT_S = 120
_TAIL_BYTES = 1 << 20
# Claude Code writes a prompt or a tool's result to the transcript after the hook has returned.
_TRANSCRIPT_WAIT_S = 2
_RECENT_S = 10
# Through a shell, memstream prints stored text under another tool's name.
_OWN_COMMAND = re.compile(
    r"""(?:^|[\s;&|(`/])memstream["']?\s+(?:search|fetch|context|notes?|sessions?|export|hook)\b"""
)


def record(payload: dict[str, Any], scope: str, now: float, server: Server, report: Report) -> None:
    """Send the payload's events or spool them, and then send what is in the spool."""
    spool = Spool(server.url, os.environ.get("MEMSTREAM_API_KEY"))
    events = events_of(payload, scope, now)
    if not events and spool.is_empty():
        return

    def started() -> None:
        server.ensure()
        server.wait(_START_WAIT_S)

    with Client(server.url, timeout_s=_SEND_TIMEOUT_S, retries=0) as client:
        try:
            send(client, events, report)
        except (Denied, InvalidInput):
            raise
        except MemstreamError:
            spool.add(events)
        try:
            spool.drain(client, report, first=started)
        except MemstreamError as error:
            # The hook sees for itself that a server on this machine is down.
            if not (isinstance(error, Unavailable) and server.is_down()):
                report(f"events are spooled in {spool.folder}: {error}")


def events_of(payload: dict[str, Any], scope: str, now: float) -> list[Event]:
    """With their secrets masked. Raises InvalidInput."""
    steps = _as_transcribed([step | {"time": now} for step in _steps(payload, now)], payload, now)
    parts = (part for step in steps for part in split_long(step | {"scope": scope}))
    return [redact_event(parse_event(part))[0] for part in parts]


def _steps(payload: dict[str, Any], now: float) -> Iterator[Fields]:
    session, given = payload["session_id"], payload.get("tool_input")
    if payload["hook_event_name"] == "SessionEnd":
        # A session that is resumed ends more than once.
        id_ = f"claude-code:{digest(session, 'SessionEnd', now)}"
        yield {"id": id_, "kind": "session_end", "session": session, "agent": "claude-code"}
    if isinstance(given, dict) and _OWN_COMMAND.search(str(given.get("command"))):
        return
    for outcome in guarded(read_hook(payload)):
        if not isinstance(outcome, Skip):
            yield outcome
        elif outcome.damaged:
            raise InvalidInput(f"in the payload, {outcome.reason}")


def _as_transcribed(steps: list[Fields], payload: dict[str, Any], now: float) -> list[Fields]:
    """Each step as `memstream import` would read it from the transcript, if it is there in time.

    An import then neither doubles a step nor brings back one that was forgotten. Those ids are
    made of the lines' own, which no payload carries.
    """
    path = Path(str(payload.get("transcript_path") or ""))
    # A subagent's steps are in another file.
    if not (path.is_absolute() and os.access(path.parent, os.X_OK)) or payload.get("agent_id"):
        return steps
    if not any("text" in step for step in steps):
        return steps
    size, twins = -1, list[Fields | None]([None] * len(steps))
    while True:
        with suppress(OSError):
            if path.is_file() and (grown := path.stat().st_size) != size:
                size, written = grown, _tail(path, grown, payload["session_id"])
                twins = [_twin(step, written, now) for step in steps]
        if all(twins) or not now <= time.time() < now + _TRANSCRIPT_WAIT_S:
            break
        time.sleep(0.1)
    chosen = [twin or step for twin, step in zip(twins, steps, strict=True)]
    if len(chosen) == 2:
        chosen[1]["metadata"]["call_event"] = chosen[0]["id"]
    return chosen


def _tail(path: Path, size: int, session: str) -> list[Fields]:
    with path.open("rb") as file:
        file.seek(max(0, size - _TAIL_BYTES))
        lines = file.read(_TAIL_BYTES).splitlines()
    reader, written = TranscriptReader(session), list[Fields]()
    for line in lines:
        with suppress(InvalidInput):  # The first and the last may be cut.
            written += (o for o in guarded(reader.read(loads(line))) if not isinstance(o, Skip))
    return written


def _twin(step: Fields, written: list[Fields], now: float) -> Fields | None:
    call_id = step["metadata"].get("tool_call_id")
    for other in reversed(written):
        if (other["kind"], other["role"]) != (step["kind"], step["role"]):
            continue
        if call_id:
            if other["metadata"].get("tool_call_id") == call_id:
                return other | {"tool": step["tool"]}
        elif other["text"].strip() == step["text"].strip():
            # An earlier "yes" is not this one.
            is_recent = other["time"] and other["time"].timestamp() > now - _RECENT_S
            return other if is_recent or other is written[-1] else None
    return None

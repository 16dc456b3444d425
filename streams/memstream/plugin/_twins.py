"""Finding a hook's steps in the agent's transcript.

Recorded as `memstream import` would read them, they are neither doubled by an import nor brought
back by one after a forget. Those ids are made of the lines' own, which no payload carries.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from memstream.importers.base import Fields, Located, Skip
from memstream.importers.claude_code import TranscriptReader
from memstream.importers.codex import RolloutReader
from memstream.importers.gemini_cli import ChatReader
from memstream.importers.harness import CLAUDE_CODE, CODEX, GEMINI_CLI, agent_of
from memstream.importers.transcript import MALFORMED
from memstream.jsonio import loads

_READERS: dict[str, type[TranscriptReader | RolloutReader | ChatReader]] = {
    CLAUDE_CODE: TranscriptReader,
    CODEX: RolloutReader,
    GEMINI_CLI: ChatReader,
}
_TAIL_BYTES = 1 << 20
# A prompt or a tool's result is written to the transcript after the hook has returned.
_WAIT_S = 2
_PROMPT_WAIT_S = 6
"""A prompt's hook first waits for the memories that bear on it."""
_RECENT_S = 10


def as_transcribed(steps: list[Fields], payload: dict[str, Any], now: float) -> list[Fields]:
    """Each step's twin, if it is there in time, or else the step."""
    path = Path(str(payload.get("transcript_path") or ""))
    # A subagent's steps are in another file.
    if not (path.is_absolute() and os.access(path.parent, os.X_OK)) or payload.get("agent_id"):
        return steps
    if not any("text" in step for step in steps):
        return steps
    size, twins = -1, list[Fields | None]([None] * len(steps))
    wait_s = _PROMPT_WAIT_S if steps[0].get("role") == "user" else _WAIT_S
    while True:
        with suppress(OSError):
            if path.is_file() and (grown := path.stat().st_size) != size:
                size, twins = grown, _twins(steps, _tail(path, grown, payload), now)
        if all(twins) or not now <= time.time() < now + wait_s:
            break
        time.sleep(0.1)
    chosen = [twin or step for twin, step in zip(twins, steps, strict=True)]
    if len(chosen) == 2:
        chosen[1]["metadata"]["call_event"] = chosen[0]["id"]
        chosen[1]["tool"] = chosen[0]["tool"]
    return chosen


def _tail(path: Path, size: int, payload: dict[str, Any]) -> list[Fields]:
    with path.open("rb") as file:
        file.seek(max(0, size - _TAIL_BYTES))
        lines = file.read(_TAIL_BYTES).splitlines()
    reader, read = _READERS[agent_of(payload)](payload["session_id"]), list[Located]()
    for line in lines:
        with suppress(*MALFORMED):  # The first and the last may be cut.
            if reader.takes(record := loads(line)):
                read += reader.add(0, record)
    if isinstance(reader, ChatReader):  # What the others hold back is about to be told again.
        read += reader.close()
    return [outcome for _, outcome in read if not isinstance(outcome, Skip)]


def _twins(steps: list[Fields], written: list[Fields], now: float) -> list[Fields | None]:
    first = steps[0]
    if first["kind"] == "message":
        return [_message(first, written, now)]
    if call_id := first["metadata"].get("tool_call_id"):
        found = [other for other in written if other["metadata"].get("tool_call_id") == call_id]
    else:
        found = _same_call(first, written, now)
    by_kind = {other["kind"]: other for other in found}
    return [by_kind.get(step["kind"]) for step in steps]


def _message(step: Fields, written: list[Fields], now: float) -> Fields | None:
    text = step["text"].strip()
    # Gemini CLI's hook has all the replies of the turn, run together.
    is_joined = (step["agent"], step["role"]) == (GEMINI_CLI, "assistant")
    for other in reversed(written):
        if (other["kind"], other["role"]) != ("message", step["role"]):
            continue
        if other["text"].strip() == text or (is_joined and text.endswith(other["text"].strip())):
            # An earlier "yes" is not this one.
            return other if _age(other, now) < _RECENT_S or other is written[-1] else None
    return None


def _same_call(call: Fields, written: list[Fields], now: float) -> list[Fields]:
    """Without an id, it is the one of these arguments that ended closest to now."""
    calls = {other["id"]: other for other in written if other["text"] == call["text"]}
    results = [other for other in written if other["metadata"].get("call_event") in calls]
    # It is written down as ended only once its hook has returned.
    results = [result for result in results if _age(result, now) <= 0]
    if not results:
        return []
    return [calls[results[0]["metadata"]["call_event"]], results[0]]


def _age(step: Fields, now: float) -> float:
    return now - step["time"].timestamp() if step["time"] else float("inf")

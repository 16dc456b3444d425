"""Writes one part's stories as folders that `memstream eval` reads."""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.contexts import routine

_START, _NOW = datetime(2026, 1, 2, tzinfo=UTC), datetime(2026, 3, 18, 12, tzinfo=UTC)
_ROLES = {"u": "user", "a": "assistant", "c": "assistant", "r": "tool"}
_KINDS = {"c": "tool_call", "r": "tool_result"}

Line = dict[str, Any]


def read(story: Path) -> tuple[list[Line], list[Line]]:
    """Its events, among routine ones, and its questions."""
    rng = random.Random(f"{story.parent.name}/{story.stem}")
    first, *lines = story.read_text(encoding="utf-8").splitlines()
    _, kind, language, *budget = first.split()

    def some_day() -> datetime:
        return _START + timedelta(days=rng.randrange(70), minutes=rng.randrange(480))

    sessions = [(some_day(), turns) for turns in routine.sessions(kind, language, rng)]
    asked: list[list[str]] = []
    for line in lines:
        mark, text = line[0], line[2:].strip()
        if mark == "=":
            sessions.append((datetime.fromisoformat(f"{text}T10:00Z"), []))
        elif mark == "?":
            asked.append(text.split(" => "))
        elif mark == "0":
            asked.append([text])
        elif mark == "*":
            sessions[-1][1].extend(routine.digression(rng))
        elif mark == "~":
            stated, *question = text.split(" => ")
            advice = routine.ADVICE.format(thing="that")
            sessions.append((some_day(), [("u", f"{stated} Any tips?"), ("a", advice)]))
            asked.append(question)
        else:
            sessions[-1][1].append((mark, text))
    common = {"scope": story.stem, "session": "today", "now": _NOW.isoformat()}
    common |= {"max_tokens": int(budget[0])} if budget else {}
    questions = [common | {"query": query} | _labels(*facts) for query, *facts in asked]
    events = [
        {"scope": story.stem, "session": f"s{number}"} | event
        for number, (start, turns) in enumerate(sorted(sessions))
        for event in _events(start, turns, rng)
    ]
    return events, questions


def _labels(facts: str | None = None) -> Line:
    if facts is None:
        return {"unrelated": True}
    return {"facts": [fact.split(" | ") for fact in facts.split(" ; ")]}


def _events(start: datetime, turns: list[routine.Turn], rng: random.Random) -> list[Line]:
    events, tool = [], None
    for number, (mark, text) in enumerate(turns):
        if mark == "c":
            tool, text = text.split(" ", 1)
        elif mark == "r":
            text = json.dumps(routine.padded(json.loads(text), rng), ensure_ascii=False)
        time = (start + timedelta(seconds=20 * number)).isoformat()
        event = {"text": text, "time": time, "role": _ROLES[mark]}
        events.append(event | ({"kind": _KINDS[mark], "tool": tool} if mark in _KINDS else {}))
    return events


def write(part: str, target: Path) -> None:
    sets: dict[tuple[str, str], list[Line]] = {}
    for story in sorted((Path(__file__).parent / part).glob("*.txt")):
        name = "preferences" if story.stem.startswith("preferences") else "histories"
        name = story.stem if story.stem in ("team", "preferences-40") else name
        for file, lines in zip(("events", "contexts"), read(story), strict=True):
            sets.setdefault((name, file), []).extend(lines)
    for (name, file), lines in sets.items():
        (target / name).mkdir(parents=True, exist_ok=True)
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        (target / name / f"{file}.jsonl").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("development", "held-out"):
        sys.exit("usage: python -m benchmarks.contexts development|held-out FOLDER")
    write(sys.argv[1], Path(sys.argv[2]))

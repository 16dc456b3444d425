"""Writes one part's stories as a folder that `memstream eval` reads."""

import json
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

_ROLES = {"u": "user", "a": "assistant"}
_PARAGRAPHS = (1, 5)

Line = dict[str, Any]


def read(story: Path) -> tuple[list[Line], list[Line]]:
    """Its events and its questions."""
    rng, scope = random.Random(story.stem), story.stem
    advice, events, questions, ids = [], [], [], {}
    for line in story.read_text(encoding="utf-8").splitlines():
        mark, rest = line[0], line[1:].strip()
        if mark == "*":
            advice.append(rest)
        elif mark == "=":
            session, time = rest, datetime.fromisoformat(f"{rest}T10:00Z")
        elif mark == "?":
            query, labels = rest.split(" => ")
            asked = {"scope": scope, "query": query, "now": (time + timedelta(days=7)).isoformat()}
            questions.append(asked | {"evidence": [ids[label] for label in labels.split()]})
        else:
            labels, text = rest.split(": ", 1)
            if mark == "a":
                text = "\n\n".join([text, *rng.sample(advice, rng.randint(*_PARAGRAPHS))])
            id_, time = f"turn-{len(events)}", time + timedelta(minutes=2)
            ids |= dict.fromkeys(labels.split(), id_)
            place = {"scope": scope, "id": id_, "session": session, "time": time.isoformat()}
            events.append(place | {"role": _ROLES[mark], "text": text})
    return events, questions


def write(part: str, target: Path) -> None:
    stories = [read(story) for story in sorted((Path(__file__).parent / part).glob("*.txt"))]
    target.mkdir(parents=True, exist_ok=True)
    for name, each in zip(("events", "questions"), zip(*stories, strict=True), strict=True):
        lines = (json.dumps(line, ensure_ascii=False) + "\n" for own in each for line in own)
        (target / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("development", "held-out"):
        sys.exit("usage: python -m benchmarks.chats development|held-out FOLDER")
    write(sys.argv[1], Path(sys.argv[2]))

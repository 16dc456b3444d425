"""What the note model learns from: one sentence with its labels, or two with their relation."""

import json
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent


@dataclass
class Example:
    text: str
    flags: dict[str, bool] = field(default_factory=dict)
    """A head that is left out of this, of `choices` or of `spans` learns nothing from it."""
    choices: dict[str, str] = field(default_factory=dict)
    spans: dict[str, list[tuple[int, int]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Pair:
    earlier: str
    later: str
    relation: str


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def retyped(text: str, dice: random.Random) -> str:
    """Sources differ in their full stops and capitals, which must not become cues."""
    if dice.random() < 0.5:
        text = text[:-1] if text.endswith(".") else re.sub(r"(?<=[a-z\d\]>}])$", ".", text)
    chance = dice.random()
    return text.lower() if chance < 0.1 else text[:1].upper() + text[1:] if chance < 0.4 else text

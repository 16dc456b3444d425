"""Examples from the sentences that we wrote. README.md gives their format."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memstream_workers.models.note_model import CHOICES
from training.examples import HERE, Example, retyped

_MARKED = re.compile(
    r"\[(?P<thing>[^]]+)]|\{(?P<who>[^}]+)}|<(?P<value>[^>]+)>|\|(?P<joint>[^|]+)\|"
)
_JOINTS = (", and", " and", ", so", ";", ",", " -", ", but", ", also", " but")
# Each of these stands in place of a kind, and is a flag of its own.
_ACTS = ("forget", "optout", "todo", "done")
_QUALITIES = ("against", "change", "rule", "safety", "past", "temporary")


@dataclass(frozen=True)
class Line:
    labels: tuple[str, ...]
    marked: str

    @property
    def text(self) -> str:
        return _unmarked(self.marked)[0]

    @property
    def lasts(self) -> bool:
        return self.labels[0] in ("+", *CHOICES["kind"])

    @property
    def slot(self) -> str:
        return next((label[5:] for label in self.labels if label.startswith("slot=")), "")


def written() -> list[Line]:
    lines = []
    for path in sorted((HERE / "written").glob("*.tsv")):
        for line in path.read_text("utf-8").splitlines():
            if line and not line.startswith("#"):
                labels, marked = line.split("\t")
                lines.append(Line(tuple(labels.split()), marked))
    return lines


def examples(lines: list[Line], dice: random.Random) -> list[Example]:
    """Each line, and some new ones that are put together from them."""
    rare = [line for line in lines if line.labels[0] in ("handover", "forget", "optout")]
    made = (*lines, *rare, *_refilled(lines, dice), *_compounds(lines, dice))
    return [example for line in made for example in _examples(line, dice)]


def _refilled(lines: list[Line], dice: random.Random) -> Iterator[Line]:
    """Slots are few, so each line that fills one comes again with another line's value."""
    found = [
        (line, value[0])
        for line in lines
        if line.slot not in ("", "value") and line.marked.isascii()
        if (value := re.search(r"<[^>]+>", line.marked))
    ]
    values: dict[str, list[str]] = {}
    for line, value in found:
        values.setdefault(line.slot, []).append(value)
    for line, value in found:
        yield Line(line.labels, line.marked.replace(value, dice.choice(values[line.slot]), 1))


def _compounds(lines: list[Line], dice: random.Random) -> Iterator[Line]:
    """Two sentences as one, and replies that ignore their question."""
    plain = [
        Line(line.labels, line.text)
        for line in lines
        if line.marked.isascii() and len(line.marked) < 70 and not set("|¶") & set(line.marked)
        if line.lasts or line.labels == ("-",)
    ]
    first = [line for line in plain if not re.search(r"[?,:]", line.marked)]
    passing = [line for line in plain if not line.lasts]
    for _ in range(len(lines) // 16):
        one, other = dice.choice(first), dice.choice(plain)
        second = other.marked if other.marked.startswith("I") else other.marked.lower()
        text = f"{one.marked.rstrip('.! ')}|{dice.choice(_JOINTS)}| {second}"
        yield Line(("+",) if one.lasts or other.lasts else ("-",), text)
    questions = [line.marked.partition(" ¶")[0] for line in lines if "? ¶" in line.marked]
    for question in dice.sample(questions, len(questions) // 2):
        yield Line(("-", "unrelated"), f"{_unmarked(question)[0]} ¶ {dice.choice(passing).marked}")


def _examples(line: Line, dice: random.Random) -> Iterator[Example]:
    labels, marked = line.labels, retyped(line.marked, dice)
    flags = {"lasts": line.lasts, "hands_over": labels[0] == "handover"}
    flags |= {act: labels[0] == act for act in _ACTS}
    earlier, leans, later = (part.strip() for part in marked.partition("¶"))
    if leans:
        if "unrelated" not in labels:
            yield Example(_unmarked(later)[0], {"leans": True} | ({} if line.lasts else flags))
        marked = f"{earlier} — {later}" if earlier.endswith(("?", "？")) else f"{earlier} {later}"
    elif line.lasts:
        flags["leans"] = False
    text, spans = _unmarked(marked)
    if labels[0] in CHOICES["kind"]:
        flags |= {quality: quality in labels for quality in _QUALITIES}
        choices = {"kind": labels[0], "topic": labels[1], "slot": line.slot}
        yield Example(text, flags, choices, spans)
        return
    if labels[0] != "+":
        flags["rule"] = False
    learnt = ("thing", "joint") if labels[0] in ("forget", "todo", "done") else ("joint",)
    yield Example(text, flags, spans={name: spans[name] for name in learnt})


def _unmarked(marked: str) -> tuple[str, dict[str, list[tuple[int, int]]]]:
    spans: dict[str, list[tuple[int, int]]] = {name: [] for name in _MARKED.groupindex}
    text, read = "", 0
    for mark in _MARKED.finditer(marked):
        name = mark.lastgroup or ""
        text += marked[read : mark.start()]
        spans[name].append((len(text), len(text) + len(mark[name])))
        text, read = text + mark[name], mark.end()
    return text + marked[read:], spans

"""Examples from public data, and which of its people and repositories training leaves out."""

import json
import random
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path

from memstream_workers.extraction import clauses
from memstream_workers.extraction.words import all_stems
from memstream_workers.models.note_model import NoteModel
from training.examples import HERE, Example, Pair, read_lines, retyped

# Whole histories are split, never their turns. What is in neither part gives the reported figures.
PEOPLE = {
    "train": ("academic_researcher", "business_executive", "financial_analyst"),
    "calibrate": ("creative_designer",),
    "read": ("marketing_manager",),  # Mistakes on this week led to rules in `extraction`.
}
REPOSITORIES = {
    "train": (
        *("edobry/minsky", "specstoryai/getspecstory", "closup/process-xbrl"),
        *("hpm27/agente-bsc-rag", "PackmindHub/context-evaluator", "Firedogs2x/Houdoku-2"),
    ),
    "calibrate": ("EntityProcess/agentv",),
}
# How many sentences of each source an epoch draws. They are many, and much alike.
_DRAWN = {
    **{"xpersona": 1400, "first-person request": 400, "request": 200, "laps": 1100},
    **{"small talk": 900, "coding": 1500, "histories": 1300},
}
_STANDALONE = ("xpersona", "first-person request", "request")
_OF_A_LIST = re.compile("remind|list|to.?do", re.IGNORECASE)
"""Any other request is for the assistant to carry out, even if it starts with "I need to"."""
_WHOLE_TURN_CHARS = 200
_NO_WISH = {"forget": False, "optout": False}
_NOTHING = _NO_WISH | {"lasts": False, "rule": False, "todo": False, "done": False}


def sentences(data: Path) -> dict[str, list[Example]]:
    """By source."""
    sources: dict[str, list[Example]] = {}
    for source, text, lasts in _labelled(data / "lasting"):
        flags = _NO_WISH | {"lasts": lasts} | ({"leans": False} if source in _STANDALONE else {})
        if source.endswith("request") and not _OF_A_LIST.search(text):
            flags["todo"] = False
        # A turn that lasts may hold sentences that do not.
        parts = [text] if lasts else _sentences(text)[:2]
        sources.setdefault(source, []).extend(Example(part, flags) for part in parts)
    sources["coding"], sources["coding rules"] = [], []
    for turn in coding_turns(data, "train"):
        if turn["label"] == "passes":
            sources["coding"] += [Example(part, _NOTHING) for part in _sentences(turn["text"])]
        elif turn["label"] == "rule" and len(turn["text"]) <= _WHOLE_TURN_CHARS:
            rule = Example(" ".join(_sentences(turn["text"])), {"lasts": True, "rule": True})
            sources["coding rules"] += [rule] * 3
    passing = (part for turn in passing_turns(data, "train") for part in _sentences(turn))
    sources["histories"] = [Example(part, _NOTHING) for part in dict.fromkeys(passing)]
    sources["history items"] = [e for item in items(data, "train") for e in _told(item)] * 2
    return sources


def drawn(
    sources: dict[str, list[Example]], model: NoteModel | None, dice: random.Random
) -> list[Example]:
    """One epoch's share. With a model, half of a passing source is what it most wants to keep."""
    found = []
    for source, examples in sources.items():
        wanted = min(_DRAWN.get(source, len(examples)), len(examples))
        chosen = dice.sample(examples, min(3 * wanted, len(examples)))
        if model and source in ("coding", "histories"):
            chosen.sort(key=lambda example: -model.odds(example.text)[1]["lasts"])
            chosen[wanted // 2 :] = dice.sample(chosen[wanted // 2 :], wanted - wanted // 2)
        found += [Example(retyped(e.text, dice), e.flags) for e in chosen[:wanted]]
    return found


def pairs(data: Path, part: str, dice: random.Random) -> list[Pair]:
    """Each item of the histories with what ends it, and with what ends other things."""
    found, told = [], items(data, part)
    for item in told:
        if item["ended"]:
            found += [Pair(item["stated"], item["ended"], "ends")] * 2
        others = [
            text
            for other, what in product(told, ("stated", "ended"))
            if (other["scope"], other["kind"]) == (item["scope"], item["kind"])
            if (text := other[what]) and not all_stems(item["name"]) & all_stems(text)
            if other["name"].lower() not in item["stated"].lower()
        ]
        found += [Pair(item["stated"], other, "beside") for other in dice.sample(others, 3)]
    return found


def coding_turns(data: Path, part: str) -> list[dict]:
    turns = read_lines(data / "lasting" / "coding.jsonl")
    return [turn for turn in turns if turn["source"] in REPOSITORIES[part]]


def passing_turns(data: Path, part: str) -> list[str]:
    rows = (r for r in read_lines(data / "histories" / "passing.jsonl") if _is_in(r, part))
    return [_turns(data)[row["scope"], id_] for row in rows for id_ in row["ids"]]


def items(data: Path, part: str) -> list[dict]:
    """With `stated` and `ended`: the sentence of each first turn that names the item best."""
    found = [i for i in read_lines(data / "histories" / "items.jsonl") if _is_in(i, part)]
    for item, what in product(found, ("stated", "ended")):
        turn = "".join(_turns(data)[item["scope"], id_] for id_ in item[f"{what}_by"][:1])
        named = [(len(all_stems(item["name"]) & all_stems(s)), s) for s in _sentences(turn)]
        item[what] = max(named, key=lambda entry: entry[0], default=(0, ""))[1]
    return found


def _told(item: dict) -> Iterator[Example]:
    taste = item["kind"] == "taste"
    yield Example(item["stated"], _NOTHING | {"lasts" if taste else "todo": True})
    if item["ended"]:
        said = {"lasts": True, "change": True, "past": False} if taste else {"done": True}
        yield Example(item["ended"], _NOTHING | said)


def _labelled(folder: Path) -> Iterator[tuple[str, str, bool]]:
    for name in ("training.jsonl", "training-hard.jsonl"):
        yield from ((row["source"], row["text"], row["lasts"]) for row in read_lines(folder / name))
    labels = json.loads((HERE / "smalltalk-labels.json").read_text())
    lasting, unsure = set(labels["lasts"]), set(labels["unsure"])
    for n, row in enumerate(read_lines(folder / "unlabelled.jsonl")[: labels["read"]], 1):
        if n not in unsure:
            yield "small talk", row["text"], n in lasting


def _is_in(row: dict, part: str) -> bool:
    return row["scope"] in PEOPLE[part]


@cache
def _turns(data: Path) -> dict[tuple[str, str], str]:
    events = read_lines(data / "histories" / "events.jsonl")
    return {(event["scope"], event["id"]): event["text"] for event in events}


def _sentences(turn: str) -> list[str]:
    return [clauses.unglued(sentence) for sentence in clauses.own_sentences(turn)]

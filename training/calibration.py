"""Chooses the model's bars, on whole histories and groups that training did not see."""

import json
import random
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from memstream_workers.extraction import clauses
from memstream_workers.extraction.reading import discount
from memstream_workers.models.note_model import PROBE, RELATIONS, NoteModel
from training import groups, public
from training.examples import HERE, read_lines

# For each genre, the share of each source's passing turns that may become a note.
_WRONGLY_KEPT = {
    "order": {"coding": 0.02, "histories": 0.002, "sentences": 0.007},
    "project": {"coding": 0.01, "histories": 0.002, "sentences": 0.005},
    "taste": {"coding": 0.003, "histories": 0.003, "sentences": 0.025},
    "person": {"coding": 0.005, "histories": 0.003, "sentences": 0.015},
}
_NO_ODDS = -9.0
_LOWEST_BARS = {"order": -1.0}
"""No other genre is kept on less than even odds."""
_LOWEST_RULE_BAR = 1.5
"""So few prompts reach it that a quantile of them says little."""
_WRONGLY_STANDING = 0.003
# The share of the near misses that may get each verdict. They are much harder than the usual pair.
_WRONGLY_JUDGED = {"ends": 0.02, "may end": 0.2, "repeats": 0.008, "may repeat": 0.05}

Turn = list[tuple[str, dict[str, float]]]
"""The genre and the log-odds of each of its sentences."""


def calibrated(
    weights: dict, data: Path, left_out: list[groups.Group], report: Callable[[str], None]
) -> dict:
    """The weights, with their bars and the vector that tells their encoder."""
    model = NoteModel(weights=weights)
    sources = {name: _odds(model, turns) for name, turns in _passing_turns(data).items()}
    bars = {}
    for genre, shares in _WRONGLY_KEPT.items():
        asked = {
            name: _bar([_most(turn, genre, "lasts") for turn in sources[name]], share)
            for name, share in shares.items()
        }
        bars[genre] = max(_LOWEST_BARS.get(genre, 0), *asked.values())
        report(f"{genre}: " + ", ".join(f"{name} asks for {at:.2f}" for name, at in asked.items()))
    kept = ([s for s in turn if s[1]["lasts"] >= bars["order"]] for turn in sources["coding"])
    rules = [_most(turn, "order", "rule") for turn in kept]
    bars["rule"] = max(_LOWEST_RULE_BAR, _bar(rules, _WRONGLY_STANDING))

    dice = random.Random(0)
    pairs = groups.pairs(left_out, groups.neighbours(left_out), dice)
    odds = [(pair.relation, model.relation_odds(pair.earlier, pair.later)) for pair in pairs]
    for verdict, share in _WRONGLY_JUDGED.items():
        relation = "repeats" if "repeat" in verdict else "ends"
        scores = [(given == relation, each[RELATIONS.index(relation)]) for given, each in odds]
        bar = bars[verdict] = _bar([score for right, score in scores if not right], share)
        found = np.mean([score >= bar for right, score in scores if right])
        report(f"{verdict}: a bar of {bar:.2f} finds {found:.0%} in the groups left out")
    report(f"rule: {bars['rule']:.2f}")
    found = {f"bar.{name}": np.float32([bar]) for name, bar in bars.items()}
    return weights | found | {"probe": model.pooled(PROBE)}


def _passing_turns(data: Path) -> dict[str, list[str]]:
    cases = (case for path in sorted(HERE.glob("dev/*.jsonl")) for case in read_lines(path))
    written = [e["text"] for case in cases for e in case["events"] if e["id"] in case["skip"]]
    passing = set(map(tuple, json.loads((HERE / "locomo-labels.json").read_text())["passing"]))
    events = read_lines(data / "recall" / "locomo" / "events.jsonl")
    coding = public.coding_turns(data, "calibrate")
    return {
        "coding": [turn["text"] for turn in coding if turn["label"] == "passes"],
        "histories": public.passing_turns(data, "calibrate"),
        "sentences": written + [e["text"] for e in events if (e["scope"], e["id"]) in passing],
    }


def _odds(model: NoteModel, turns: Iterable[str]) -> list[Turn]:
    found = []
    for turn in turns:
        found.append([model.odds(clauses.unglued(each)) for each in clauses.own_sentences(turn)])
        for _, odds in found[-1]:
            odds["lasts"] -= discount(len(found[-1]))
    return found


def _most(turn: Turn, genre: str, flag: str) -> float:
    return max((odds[flag] for its, odds in turn if its == genre), default=_NO_ODDS)


def _bar(scores: list[float], share: float) -> float:
    return float(np.quantile(scores, 1 - share))

"""Pairs made by putting one sentence's thing or value into another.

The written groups seldom differ in one word only. Without these, "I like tea" would seem to
repeat "I like coffee".
"""

import random
import re
from collections.abc import Iterator

from more_itertools import map_reduce

from memstream_workers.extraction.alternatives import ALTERNATIVES
from memstream_workers.text.words import stems
from training.examples import Pair, retyped
from training.sentences import Line

_THING, _VALUE = re.compile(r"\[[^]]+]"), re.compile(r"<[^>]+>")
_FRAME_WORDS = 9
_ROUNDS = {"things": 700, "slots": 420, "choices": 200}
_CHOOSING = (
    *("Let's use [] for this project.", "We'll go with [].", "We decided to use [] in this repo."),
    *("We're standardising on [].", "This project uses [].", "OK, let's settle on []."),
    *("Decision: we use [] here.", "The team picked [] for the new service.", "[] it is, then."),
    *("We use [] for this codebase.", "Let's go with [] for the project.", "We agreed on []."),
    *("I've decided on [] for this app.", "We're going with [] from here on."),
)

Made = Iterator[tuple[Line, Line, str]]


def pairs(lines: list[Line], dice: random.Random) -> list[Pair]:
    plain = [line for line in lines if _is_plain(line)]
    return [
        Pair(retyped(earlier.text, dice), retyped(later.text, dice), relation)
        for earlier, later, relation in (
            *_of_things(plain, dice),
            *_of_slots(plain, dice),
            *_of_choices(dice),
        )
        if earlier.text != later.text
    ]


def _is_plain(line: Line) -> bool:
    """Short, so that little but the marked words tells what it is about."""
    frame = _VALUE.sub("", _THING.sub("", line.marked))
    is_single = len(line.labels) > 1 and line.lasts and not set("|¶") & set(frame)
    return is_single and frame.isascii() and len(frame.split()) <= _FRAME_WORDS


def _with(line: Line, mark: re.Pattern[str], other: Line) -> Line:
    """The line, with the other's marked words in place of its own."""
    return Line(line.labels, mark.sub(lambda _: mark.findall(other.marked)[0], line.marked, 1))


def _value(line: Line) -> set[str]:
    return set(stems(" ".join(_VALUE.findall(line.marked))))


def _of_things(lines: list[Line], dice: random.Random) -> Made:
    about_one = [
        line
        for line in lines
        if len(_THING.findall(line.marked)) == 1 and not set("{<") & set(line.marked)
        if not {"past", "temporary"} & set(line.labels)
    ]
    alike = map_reduce(about_one, lambda line: line.labels[:2])
    for line in dice.sample([x for x in about_one if "change" not in x.labels], _ROUNDS["things"]):
        others, stance = alike[line.labels[:2]], "against" in line.labels
        same = [x for x in others if ("against" in x.labels) == stance and "change" not in x.labels]
        opposite = [x for x in others if ("against" in x.labels) != stance]
        yield line, _with(line, _THING, dice.choice(same)), "beside"
        yield line, dice.choice(same), "beside"
        if line.labels[0] != "preference":
            opposite = [x for x in opposite if "change" in x.labels]
        elif "rule" not in line.labels:
            yield line, _with(dice.choice(same), _THING, line), "repeats"
        if opposite and line.labels[1] not in ("tools", "communication"):
            yield line, _with(ending := dice.choice(opposite), _THING, line), "ends"
            yield line, _with(ending, _THING, dice.choice(same)), "beside"


def choices(dice: random.Random) -> list[Line]:
    """Decisions, each for one tool."""
    return [_choosing(tool, dice) for tools in ALTERNATIVES for tool in tools]


def _choosing(tool: str, dice: random.Random) -> Line:
    return Line(("decision", "tools"), dice.choice(_CHOOSING).replace("[]", f"[{tool}]"))


def _of_choices(dice: random.Random) -> Made:
    for _ in range(_ROUNDS["choices"]):
        tools, others = dice.sample(ALTERNATIVES, 2)
        chosen, rival = dice.sample(tools, 2)
        for later, relation in ((rival, "ends"), (dice.choice(others), "beside")):
            yield _choosing(chosen, dice), _choosing(later, dice), relation
        if dice.random() < 0.4:
            yield _choosing(chosen, dice), _choosing(chosen, dice), "repeats"


def _of_slots(lines: list[Line], dice: random.Random) -> Made:
    filling = [x for x in lines if x.slot and "against" not in x.labels and "<" in x.marked]
    own = [x for x in filling if x.slot != "value" and not set("{[") & set(x.marked)]
    others = map_reduce((x for x in filling if "{" in x.marked), lambda line: line.slot)
    by_slot, past = map_reduce(own, lambda x: x.slot), [x for x in lines if "past" in x.labels]
    for line in dice.choices(own, k=_ROUNDS["slots"]):
        one, another = dice.choices(by_slot[line.slot], k=2)
        if _value(one).isdisjoint(_value(line)):
            yield line, one, "ends"
            yield line, _with(line, _VALUE, one), "ends"
        if "change" not in another.labels:
            yield line, _with(another, _VALUE, line), "repeats"
        if (elsewhere := dice.choice(own)).slot != line.slot:
            yield line, elsewhere, "beside"
        yield line, dice.choice(others.get(line.slot, past)), "beside"
    for line in (x for x in filling if x.slot == "value" and re.search(r"<[^>]*\d", x.marked)):
        raised = _VALUE.sub(
            lambda v: re.sub(r"\d", lambda d: str(9 - int(d[0])), v[0]), line.marked
        )
        yield line, Line(line.labels, raised), "ends"

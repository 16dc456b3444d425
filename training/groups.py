"""Pairs of statements from the groups that we wrote. README.md gives their format."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from memstream_workers.models.encoder import Encoder
from training.examples import HERE, Pair, retyped
from training.sentences import Line

_HELD_OUT_EVERY = 10
_NEIGHBOURS = 6


@dataclass(frozen=True)
class Group:
    was: list[Line]
    ends: list[Line]
    beside: list[Line]

    @property
    def lines(self) -> list[Line]:
        return [*self.was, *self.ends, *self.beside]


def written() -> tuple[list[Group], list[Group]]:
    """The groups to train on, and those that are left out to set the thresholds."""
    groups = []
    for path in sorted((HERE / "pairs").glob("*.tsv")):
        for block in path.read_text("utf-8").strip().split("\n\n"):
            group = Group([], [], [])
            for line in block.splitlines():
                if not line.startswith("#"):
                    role, labels, marked = line.split("\t")
                    getattr(group, role).append(Line(tuple(labels.split()), marked))
            groups += [group] * bool(group.was)
    kept = [group for n, group in enumerate(groups) if n % _HELD_OUT_EVERY]
    return kept, groups[::_HELD_OUT_EVERY]


def neighbours(groups: list[Group]) -> list[list[Group]]:
    """For each group, the nearest in meaning of those that cannot be about the same thing."""
    encoder = Encoder()
    vectors = np.array([encoder.read(group.was[0].text)[0].mean(axis=0) for group in groups])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = []
    for group, cosines in zip(groups, vectors @ vectors.T, strict=True):
        slots = {line.slot for line in group.was} - {"", "value"}
        others = (groups[at] for at in np.argsort(-cosines) if cosines[at] < 0.6)
        apart = (g for g in others if slots.isdisjoint(line.slot for line in g.lines))
        found.append([other for other, _ in zip(apart, range(_NEIGHBOURS), strict=False)])
    return found


def pairs(groups: list[Group], near: list[list[Group]], dice: random.Random) -> list[Pair]:
    return [
        Pair(retyped(earlier.text, dice), retyped(later.text, dice), relation)
        for group, others in zip(groups, near, strict=True)
        for earlier, later, relation in _pairs(group, others, dice)
    ]


def _pairs(
    group: Group, others: list[Group], dice: random.Random
) -> Iterator[tuple[Line, Line, str]]:
    yield from ((was, later, "ends") for was, later in product(group.was, group.ends))
    for later in group.beside:
        yield from ((was, later, "beside") for was in group.was[: 2 if later.lasts else 1])
    one, other = dice.sample(group.was, 2)
    yield from ((one, other, "repeats"), (other, one, "repeats"))
    # Without these, any sentence that announces a change would seem to end any other.
    for near in dice.sample(others, 3):
        yield dice.choice(group.was), dice.choice(near.ends), "beside"
    yield dice.choice(group.was), dice.choice(others[0].was), "beside"

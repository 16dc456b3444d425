"""Finds the few earlier notes that a statement might repeat or end."""

from collections import defaultdict
from typing import Generic, TypeVar

import numpy as np

from memstream_workers.extraction.retiring import Said
from memstream_workers.extraction.words import terms

T = TypeVar("T")

_BITS = 384
_WINDOW = 5000
"""Meanings are compared with this many of the latest statements, so a pass takes linear time."""
_PER_KEY = 50
_NEAREST = 8
_FLOOR = 0.66
"""The share of bits that two meanings must have in common. Unrelated ones have about half."""
_LOWER_FLOOR = 0.55
"""For a change or a rule, which is rare and often has few words in common with its rival."""
# What having each of these in common adds to that share. The first three leave nothing to chance.
_BONUSES = {"wording": 3, "subject": 2, "id": 2, "slot": 0.25, "thing": 0.15, "word": 0.03}
_OF_ANOTHER = 0.2


class Candidates(Generic[T]):
    """Holds statements in the order said, each with the note that it belongs to."""

    def __init__(self, capacity: int) -> None:
        self._notes: list[T] = []
        self._speakers: dict[str | None, int] = {}
        self._meanings = np.zeros((capacity, _BITS // 64), np.uint64)
        self._speaker = np.zeros(capacity, np.int32)
        self._comparable = np.zeros(capacity, bool)
        self._places: dict[T, list[int]] = defaultdict(list)
        self._by_key: dict[tuple[str, str], list[int]] = defaultdict(list)

    def add(self, said: Said, note: T) -> None:
        at, statement = len(self._notes), said.statement
        self._notes.append(note)
        self._places[note].append(at)
        self._speaker[at] = self._speakers.setdefault(statement.speaker, len(self._speakers))
        if said.sense.meaning:
            self._meanings[at] = np.frombuffer(said.sense.meaning, np.uint64)
            self._comparable[at] = True
        # A statement that the note model has not read keeps the successor that it has.
        successor = None if statement.is_read else statement.successor
        for key in (*_keys(said), ("id", statement.id), ("id", f"by {successor}")):
            self._by_key[key].append(at)

    def remove(self, note: T) -> None:
        self._comparable[self._places.pop(note)] = False

    def of(self, said: Said) -> list[T]:
        """The likeliest first."""
        statement, scores = said.statement, defaultdict[int, float](float)
        named = [("id", id_) for id_ in statement.retired]
        for key in (*_keys(said), *named, ("id", f"by {statement.id}")):
            for at in self._by_key.get(key, ())[-_PER_KEY:]:
                scores[at] += _BONUSES[key[0]]
        places = np.array(sorted({*scores, *self._nearest(said)}), int)
        total = self._shares(said, places) + [scores[at] for at in places.tolist()]
        sense = said.sense
        floor = _LOWER_FLOOR if sense.meaning and (sense.change or sense.rule) else _FLOOR
        ranked = places[np.argsort(-total, kind="stable")][: np.count_nonzero(total >= floor)]
        notes = dict.fromkeys(self._notes[at] for at in ranked.tolist())
        return [note for note in notes if note in self._places]

    def _nearest(self, said: Said) -> list[int]:
        start = max(0, len(self._notes) - _WINDOW)
        places = start + np.flatnonzero(self._comparable[start : len(self._notes)])
        nearest = np.argsort(-self._shares(said, places), kind="stable")[:_NEAREST]
        return list(places[nearest].tolist())

    def _shares(self, said: Said, places: np.ndarray) -> np.ndarray:
        """Without a meaning to compare, a word in common is enough."""
        shares = np.full(len(places), _FLOOR - _BONUSES["word"] / 2)
        if said.sense.meaning:
            differing = self._meanings[places] ^ np.frombuffer(said.sense.meaning, np.uint64)
            found = 1 - np.bitwise_count(differing).sum(axis=1) / _BITS
            shares = np.where(self._comparable[places], found, shares)
        others = self._speaker[places] != self._speakers.get(said.statement.speaker, -1)
        shares[others] -= 0 if said.is_shared else _OF_ANOTHER
        return shares


def _keys(said: Said) -> list[tuple[str, str]]:
    sense, subject = said.sense, said.statement.subject
    keys = [("wording", said.key), *(("word", term) for term in terms(said.statement.text)[:12])]
    keys += [("thing", term) for term in terms(" ".join((*sense.things, sense.value)))[:4]]
    keys += [("slot", sense.slot)] * (sense.slot not in ("", "value"))
    keys += [("slot", f"job {said.choice.job}")] if said.choice else []
    return keys + ([("subject", subject.casefold())] if subject else [])

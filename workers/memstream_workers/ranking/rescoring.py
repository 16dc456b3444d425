"""A closer look at the best candidates, by signals that would cost too much for a whole scope.

A signal is a measure times a weight. `benchmarks/ranking.py` fits the weights: one set for scopes
of short turns and one for long, since what holds for the one misleads on the other.
"""

from collections.abc import Mapping
from importlib.resources import files

import numpy as np
import orjson

from memstream_workers.index.postings import Ints
from memstream_workers.ranking.keywords import Keywords
from memstream_workers.ranking.pool import Floats, Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.scoring import RECENCY, Scores, summed
from memstream_workers.ranking.vectors import chunk_vectors
from memstream_workers.ranking.words import nearest_words
from memstream_workers.text import cues
from memstream_workers.text.questions import holds_question, is_question

Weights = Mapping[str, Mapping[str, float]]
"""For `short` turns and for `long` ones, each measure's weight. One that is absent is zero."""

WEIGHTS: Weights = orjson.loads(files(__package__).joinpath("weights.json").read_bytes())
SIZE = 100

_TURN_CHARS = (250, 450)
"""The mean lengths between which one set of weights gives way to the other."""
_LENDS = {-1: 0.9, 1: 0.75, -2: 0.75, 2: 0.6}
"""What a word is worth to a turn when it is in a short turn this many places after it."""
_MAX_TERMS = 24
_FULL_TURN_TERMS = 20
_FAIR_MATCH = 0.4


class Shortlist:
    """`places` in the pool, at least one. Each measure has a value for each of them."""

    def __init__(self, pool: Pool, query: Query, scores: Scores, places: Ints) -> None:
        self.places = places
        self.first_look = summed(scores.signals)[places]
        self._pool, self._query, self._scores = pool, query, scores
        self.brevity = float(np.interp(scores.turn_chars, _TURN_CHARS, (1, 0)))
        self._near = _turns_near(pool, places)
        self._chunk = pool.leading_chunks(scores.chunks)

    def signals(self, weights: Weights) -> dict[str, Floats]:
        """Each has a value per memory of the pool."""
        short, long = weights["short"], weights["long"]
        parts = {}
        for name, measure in self.measures().items():
            weight = self.brevity * short.get(name, 0) + (1 - self.brevity) * long.get(name, 0)
            parts[name] = weight * (measure - np.sort(measure)[len(measure) // 2])
        if self._scores.faded is not None:
            parts["recency"] = -RECENCY * self._scores.faded[self.places] * abs(summed(parts))
        # The rest stay behind all of these, in the order that they had.
        signals = {"unlisted": np.full(len(self._pool), min(summed(parts).min(), 0))}
        signals["unlisted"][self.places] = 0
        for name, part in parts.items():
            signals[name] = np.zeros(len(self._pool))
            signals[name][self.places] = part
        return signals

    def measures(self) -> dict[str, Floats]:
        at, signals = self.places, self._scores.signals
        matched = self._matched_words()
        words = _standing_out(matched, 0.04)
        if not self.brevity:
            return {"words": words}
        # Hints choose among memories that match a question. They must not stand in for a match.
        trust = self._scores.focus * min(1.0, float(matched.max()) / _FAIR_MATCH)
        hints = self._forms() | self._company(words + _standardised(self.first_look, 0.3))
        return {
            "words": words,
            "meaning": _standing_out((signals["deep"] + signals["quick"])[at], 0.5),
            "speaker": self._scores.speaker[at],
            "period": signals["time"][at] if "time" in signals else np.zeros(len(at)),
            "topic": _best_of_session(self._pool.sessions[at], self.first_look),
            **{name: trust * hint for name, hint in hints.items()},
        }

    def _matched_words(self) -> Floats:
        """The share of the query's words, by rarity, that a turn or its neighbours nearly hold."""
        pool, keywords = self._pool, self._scores.keywords
        rarest = np.argsort(-keywords.idf, kind="stable")[:_MAX_TERMS]
        if not len(rarest):
            return np.zeros(len(self.places))
        is_short = pool.column("size") <= _TURN_CHARS[1]
        lenders = {
            step: np.where((near >= 0) & is_short[near], near, self.places)
            for step, near in self._near.items()
        }
        read = np.unique([self.places, *lenders.values()])
        chunks = self._chunk[read]
        nearest = nearest_words(self._query.head, keywords.terms[rarest], pool.chunk_texts(chunks))
        own = np.maximum(nearest, keywords.held_by(chunks)[:, rarest])
        best = own[read.searchsorted(self.places)]
        for step, lender in lenders.items():
            best = np.maximum(best, _LENDS[step] * own[read.searchsorted(lender)])
        matched: Floats = (best * keywords.idf[rarest]).sum(axis=1) / keywords.idf[rarest].sum()
        return matched

    def _forms(self) -> dict[str, Floats]:
        pool, at, signals = self._pool, self.places, self._scores.signals
        dated = 1.0 * Keywords(pool, cues.TIME_TERMS).holding_any()[at]
        before = self._near[-1]
        asked = (before >= 0) & [holds_question(c.text) for c in pool.contents(before)]
        prompt = (signals["keywords"] + signals["deep"] + signals["quick"])[before]
        # A note is short because nothing in it is idle.
        terms = np.where(pool.episodes[at], pool.chunk_lengths[self._chunk[at]], _FULL_TURN_TERMS)
        return {
            "dated": dated,
            "when": dated * cues.asks_when(self._query.head),
            "question": np.array([is_question(c.text) for c in pool.contents(at)], float),
            "reply": np.maximum(prompt, 0) * asked,
            "substance": np.log1p(np.minimum(terms, _FULL_TURN_TERMS), dtype=np.float64),
        }

    def _company(self, merit: Floats) -> dict[str, Floats]:
        """What the other candidates say about each."""
        pool, at = self._pool, self.places
        vectors = chunk_vectors(pool, self._chunk[at], deep=bool(self._scores.refined[at].all()))
        alike = (vectors @ vectors.T).astype(np.float64)
        others = ~np.eye(len(at), dtype=bool)
        trusted = np.exp(np.maximum(merit - merit.max(), -30)) * others
        likeness = _mean(alike, trusted) - _mean(alike, 1.0 * others)
        # Rounded, so that equal memories stay tied.
        measures = {"likeness": _standardised(likeness, 0.02).round(3)}
        measures["first"] = measures["opening"] = np.zeros(len(at))
        if cues.asks_of_the_past(self._query.head) and not self._query.half_life_s:
            # News is told once, early in a talk, and only alluded to afterwards.
            times, told = pool.column("time")[at], pool.episodes[at]
            earlier = (times[None] < times[:, None]) & told[None] & told[:, None]
            repeated = np.maximum((alike * earlier).max(axis=1), 0.3)
            measures["first"] = -_standardised(repeated, 0.05).round(3)
            measures["opening"] = (pool.sessions[at] > 0) * 2 / (2 + _turns_before(pool, at))
        # A few candidates say little about each other.
        return {name: measure * len(at) / SIZE for name, measure in measures.items()}


def _turns_near(pool: Pool, places: Ints) -> dict[int, Ints]:
    """For each step, the turn that many places after each of these in its session, or -1."""
    turns, sessions = np.r_[pool.turns, -1, -1], pool.sessions[places]
    near = {}
    for step in _LENDS:
        other = turns[np.maximum(pool.turn_numbers[places] + step, -1)]
        near[step] = np.where((sessions > 0) & (pool.sessions[other] == sessions), other, -1)
    return near


def _turns_before(pool: Pool, places: Ints) -> Ints:
    starts = pool.sessions[pool.turns].searchsorted(pool.sessions[places])
    before: Ints = np.maximum(pool.turn_numbers[places] - starts, 0)
    for n, at in enumerate(places.tolist() if pool.wholes else ()):
        if whole := pool.wholes.get(int(pool.source[at])):
            before[n] = whole.turns.get(pool.header(at).key, before[n])
    return before


def _best_of_session(sessions: Ints, scores: Floats) -> Floats:
    together = (sessions[None] == sessions[:, None]) & (sessions > 0)
    best: Floats = np.where(together, scores[None], scores[:, None]).max(axis=1)
    return best


def _mean(values: Floats, weights: Floats) -> Floats:
    mean: Floats = (values * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-30)
    return mean


def _standardised(values: Floats, noise: float) -> Floats:
    return (values - float(values.mean())) / float(np.hypot(values.std(), noise))


def _standing_out(values: Floats, noise: float) -> Floats:
    """Standardised as if the list were full, so that a match counts as much in a small scope."""
    centred = values - float(values.mean())
    return centred / float(np.sqrt(np.square(centred).sum() / SIZE + noise**2))

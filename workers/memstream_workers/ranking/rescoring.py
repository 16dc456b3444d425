"""Rescoring: signals for the best candidates alone, which would cost too much for a whole scope.

A signal is a measure times a weight. `benchmarks/ranking.py` fits the weights. They hold for short
turns only: a long text has a word near every word of a query, and its form says nothing.
"""

from collections.abc import Mapping
from functools import cached_property
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import orjson

from memstream_workers.index.columns import Floats, Ints, Mask
from memstream_workers.ranking.first_stage import RECENCY, FirstStage, summed
from memstream_workers.ranking.pool import STEPS, Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.vectors import chunk_vectors
from memstream_workers.ranking.words import nearest_words
from memstream_workers.text import cues
from memstream_workers.text.questions import holds_question, is_question

Weights = Mapping[str, float]
"""Each measure's weight. One that is absent is zero."""

WEIGHTS: Weights = orjson.loads(files(__package__).joinpath("weights.json").read_bytes())
SIZE = 100

_TURN_CHARS = (250, 450)
"""The mean lengths between which rescoring fades out."""
_LENDS = {-1: 0.9, 1: 0.75, -2: 0.75, 2: 0.6}
"""What a word is worth to a turn when it is in a short turn this many places after it."""
_MAX_TERMS = 24
_FULL_TURN_TERMS = 20
_FAIR_MATCH = 0.4
_WORD_SOURCES = ("words", "like_words", "nearby_words")


class _WordMatches(NamedTuple):
    """A row for each candidate, and a column for each of the query's words."""

    best: Floats
    held: Mask
    """The candidate has that very word."""
    lent: Mask
    """Its best match is in a neighbour."""
    idf: Floats


def brevity(first: FirstStage) -> float:
    """How much rescoring counts, from 1 where turns are short to 0 where they are long."""
    return float(np.interp(first.turn_chars, _TURN_CHARS, (1, 0)))


class Shortlist:
    """The candidates at `places` in the pool, at least one. Each measure has a value for each."""

    def __init__(self, pool: Pool, query: Query, first: FirstStage, places: Ints) -> None:
        self.places = places
        self.first_stage = first.total[places].astype(np.float64)
        self._pool, self._query, self._first = pool, query, first
        self.brevity = brevity(first)
        self._near = pool.neighbours[:, places]
        # The candidates and their neighbours are read together, each by its best chunk.
        self._read = np.union1d(places, self._near[self._near >= 0])
        self._texts, self._chunks, self._passages = _best_passages(pool, first, self._read)
        self._own = self._read.searchsorted(places)

    def signals(self, weights: Weights) -> dict[str, Floats]:
        measures = self.measures()
        values = np.array(list(measures.values()), np.float64)
        values -= np.sort(values)[:, len(self.places) // 2, None]
        parts = {
            name: self.brevity * weights.get(name, 0) * own
            for name, own in zip(measures, values, strict=True)
        }
        if self._first.faded is not None:
            parts["recency"] = -RECENCY * self._first.faded[self.places] * abs(summed(parts))
        return parts

    def measures(self) -> dict[str, Floats]:
        at, signals = self.places, self._first.signals
        matched = self._matched_words()
        words = _standing_out(matched, 0.04)
        # Hints choose among memories that match a question. They must not stand in for a match.
        trust = self._first.focus * min(1.0, float(matched.max()) / _FAIR_MATCH)
        hints = self._forms() | self._company(words + _standardised(self.first_stage, 0.3))
        return {
            "words": words,
            "meaning": _standing_out(signals["deep"][at] + signals["quick"][at], 0.5),
            "speaker": self._first.speaker[at],
            "topic": self._session_best,
            **{name: trust * hint for name, hint in hints.items()},
        }

    def credited(self, at: int, signals: dict[str, float]) -> dict[str, float]:
        """A hit's signals, with what it gained by `words` and `topic` under what earned that.

        `words` also counts like words and those of the neighbours. And for the best turn of a
        session, `topic` only counts its own first stage again. The sum stays the same.
        """
        if (row := self._rows.get(at)) is None:
            return signals
        earners = {"words": dict(zip(_WORD_SOURCES, self._word_sources[row], strict=True))}
        if self._session_best[row] == self.first_stage[row]:
            own = {name: part.item(at) for name, part in self._first.signals.items()}
            # One that gained nothing there can still be less far in meaning than the others.
            earners["topic"] = own if max(own.values()) > 0 else {"meaning": 1}
        signals = dict(signals)
        for name, parts in earners.items():
            gains = {earner: part for earner, part in parts.items() if part > 0}
            if gains and signals[name] > 0:
                each = signals.pop(name) / sum(gains.values())
                for earner, part in gains.items():
                    signals[earner] = signals.get(earner, 0) + each * part
        return signals

    @cached_property
    def _rows(self) -> dict[int, int]:
        return {at: row for row, at in enumerate(self.places.tolist())}

    @cached_property
    def _session_best(self) -> Floats:
        return _best_of_session(self._pool.sessions[self.places], self.first_stage)

    @cached_property
    def _word_sources(self) -> list[list[float]]:
        """For each candidate, how much of its matched words each of `_WORD_SOURCES` gave."""
        matches = self._word_matches
        sources = np.array([matches.held, ~matches.held & ~matches.lent, matches.lent])
        found: list[list[float]] = ((sources * matches.best) @ matches.idf).T.tolist()
        return found

    def _matched_words(self) -> Floats:
        """The share of the query's words, by rarity, that a turn or its neighbours nearly hold."""
        best, _, _, idf = self._word_matches
        matched: Floats = (best * idf).sum(axis=1) / (idf.sum() or 1)
        return matched

    @cached_property
    def _word_matches(self) -> _WordMatches:
        pool, keywords = self._pool, self._first.keywords
        rarest = np.argsort(-keywords.idf, kind="stable")[:_MAX_TERMS]
        if not len(rarest):
            none = np.zeros((len(self.places), 0))
            return _WordMatches(none, none > 0, none > 0, keywords.idf)
        nearest = nearest_words(self._query.head, keywords.terms[rarest], self._passages)
        own = np.maximum(nearest, held := keywords.held_by(self._chunks)[:, rarest])
        lends = (self._near >= 0) & (pool.column("size")[self._near] <= _TURN_CHARS[1])
        lenders = np.where(lends, self._read.searchsorted(self._near), self._own)
        shares = np.array([_LENDS[step] for step in STEPS])[:, None, None]
        best = np.maximum(own[self._own], (shares * own[lenders]).max(axis=0))
        return _WordMatches(best, held[self._own], best > own[self._own], keywords.idf[rarest])

    def _forms(self) -> dict[str, Floats]:
        pool, at, signals = self._pool, self.places, self._first.signals
        dated, before = 1.0 * pool.column("dated")[at], self._near[STEPS.index(-1)]
        earlier = self._read.searchsorted(before).tolist()
        asked = (before >= 0) & [holds_question(self._texts[n]) for n in earlier]
        prompt = sum(signals[name][before] for name in ("keywords", "deep", "quick"))
        lengths = pool.chunk_lengths[self._chunks[self._own]]
        # A note is short because nothing in it is idle.
        terms = np.where(pool.episodes[at], lengths, _FULL_TURN_TERMS)
        return {
            "dated": dated,
            "when": dated * cues.asks_when(self._query.head),
            "question": np.array([is_question(self._texts[n]) for n in self._own.tolist()], float),
            "reply": np.maximum(prompt, 0) * asked,
            "substance": np.log1p(np.minimum(terms, _FULL_TURN_TERMS), dtype=np.float64),
        }

    def _company(self, merit: Floats) -> dict[str, Floats]:
        """What the other candidates say about each."""
        pool, at = self._pool, self.places
        is_deep = self._first.refined[at].all()
        vectors = chunk_vectors(pool, "deep" if is_deep else "quick", self._chunks[self._own])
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


def _best_passages(
    pool: Pool, first: FirstStage, places: Ints
) -> tuple[list[str], Ints, list[str]]:
    """These memories' texts, the chunk of each that matches best, and that chunk's text."""
    entries = pool.entries(places)
    texts = [entry.content.text for entry in entries]
    chunks, passages = places.astype(np.intp), texts.copy()
    if len(further := pool.chunks_of(places)[len(places) :]):
        own, merit = first.chunk_merit(places).tolist(), first.chunk_merit(further).tolist()
        start = 0
        for n, (_, content, spans) in enumerate(entries):
            if spans:
                merits = [own[n], *merit[start : start + len(spans) - 1]]
                if best := merits.index(max(merits)):
                    chunks[n] = further[start + best - 1]
                passages[n], start = content.text[slice(*spans[best])], start + len(spans) - 1
    return texts, chunks, passages


def _turns_before(pool: Pool, places: Ints) -> Ints:
    def session_starts() -> Ints:
        return pool.sessions[pool.turns].searchsorted(np.arange(pool.sessions.max() + 1))

    starts = pool.remembered("session_starts", session_starts)[pool.sessions[places]]
    before: Ints = np.maximum(pool.turn_numbers[places] - starts, 0)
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

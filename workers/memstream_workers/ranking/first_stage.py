"""The first stage of ranking: the signals that every memory of a pool gets.

The module `reasons` describes each signal. Their unit is a standard deviation over the pool, so one
set of weights serves any scope and any model. A new signal that needs only columns and postings
goes into `FirstStage._signals`. One that needs texts goes into `rescoring`.
"""

from functools import lru_cache

import numpy as np

from memstream_workers.domain.memory import Vectors
from memstream_workers.index.columns import Floats, Ints, Mask
from memstream_workers.ranking import relevance, vectors
from memstream_workers.ranking.keywords import Keywords, holders
from memstream_workers.ranking.people import named_actors, wanted_role
from memstream_workers.ranking.periods import closeness
from memstream_workers.ranking.pool import STEPS, Pool
from memstream_workers.ranking.query import Query
from memstream_workers.text import cues
from memstream_workers.text.identifiers import identifiers
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.sentences import sentences
from memstream_workers.text.terms import Terms, query_terms
from memstream_workers.text.timephrases import periods
from memstream_workers.text.words import count_words, words

KEYWORDS, DEEP, QUICK, SESSION = 0.4, 0.8, 0.2, 0.25
ALL_KEYWORDS = 1.0
"""For holding every keyword, so that a chance likeness of vectors does not beat a literal match."""
NEIGHBOURS = {-2: 0.25, -1: 0.5, 1: 0.3, 2: 0.15}
"""The share of its score that a turn inherits from the turn this many places after it."""

# A preference adds a constant, and a fraction of what the memory's text has earned. The fraction
# keeps the preference soft in a small scope, where all scores are low.
ACTOR = (1.0, 1.0)
ROLE = (0.5, 0.5)
TIME = (2.0, 1.0)
MENTION = 0.25
"""How much of `ACTOR` goes to a turn in which someone else speaks of the actor."""
RECENCY = 0.75
"""The fraction of its score that an infinitely old memory loses under a half-life."""
SPREAD = 1.5
"""How hard the hits for a message are spread over sessions of long turns."""
LONG_TURNS_LEAN = 0.75
"""For a question, the least that is left of `NEIGHBOURS` and `SESSION` as turns get long."""

SHORT_TURN_CHARS = 200
QUESTION_SENTENCES = 2
"""A query with more is a message in a conversation."""
QUESTION_WORDS, SENTENCE_WORDS = 25, 60
"""The length up to which all of a query is meant, and that of a query of one sentence."""
BM25_NOISE, COSINE_NOISE = 0.5, 0.03
"""Differences smaller than these are not blown up by standardising."""

_QUICK_TRUST = 0.75
_FOR_IDENTIFIERS, _FOR_RECALLING = 0.6, 0.12
_FOR_PREFERENCES = {"actor": 0.3, "time": 0.2}
_PRIOR_MEMORIES = 4
_MOST_HOLDERS_READ = 2000
_ALL = slice(None)


class FirstStage:
    """One query's scores for a pool that is not empty.

    Each array has a value for every memory, unless it is said to have one for every chunk.
    """

    def __init__(self, pool: Pool, query: Query) -> None:
        self._pool, self._query, text = pool, query, query.head
        actors = named_actors(pool.actors, text)
        self._periods = periods(text, query.now, query.zone)
        days = [word for word in words(text) if _names_a_day(word)] if self._periods else []
        terms, self._topic = _topic_of(text, [*actors, *days])
        self.keywords = Keywords(pool, terms)
        self.coverage = self.keywords.coverage()
        """The share of the `keywords` that each chunk holds."""
        self.refined = vectors.refined(pool, query.deep)
        self.exact = _identifiers_held(pool, text)
        """The share of the query's identifiers that each memory holds."""
        said = len(sentences(text))
        meant = SENTENCE_WORDS if said == 1 else QUESTION_WORDS
        self.focus = min(1.0, meant / max(count_words(text), 1))
        """Falls from 1 as a query gets long. A message's dates and pronouns are passing remarks."""
        self.turn_chars = pool.remembered("turn_chars", lambda: _mean_turn_chars(pool))
        self._terse = min(1.0, SHORT_TURN_CHARS / max(self.turn_chars, 1))
        # A question is answered in a few exchanges, often close together. A message bears on whole
        # conversations, and where turns are long, one turn of each is enough.
        is_message = said > QUESTION_SENTENCES
        self._lean = self._terse if is_message else max(self._terse, LONG_TURNS_LEAN)
        self.spread = is_message * SPREAD * (1 - self._terse)

        self._preferences: dict[str, tuple[tuple[float, float], Floats]] = {}
        self.speaker: Floats = np.zeros(len(pool), np.float32)
        """How surely each memory was said by the one whom the query asks about."""
        self.in_period: Mask | None = None
        """If a question names a period, the memories from it."""
        self._prefer(actors)
        self.faded = _fading(query, pool.column("time")) if query.half_life_s else None
        """Under a half-life, how far each memory has aged, from 0 to 1."""

        bm25, held = pool.best_chunk(self.keywords.chunk_scores()), pool.best_chunk(self.coverage)
        self._by_keywords = KEYWORDS * _Scale(bm25, BM25_NOISE)(bm25) + ALL_KEYWORDS * held**2
        self._session_bm25 = self.keywords.session_scores()
        self._by_session = self._lean * SESSION * _session_scores(pool, self._session_bm25)
        self._quick = self._deep = vectors.cosines(pool, "quick", self._topic)
        if query.deep is not None and self.refined.any():
            self._deep = vectors.cosines(pool, "deep", query.deep)
        quick, deep = pool.best_chunk(self._quick), pool.best_chunk(self._deep)
        self._quick_scale = _Scale(quick, COSINE_NOISE)
        self._deep_scale = self._scale_deep(quick, deep)
        # The last entry stands for the neighbour that does not exist.
        self._matched = np.zeros(len(pool) + 1, np.float32)
        self.signals = self._signals(_ALL, quick, deep)
        self.total = summed(self.signals)

    def sharpen(self, places: Ints) -> None:
        """Score these memories and their neighbours again, with exact cosines for estimates."""
        pool, near = self._pool, self._pool.neighbours[:, places]
        chunks = pool.chunks_of(at := np.union1d(places, near[near >= 0]))
        self._quick[chunks] = vectors.exact_cosines(pool, "quick", self._topic, chunks)
        if self._query.deep is not None and self._deep is not self._quick:
            self._deep[chunks] = vectors.exact_cosines(pool, "deep", self._query.deep, chunks)
        signals = self._signals(at, *(pool.best_chunk(c)[at] for c in (self._quick, self._deep)))
        for name, part in signals.items():
            self.signals[name][at] = part
        self.total[at] = summed(signals)

    def _signals(self, at: Ints | slice, quick: Floats, deep: Floats) -> dict[str, Floats]:
        """The signals of these memories, given their best cosines."""
        refined = self.refined[at]
        # Until a memory is refined, its quick vector counts for both.
        by_deep = refined * np.float32(DEEP)
        signals = {
            "keywords": self._by_keywords[at],
            "quick": (QUICK + DEEP - by_deep) * self._quick_scale(quick),
            "deep": by_deep * self._deep_scale(deep),
        }
        self._matched[:-1][at] = matched = summed(signals)
        signals["neighbours"] = inherited = np.zeros_like(matched)
        for step, near in zip(STEPS, self._pool.neighbours, strict=True):
            inherited += self._lean * NEIGHBOURS[step] * self._matched.take(near[at])
        signals["session"] = self._by_session[at]
        if self._preferences:
            earned = np.maximum(matched + inherited + signals["session"], 0)
            for name, ((constant, fraction), degree) in self._preferences.items():
                signals[name] = (constant + fraction * earned) * degree[at]
        if self.faded is not None:
            signals["recency"] = -RECENCY * self.faded[at] * np.abs(summed(signals))
        return signals

    def _prefer(self, actors: list[str]) -> None:
        """Note how far each memory is by the right speaker, and from the right time."""
        pool, query, weight = self._pool, self._query, np.float32(self.focus**2)
        if actors:
            self._preferences["actor"] = ACTOR, (whose := _by_or_about(pool, actors))
            self.speaker = (whose > MENTION).astype(np.float32)
        elif role := wanted_role(query.head):
            # Notes are about the user.
            in_role = weight * (pool.labelled("role", [role]) | (~pool.episodes & (role == "user")))
            # A long reply restates what the user said, and has more passages to match with.
            self._preferences["role"] = ROLE, in_role * np.float32(2 - self._terse)
            self.speaker = in_role * (ROLE[0] / ACTOR[0])
        if self._periods:
            near = closeness(self._periods, pool.column("time"))
            self._preferences["time"] = TIME, weight * near
            self.in_period = near == 1 if self.focus == 1 else None

    def _scale_deep(self, quick: Floats, deep: Floats) -> "_Scale":
        if self.refined.all() or not self.refined.any():
            return _Scale(deep, COSINE_NOISE)
        # The refined memories may be no fair sample of the pool. Their quick scores show how they
        # differ from the rest, so their deep scores are given the same mean and spread.
        own, peers = deep[self.refined], self._quick_scale(quick[self.refined])
        scale = _Scale(own, COSINE_NOISE)
        scale.spread /= max(float(peers.std()), 0.5)
        scale.centre = float(own.mean()) - float(peers.mean()) * scale.spread
        return scale

    def meaning(self, chunks: Ints | slice = _ALL) -> Floats:
        """These chunks' calibrated cosines: the deep one where there is one, or else the quick."""
        calibrated = self._query.calibrated
        if self._deep is self._quick:
            return calibrated("quick", self._quick[chunks])
        deep = calibrated("deep", self._deep[chunks])
        if self.refined.all():
            return deep
        refined = np.r_[self.refined, self.refined[self._pool.further_owners]]
        return np.where(refined[chunks], deep, calibrated("quick", self._quick[chunks]))

    def match(self) -> Floats:
        """The mean of each memory's two cosines. Unlike a score, it owes nothing to the pool."""
        return self._pool.best_chunk(self.meaning() + self._quick) / 2

    def chunk_merit(self, chunks: Ints) -> Floats:
        """What orders the chunks of one memory."""
        return 2 * self.coverage[chunks] + self.meaning(chunks)

    def margin(self) -> Floats:
        """By how much each memory's evidence exceeds its bar. `relevance` defines both."""
        pool, query = self._pool, self._query
        held, rarity = pool.best_chunk(self.coverage), float(self.keywords.idf.sum())
        evidence = relevance.keyword_evidence(held, rarity, self._session_bm25.take(pool.sessions))
        trust = np.where(self.refined, np.float32(1), np.float32(_QUICK_TRUST))
        evidence += trust * pool.best_chunk(self.meaning()) + _FOR_IDENTIFIERS * self.exact
        # A query that asks about someone, or some time, needs less of a match with what is theirs.
        for name in filter(self._preferences.__contains__, _FOR_PREFERENCES):
            evidence += _FOR_PREFERENCES[name] * self.focus * self._preferences[name][1]
        if self.focus == 1 and cues.asks_to_recall(query.head):
            evidence += _FOR_RECALLING
        margin: Floats = evidence - relevance.bar(len(pool))
        return margin


class _Scale:
    """Turns a measure into standard deviations from its mean over some memories."""

    def __init__(self, values: Floats, noise: float) -> None:
        count, total = max(len(values), 1), float(values.sum())
        # A few imagined memories that score zero keep the only match in a tiny scope above zero.
        self.centre = centre = total / (count + _PRIOR_MEMORIES)
        variance = (float(np.square(values).sum()) - 2 * centre * total) / count + centre**2
        self.spread: float = (max(variance, 0) + noise**2) ** 0.5

    def __call__(self, values: Floats) -> Floats:
        return (values - self.centre) * (1 / self.spread)


def summed(signals: dict[str, Floats]) -> Floats:
    first, *others = signals.values()
    total = first.copy()
    for part in others:
        total += part
    return total


@lru_cache(maxsize=4096)
def _names_a_day(word: str) -> bool:
    """As "yesterday" does, which meant another day in whatever holds it."""
    return count_words(word) <= 2 and word.isalpha() and bool(periods(word, 0))


def _topic_of(text: str, apart: list[str]) -> tuple[Terms, Vectors]:
    """The keywords to look for, and their quick vector. Words `apart` have their own signals."""
    # People seldom say their own names, so as keywords those would find the wrong side of a chat.
    asked = set(query_terms(text).tolist())
    topic = asked.difference(query_terms(" ".join(apart)).tolist())
    # A static vector is a plain mean, so it is sharper without names and stop words.
    kept = (word for word in text.split() if not topic.isdisjoint(query_terms(word).tolist()))
    gist = " ".join(word.strip("?!.,") for word in kept)
    return np.array(sorted(topic or asked), np.uint32), quick_embedder().embed([gist or text])[0]


def _identifiers_held(pool: Pool, text: str) -> Floats:
    held, wanted = np.zeros(len(pool), np.float32), identifiers(text)
    for identifier in wanted:
        held[holders(pool, identifier, _MOST_HOLDERS_READ)] += 1 / len(wanted)
    return held


def _mean_turn_chars(pool: Pool) -> float:
    """Of the turns, where a few very long ones must not decide. Without sessions, of all."""
    sizes = pool.column("size")
    if len(pool.turns):
        sizes = np.minimum(sizes[pool.turns], 10 * SHORT_TURN_CHARS)
    return float(sizes.mean())


def _session_scores(pool: Pool, scores: Floats) -> Floats:
    """For each memory, how well its session matches as a whole. Zero outside a session."""
    inside = scores.take(pool.sessions)
    scores = _Scale(inside[pool.sessions > 0], BM25_NOISE)(scores)
    scores[0] = 0
    return scores.take(pool.sessions)


def _by_or_about(pool: Pool, actors: list[str]) -> Floats:
    about = Keywords(pool, np.unique(query_terms(" ".join(actors)))).holding_any()
    # Where nobody is the speaker, as in a note, the name in the text is all there is to go by.
    by: Mask = pool.labelled("actor", actors) | (about & pool.labelled("actor", [None]))
    degree: Floats = np.maximum(by, about * np.float32(MENTION))
    return degree


def _fading(query: Query, times: Floats) -> Floats:
    with np.errstate(over="ignore"):
        half_lives = np.maximum(query.now - times, 0) / (query.half_life_s or np.inf)
        faded: Floats = 1 - np.exp2(-half_lives).astype(np.float32)
    return faded

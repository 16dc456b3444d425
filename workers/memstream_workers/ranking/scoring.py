"""The first look: signals that every memory of a pool gets. docs/guide/search.md explains each.

The unit is a standard deviation over the pool, so one set of weights serves any scope and model.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Vectors
from memstream_workers.index.whole import Moments
from memstream_workers.ranking.keywords import Keywords, exact_matches
from memstream_workers.ranking.people import named_actors, wanted_role
from memstream_workers.ranking.pool import Floats, Mask, Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.vectors import deep_cosines, quick_cosines
from memstream_workers.text.identifiers import identifiers
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.terms import Terms, query_terms
from memstream_workers.text.timephrases import FOREVER_S, Period, periods
from memstream_workers.text.words import count_words

MAX_QUERY_CHARS = 4000
"""The rest of a longer query is not read."""

KEYWORDS, DEEP, QUICK, SESSION = 0.4, 0.8, 0.2, 0.25
ALL_KEYWORDS = 1.0
"""For holding every keyword, so that chance likeness of vectors does not beat a literal match."""
NEIGHBOURS = {-2: 0.25, -1: 0.5, 1: 0.3, 2: 0.15}
"""What a turn inherits from the turn this many places after it."""

# A preference adds a constant, and a fraction of what the memory's text has earned. The fraction
# keeps it soft in a small scope, where all scores are low.
ACTOR = (1.0, 1.0)
ROLE = (0.5, 0.5)
TIME = (2.0, 1.0)
MENTION = 0.25
"""How much of `ACTOR` goes to a turn in which someone else speaks of the actor."""
RECENCY = 0.75
"""The fraction of its score that an infinitely old memory loses under a half-life."""
SPREAD = (0.5, 2.0)
"""How hard hits are spread over sessions of long turns: for a question, and for a long message."""

SHORT_TURN_CHARS = 200
LONGEST_TURN_CHARS = 10 * SHORT_TURN_CHARS
QUESTION_WORDS = 25
BM25_NOISE, COSINE_NOISE = 0.5, 0.03
"""Differences smaller than these are not blown up by standardising."""

_Values = TypeVar("_Values", bound=NDArray[Any])

_DAY_S = 86400
_PRIOR_MEMORIES = 4


@dataclass(frozen=True)
class Scores:
    """Each array has a value per memory of the pool, but for the two that have one per chunk."""

    signals: dict[str, Floats]
    relevance: Floats
    coverage: Floats
    """The share of the `keywords` that each chunk holds."""
    meaning: Floats
    """Each chunk's cosine: deep where it is `refined`, and otherwise quick."""
    exact: Floats
    """The share of the query's identifiers that each memory holds."""
    spread: float
    keywords: Keywords
    refined: Mask
    speaker: Floats
    """How surely it is said by whom the query asks about."""
    faded: Floats | None
    """Under a half-life, how far it has aged, from 0 to 1."""
    turn_chars: float
    focus: float
    """One for a question, and less the longer a message is."""

    @cached_property
    def chunks(self) -> Floats:
        """Orders the chunks of one memory."""
        return 2 * self.coverage + self.meaning


def score(pool: Pool, query: Query) -> Scores:
    """The pool must not be empty."""
    text = query.text[:MAX_QUERY_CHARS]
    actors = named_actors(pool, text)
    terms, vector = topic_of(text, actors)
    keywords = Keywords(pool, terms)
    bm25, coverage = keywords.chunk_scores(), keywords.coverage()
    quick = quick_cosines(pool, vector)
    deep, refined = deep_cosines(pool, query.deep)
    meaning = np.where(refined[pool.owners], deep, quick)

    quick_z = _standardised(pool, "quick", pool.best_chunk(quick), COSINE_NOISE)
    bm25_z = _standardised(pool, "keywords", pool.best_chunk(bm25), BM25_NOISE)
    signals = {
        "keywords": KEYWORDS * bm25_z + ALL_KEYWORDS * pool.best_chunk(coverage) ** 2,
        "quick": (QUICK + DEEP * ~refined) * quick_z,
        "deep": DEEP * _deep_z(pool, pool.best_chunk(deep), refined, quick_z),
    }
    sizes = np.minimum(pool.column("size")[pool.turns], LONGEST_TURN_CHARS)
    turn_chars = pool.moments("turn_chars", sizes, pool.turns)
    terse, focus = terseness(turn_chars), focus_of(text)
    signals["neighbours"] = terse * _inherited(pool, summed(signals))
    signals["session"] = terse * SESSION * _session_z(pool, keywords)

    earned = np.maximum(summed(signals), 0)
    speaker, faded = np.zeros(len(pool)), None
    if actors:
        whose = _by_or_about(pool, actors)
        signals["actor"] = preference(ACTOR, earned) * whose
        speaker += whose > MENTION
    elif role := wanted_role(text):
        in_role = focus**2 * _in_role(pool, role)
        signals["role"] = preference(ROLE, earned) * in_role
        speaker += in_role * ROLE[0] / ACTOR[0]
    named = periods(text, query.now, query.zone)
    if (closeness := closeness_to(named, pool.column("time"))) is not None:
        signals["time"] = preference(TIME, earned) * focus**2 * closeness
    if query.half_life_s:
        faded = fading(query, pool.column("time"))
        signals["recency"] = -RECENCY * faded * np.abs(summed(signals))

    exact = exact_matches(pool, identifiers(text))
    return Scores(
        signals=signals,
        relevance=np.maximum(pool.best_chunk(_relevance(meaning, coverage)), 0.9 * exact),
        coverage=coverage,
        meaning=meaning,
        exact=exact,
        spread=(1 - terse) * (SPREAD[0] * focus + SPREAD[1] * (1 - focus)),
        keywords=keywords,
        refined=refined,
        speaker=speaker,
        faded=faded,
        turn_chars=float(turn_chars.mean if turn_chars.size else pool.column("size").mean()),
        focus=focus,
    )


def topic_of(text: str, actors: list[str]) -> tuple[Terms, Vectors]:
    """The keywords to look for, and their quick vector."""
    # People seldom say their own names, so as keywords those would find the wrong side of a chat.
    names = np.unique(query_terms(" ".join(actors)))
    asked = np.unique(query_terms(text))
    topic = np.setdiff1d(asked, names, assume_unique=True)
    gist = _keyword_words(text, set(topic.tolist()))
    return topic if len(topic) else asked, quick_embedder().embed([gist or text])[0]


def terseness(turn_chars: Moments) -> float:
    """Short turns lean on one another ("Yes, last Friday"). Long ones stand alone, and repeat."""
    return min(1.0, SHORT_TURN_CHARS * turn_chars.size / max(turn_chars.total, 1))


def focus_of(text: str) -> float:
    """A long query is a message: its dates and pronouns are passing remarks, not the request."""
    return min(1.0, QUESTION_WORDS / max(count_words(text), 1))


def fading(query: Query, times: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 - np.exp2(-np.maximum(query.now - times, 0) / (query.half_life_s or np.inf))


def summed(signals: dict[str, Floats]) -> Floats:
    total: Floats = np.sum(list(signals.values()), axis=0)
    return total


def _keyword_words(text: str, topic: set[int]) -> str:
    """A static vector is a plain mean, so it is sharper without names and stop words."""
    kept = (word for word in text.split() if not topic.isdisjoint(query_terms(word).tolist()))
    return " ".join(word.strip("?!.,") for word in kept)


def scale_of(moments: Moments, noise: float) -> tuple[float, float]:
    """What to take from a measure, and then to divide it by."""
    # A few imagined memories that score zero keep the only match in a tiny scope above zero.
    centre = moments.total / (moments.size + _PRIOR_MEMORIES)
    variance = moments.squares / max(moments.size, 1) - centre * (2 * moments.mean - centre)
    return centre, (max(variance, 0) + noise**2) ** 0.5


def _standardised(
    pool: Pool, name: str, values: Floats, noise: float, places: Mask | None = None
) -> Floats:
    centre, spread = scale_of(pool.moments(name, values, places), noise)
    return (values - centre) / spread


def _deep_z(pool: Pool, cosines: Floats, refined: Mask, quick_z: Floats) -> Floats:
    """Zero for an unrefined memory, whose quick vector counts in its place."""
    if refined.all():
        return _standardised(pool, "deep", cosines, COSINE_NOISE)
    deep_z = np.zeros(len(cosines))
    if refined.any():
        # The refined may be no fair sample of the pool. Their quick scores say how they differ.
        peers = pool.moments("peers", quick_z[refined], refined)
        own = pool.moments("deep", cosines[refined], refined)
        deep_z[refined] = like_peers(cosines[refined], own, peers)
    return deep_z


def like_peers(cosines: _Values, own: Moments, peers: Moments) -> _Values:
    """Standardised, and then given the mean and spread of the `peers`."""
    spread = max(peers.squares / max(peers.size, 1) - peers.mean**2, 0.25) ** 0.5
    scaled: _Values = (cosines - own.mean) * (spread / scale_of(own, COSINE_NOISE)[1]) + peers.mean
    return scaled


def _inherited(pool: Pool, own: Floats) -> Floats:
    turns, inherited = pool.turns, np.zeros(len(pool))
    scores, sessions, sums = own[turns], pool.sessions[turns], np.zeros(len(turns))
    for offset, weight in NEIGHBOURS.items():
        earlier, later = slice(None, -abs(offset)), slice(abs(offset), None)
        heir, source = (earlier, later) if offset > 0 else (later, earlier)
        sums[heir] += weight * scores[source] * (sessions[heir] == sessions[source])
    inherited[turns] = sums
    return inherited


def _session_z(pool: Pool, keywords: Keywords) -> Floats:
    session_z = np.zeros(len(pool))
    if (inside := pool.sessions > 0).any():
        scores = keywords.session_scores()[pool.sessions]
        for number, whole in pool.wholes.items():
            own = np.flatnonzero(inside & (pool.source == number))
            scores[own] = [whole.sessions.get(c.session or "", 0) for c in pool.contents(own)]
        session_z[inside] = _standardised(pool, "session", scores[inside], BM25_NOISE, inside)
    return session_z


def preference(weights: tuple[float, float], earned: _Values) -> _Values:
    added: _Values = weights[0] + weights[1] * earned
    return added


def _by_or_about(pool: Pool, actors: list[str]) -> Floats:
    about = Keywords(pool, np.unique(query_terms(" ".join(actors)))).holding_any()
    # Where nobody is the speaker, as in a note, the name in the text is all there is to go by.
    weight = np.where(pool.column("actor") == 0, 1, MENTION)
    return np.maximum(pool.labelled("actor", actors), about * weight)


def _in_role(pool: Pool, role: str) -> Mask:
    # Notes are about the user.
    return pool.labelled("role", [role]) | (~pool.episodes & (role == "user"))


def closeness_to(named: list[Period], times: Floats) -> Floats | None:
    """One inside a period that the text names, fading outside it. None if it names none."""
    closeness = None
    for start, end in named:
        # Things are told after they happen, more often than before.
        tail_s = min(max(end - start, _DAY_S) * 2, 5 * _DAY_S)
        away_s = 4 * np.maximum(start - times, 0) + np.maximum(times - end, 0)
        # "Before" and "since" draw a line.
        outside = 0.75 * np.exp(-away_s / tail_s) * (end - start < FOREVER_S / 2)
        near = np.where((start <= times) & (times < end), 1, outside)
        closeness = near if closeness is None else np.maximum(closeness, near)
    return closeness


def _relevance(cosines: Floats, coverage: Floats) -> Floats:
    """From absolute measures only, either of which is enough for a fair value."""
    meaning = np.clip((cosines - 0.1) / 0.8, 0, 1)
    relevance: Floats = 1 - (1 - meaning) * (1 - 0.6 * coverage)
    return relevance

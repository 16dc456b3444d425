"""Precedents: earlier sessions that began like a task, ranked by how well their way has worked.

A session's *way* is the set of tools and programs that it used, apart from those that only read.
Each like session votes for its way, with more weight the more alike it is. One session stands for
each way.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from more_itertools import map_reduce

from memstream.records import SessionRecord
from memstream.work import Result
from memstream_workers.domain.sessions import SUCCESS
from memstream_workers.index.bodies import VectorKind
from memstream_workers.index.columns import Floats, Ints, Mask
from memstream_workers.index.sessions import outcomes, records
from memstream_workers.ranking import vectors
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.words import stems

_OPENING_TURNS = 2
_CANDIDATES = 60
_READ_CHARS = 2000
_FALL = 0.035
"""A session that is less alike by this much has 1/e of the vote."""
_NEAR = 0.15
"""A way's counts, and the session that stands for it, come from those within this of its best."""
_PER_FAILURE, _FOR_FAILURES = 0.2, 0.75
"""A failed session often had the right way and a wrong detail, so it counts a little. All of a
way's failures together count for less than one success that is as alike."""
_UNKNOWN = 0.1
_UNSEEN = 20
"""Words are weighed as if there were this many more requests, since a few say little."""
_ID = re.compile(r"(?<![\w-])[A-Za-z0-9_-]{0,40}?(?:[A-Za-z_]-?\d|\d[A-Z])[A-Za-z0-9_-]{0,40}")


@dataclass(frozen=True, slots=True)
class Precedent:
    index: int
    """Which of the indexes holds it."""
    session: str
    opening: int
    """The place of its first request."""
    time: float
    similarity: float
    outcome: float | None
    record: SessionRecord
    successes: int = 0
    failures: int = 0

    @property
    def result(self) -> Result:
        if self.outcome is None:
            return "unknown"
        return "succeeded" if self.outcome > SUCCESS else "failed"

    @property
    def way(self) -> frozenset[str]:
        return frozenset(s.name for s in self.record.steps if not (s.looks or s.failed))


def precedents(ranking: Ranking, among: Mask, *, judged_only: bool = False) -> list[Precedent]:
    """The best first, of the sessions with an opening turn in `among`.

    After the best one comes the nearest failure, as a warning, unless the best is itself one.
    """
    like = sorted(
        _like_sessions(ranking, among, judged_only), key=lambda p: (-p.similarity, -p.time)
    )
    ways = map_reduce(like, lambda each: each.way).values()
    votes = [(_vote(own, like[0].similarity), _standing_for(own)) for own in ways]
    found = [each for _, each in sorted(votes, key=lambda vote: -vote[0])]
    failure = next((each for each in like if each.result == "failed"), None)
    if failure is None or found[0].result == "failed":
        return found
    if failure.similarity < found[0].similarity - _NEAR:
        return found
    warning = _counted(failure, [each for each in like if each.way == failure.way])
    return [found[0], warning, *(each for each in found[1:] if each.opening != failure.opening)]


def _vote(way: Sequence[Precedent], best: float) -> float:
    weights = map_reduce(way, lambda p: p.result, lambda p: math.exp((p.similarity - best) / _FALL))
    good, bad, unknown = (weights.get(name, [0]) for name in ("succeeded", "failed", "unknown"))
    return sum(good) + min(_PER_FAILURE * sum(bad), _FOR_FAILURES * bad[0]) + _UNKNOWN * unknown[0]


def _standing_for(way: Sequence[Precedent]) -> Precedent:
    """Its nearest success, or else its nearest session."""
    near = (each for each in way if each.similarity >= way[0].similarity - _NEAR)
    return _counted(next((each for each in near if each.result == "succeeded"), way[0]), way)


def _counted(one: Precedent, way: Sequence[Precedent]) -> Precedent:
    results = [each.result for each in way if each.similarity >= one.similarity - _NEAR]
    return replace(one, successes=results.count("succeeded"), failures=results.count("failed"))


def _like_sessions(ranking: Ranking, among: Mask, judged_only: bool) -> Iterator[Precedent]:
    pool, query = ranking.pool, ranking.query
    turns = pool.remembered("openings", lambda: _openings(pool))
    likely = turns[among[turns] & (ranking.relevance[turns] > 0)]
    likely = likely[np.argsort(-ranking.relevance[likely], kind="stable")]
    chosen = list(dict.fromkeys(pool.sessions[likely[: _OPENING_TURNS * _CANDIDATES]].tolist()))
    turns = turns[np.isin(pool.sessions[turns], chosen[:_CANDIDATES])]
    openings = list(map_reduce(turns.tolist(), pool.sessions.item).values())
    similarities: list[float] = []
    for number, index in enumerate(pool.indexes):
        sessions = index.rows["session"]
        own = {
            sessions.item(pool.row[each[0]]): n
            for n, each in enumerate(openings)
            if pool.source[each[0]] == number
        }
        went = outcomes(index, np.array(list(own)), query.clock) if own else {}
        wanted = np.array(list(went if judged_only else own))
        for session, record in records(index, wanted, query.clock).items() if len(wanted) else ():
            similarities = similarities or _similarities(pool, query, openings)
            at, similarity = openings[own[session]][0], similarities[own[session]]
            name, time = pool.content(at).session or "", pool.column("time").item(at)
            yield Precedent(number, name, at, time, similarity, went.get(session), record)


def _openings(pool: Pool) -> Ints:
    """The user's first turns in each session, session by session."""
    unnamed = pool.labelled("role", [None]) & pool.labelled("agent", [None])
    users = (pool.labelled("role", ["user"]) | unnamed) & pool.labelled("kind", ["message"])
    turns = pool.turns[users[pool.turns]]
    sessions = pool.sessions[turns]
    first: Ints = turns[np.arange(len(turns)) - sessions.searchsorted(sessions) < _OPENING_TURNS]
    return first


def _similarities(pool: Pool, query: Query, openings: list[list[int]]) -> list[float]:
    """The mean of a cosine of words and of a cosine of meanings."""
    turns = np.concatenate(openings)
    pool.load(turns)
    texts = [" ".join(pool.content(at).text[:_READ_CHARS] for at in own) for own in openings]
    kind: VectorKind = "deep" if vectors.refined(pool, query.deep)[turns].all() else "quick"
    vector = query.deep if kind == "deep" else None
    vector = quick_embedder().embed([query.head])[0] if vector is None else vector
    cosines = query.calibrated(kind, vectors.exact_cosines(pool, kind, vector, turns))
    meanings = np.maximum.reduceat(cosines, np.cumsum([0, *map(len, openings[:-1])]))
    mean: list[float] = np.clip((_by_words(query.head, texts) + meanings) / 2, 0, 1).tolist()
    return mean


def _by_words(text: str, others: Sequence[str]) -> Floats:
    """Words weigh by how rare they are among these requests, which are all of one kind."""
    asked = _words(text)
    each = list(map(_words, others))
    holding = map_reduce((w for own in (asked, *each) for w in own), lambda w: w, reducefunc=len)
    weights = {w: math.log((len(each) + _UNSEEN) / count) ** 2 for w, count in holding.items()}

    def weigh(words: set[str]) -> float:
        return math.fsum(map(weights.__getitem__, words))

    cosines = [weigh(asked & own) / (math.sqrt(weigh(asked) * weigh(own)) or 1) for own in each]
    return np.array(cosines, np.float32)


def _words(text: str) -> set[str]:
    """And pairs of them. Ids are left out, since each time a task comes with other ones."""
    own = list(stems(_ID.sub(" ", text)))
    return {*own, *map(" ".join, pairwise(own))}

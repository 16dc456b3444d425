"""Passages: the turns of one conversation that are about a matter, up to where it was settled.

People digress and come back, so a passage may have gaps, and its conclusion is seldom the
conversation's last turn.
"""

from dataclasses import dataclass

import numpy as np
from more_itertools import split_before

from memstream_workers.context.work import Work
from memstream_workers.domain.memory import Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.index.bodies import VectorKind
from memstream_workers.index.columns import Floats, Mask
from memstream_workers.ranking import vectors
from memstream_workers.ranking.keywords import Keywords
from memstream_workers.ranking.turns import is_spoken
from memstream_workers.text import cues
from memstream_workers.text.terms import terms

_BEFORE, _AFTER = 12, 150
_ON_TOPIC = 0.55
"""An exchange is on the matter if its affinity is at least this fraction of the best one's."""
_CORE, _NEAR_BEST = 3, 0.75
_MOST_ALIKE = 0.55
"""A cap on likeness, since the core's turns make the centre and so are bound to be like it."""
_SETTLES = 0.3
_LATENESS = 0.35
_SOME_SHARED, _MOST_SHARED, _AS_ASKED, _PRIOR_MEMORIES = 0.1, 0.25, 0.5, 20
_SAME_MATTER = (0.32, 0.52)
"""How alike a later turn must be to resume the matter: if it shares words, and if it does not."""
_LEAST_TERMS = 3


@dataclass(frozen=True)
class Passage:
    exchanges: list[list[int]]
    """Each is a turn with its replies. The conclusion comes first, and then the most telling."""
    kind: VectorKind
    centre: Vectors
    """A vector for what the passage is about."""
    core: list[int]
    """The hit, and the first turn of the conclusion."""


def passage_at(work: Work, hit: int, among: Mask) -> Passage:
    pool = work.pool
    near = [*pool.walk(hit, -1, _BEFORE)[::-1], hit, *pool.walk(hit, 1, _AFTER)]
    pool.load(near)
    turns = [at for at in near if at == hit or (among[at] and _says_something(work, at))]
    is_deep = vectors.refined(pool, work.query.deep)[turns].all()
    kind: VectorKind = "deep" if is_deep else "quick"
    chunks = pool.chunks_of(np.array(turns))
    rows = vectors.chunk_vectors(pool, kind, chunks)
    owners = np.searchsorted(turns, pool.owners(chunks))

    def by_turn(values: Floats) -> Floats:
        best = np.full(len(turns), -1.0)
        np.maximum.at(best, owners, values)
        return best

    # A conclusion often shares more with the talk that led to it than with today's message.
    matched = work.ranking.meaning(chunks)
    nearest = np.argsort(-matched, kind="stable")[:_CORE]
    nearest = nearest[matched[nearest] >= _NEAR_BEST * matched.max()]
    core = rows[np.union1d(nearest, [turns.index(hit)])]
    centre = unit_rows(core.sum(axis=0)[None])[0]
    alike = by_turn(work.query.calibrated(kind, rows @ centre))
    affinity = dict(zip(turns, np.minimum(alike, _MOST_ALIKE) + by_turn(matched), strict=True))

    exchanges = list(split_before(turns, lambda at: pool.content(at).role != "assistant"))
    topical = np.array([max(map(affinity.__getitem__, each)) for each in exchanges])
    topical /= max(float(topical.max()), 1e-6)
    settling = np.array([max(_settles(work, at) for at in each) for each in exchanges])
    is_on = (topical + _SETTLES / 3 * settling >= _ON_TOPIC) | [hit in e for e in exchanges]
    on = np.flatnonzero(is_on)
    worth = topical[on] + _SETTLES * settling[on] + _LATENESS * np.linspace(0, 1, len(on))
    order = [on[-1], *(n for n in on[np.argsort(-worth, kind="stable")] if n != on[-1])]
    return Passage([exchanges[n] for n in order], kind, centre, [hit, exchanges[order[0]][0]])


def taken_up_again(work: Work, passage: Passage, among: Mask) -> int | None:
    """A turn of the latest conversation that returned to the matter, and so may have amended it."""
    pool, last = work.pool, passage.exchanges[0][-1]
    times, sessions = pool.column("time"), pool.sessions
    later = among & (times > times[last]) & ((sessions != sessions[last]) | (sessions == 0))
    if passage.kind == "deep":
        later &= vectors.refined(pool, passage.centre)
    cosines = pool.best_chunk(vectors.cosines(pool, passage.kind, passage.centre))
    cosines = work.query.calibrated(passage.kind, cosines)
    # A mean of several vectors is near everything, so only what exceeds the usual counts.
    likeness = cosines - cosines.sum() / (len(cosines) + _PRIOR_MEMORIES)
    said = np.unique(np.concatenate([terms(pool.content(at).text[:800]) for at in passage.core]))
    shared = pool.best_chunk(Keywords(pool, said).coverage())
    likeness += np.minimum(shared, _MOST_SHARED) + _AS_ASKED * np.clip(work.ranking.margin, -1, 0.2)
    found = np.flatnonzero(later & (likeness >= np.where(shared >= _SOME_SHARED, *_SAME_MATTER)))
    nearest = found[np.argsort(-likeness[found], kind="stable")[:3]].tolist()
    spoken = [at for at in nearest if is_spoken(pool.content(at))]
    return max(spoken, key=times.__getitem__, default=None)


def _says_something(work: Work, at: int) -> bool:
    """A bare "yes" says something too, when it answers a proposal."""
    content = work.pool.content(at)
    if not is_spoken(content) or content.role == "system":
        return False
    return content.role == "user" or len(terms(content.text[:400])) >= _LEAST_TERMS


def _settles(work: Work, at: int) -> float:
    """How much the turn sounds like a conclusion, from 0 to 1. One that gave a note counts."""
    text = work.pool.content(at).text
    return max(cues.settles(text[:2000] + text[2000:][-2000:]), float(at in work.notes.drawn))

"""The notes that bear on a message."""

import numpy as np

from memstream_workers.context import domains
from memstream_workers.context.history import History
from memstream_workers.context.work import Work
from memstream_workers.domain import importance
from memstream_workers.domain.note import Statement
from memstream_workers.index.columns import Mask
from memstream_workers.ranking import vectors
from memstream_workers.ranking.relevance import bar, relevance_of
from memstream_workers.text import cues
from memstream_workers.text.quick import quick_embedder

_MAX_NOTES = 2000
_IMPERSONAL_TOPICS = ("tools", "work", "communication", "other")
_QUICK, _DOMAIN = 0.4, 0.4
_CLEARLY = (0.25, 0.4)
"""The evidence that the best note needs: for a request for advice, and for other messages."""
_LEAST, _MOST_TASTES = 0.17, 12
"""The evidence that each further note then needs, and how many of them may pass."""
_FAR_BEHIND = 0.4
"""With less than this fraction of the best evidence, a note must not be of another domain."""
_LENIENCE = 1 / 3
"""This fraction of `min_relevance` is enough where leaving a note out could do harm."""
_BEHIND = 0.55
_SUNKEN = 0.5
"""A note that has sunk all the way is ranked by this fraction of its relevance."""


def weigh_tastes(work: Work) -> None:
    """Raise the relevance of the notes on what a request is about.

    A request seldom sounds like the taste that it should heed. So once one note is clearly on its
    subject, the others there need much less of a match than anything else does.
    """
    pool, query, anchors = work.pool, work.query, work.brief.domains
    places = np.array([at for at, note in work.notes.statements.items() if _is_taste(note)], int)
    places = places[vectors.refined(pool, query.deep)[places]]
    if anchors is None or query.deep is None or not len(places) or work.message.recalls:
        return
    asked = query.calibrated("deep", anchors @ query.deep)
    said = query.calibrated("deep", vectors.chunk_vectors(pool, "deep", places) @ anchors.T)
    (quick,) = quick_embedder().embed([query.head])
    evidence = work.ranking.margin[places] + bar(len(pool))
    evidence += _QUICK * vectors.exact_cosines(pool, "quick", quick, places)
    evidence += _DOMAIN * domains.shared(asked, said)
    seeks_advice = work.message.seeks_advice
    clearest = evidence.max(where=domains.are_personal(said), initial=0)
    if domains.are_personal(asked, lenient=seeks_advice) and clearest >= _CLEARLY[not seeks_advice]:
        least = max([_LEAST, *np.sort(evidence)[:-_MOST_TASTES]])
        heeded = relevance_of((evidence - least) / 2)
        heeded[(evidence < _FAR_BEHIND * clearest) & domains.are_elsewhere(asked, said)] = 0
        work.relevance[places] = np.maximum(work.relevance[places], heeded)
        work.needs_tastes = seeks_advice and not cues.asks_to_recall(query.head)


def warnings(work: Work) -> list[int]:
    """The notes about safety that may bear on the message, the likeliest first."""
    notes = work.notes
    best = float(work.relevance[list(notes.statements)].max(initial=0))
    # Those that are far behind the best note take their turn among the others.
    least = max(_LENIENCE * work.min_relevance, _BEHIND * best)
    found = [
        at
        for at, note in notes.statements.items()
        if "safety" in note.grounds and work.relevance[at] >= least
        if (work.wanted_notes[at] or at in notes.standing) and not _is_unwanted(work, at)
    ]
    return sorted(found, key=lambda at: -work.relevance[at])


def bearing_notes(work: Work, history: History, among: Mask | None = None) -> list[int]:
    """The best first. They may be standing ones, for which the standing part had no room.

    `among` is a scope that has a share of the budget. With no message, the profile is all there is.
    """
    if work.message.is_small_talk and work.min_relevance:
        return []
    if work.message.is_blank and work.min_relevance:
        return [at for at in work.notes.standing if among is None or among[at]]
    wanted = work.wanted_notes.copy()
    wanted[work.notes.standing] = True
    least = work.min_relevance if among is None else _LENIENCE * work.min_relevance
    wanted &= (work.relevance >= least) & (True if among is None else among)
    best = work.ranking.best(wanted, _MAX_NOTES)
    best = [at for at in best if not (_is_unwanted(work, at) or history.is_about_another(at))]
    if work.message.is_blank:
        return best
    afloat = np.array([_afloat(work, at) for at in best])
    merit = work.relevance[best] * (_SUNKEN + (1 - _SUNKEN) * afloat)
    return [best[n] for n in np.argsort(-merit, kind="stable")]


def _is_taste(note: Statement) -> bool:
    """Whether the note is a taste, or anything else about a person that advice should heed."""
    is_personal = note.sense is None or note.sense.topic not in _IMPERSONAL_TOPICS
    return note.kind == "preference" or (is_personal and note.kind in ("constraint", "fact"))


def _afloat(work: Work, at: int) -> float:
    """1 for a note that is fresh or stands, falling to 0 for one that has long been unused."""
    weight = importance.current(work.pool.header(at), work.query.clock)
    return min(1.0, weight / importance.ORDINARY)


def _is_unwanted(work: Work, at: int) -> bool:
    """Whether the note is over, or was said in a session that the caller already has."""
    said = work.notes.sources[at]
    is_known = "this_session" in work.brief.omit and bool(said) and work.current[said].all()
    return bool(work.over[at] or is_known)

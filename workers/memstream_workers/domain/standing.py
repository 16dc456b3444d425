"""Which notes stand, and so lead every prompt. All others are topical."""

from collections.abc import Iterable

from memstream.notes import Ground
from memstream_workers.domain.note import Statement

PROFILE_SIZE = 20
"""The most notes that stand on memstream's own judgement."""

_RANKS: dict[Ground, int] = {
    "safety": 0,
    "confirmed": 1,
    "rule": 2,
    "asked": 3,
    "identity": 3,
    "written": 4,
    "repeated": 5,
}


def profile(notes: Iterable[Statement], now: float) -> list[Statement]:
    """The standing notes among these current ones, the most important first.

    A note that someone confirmed, or wrote as a constraint, stands however many others do.
    """
    ranked = sorted((n for n in notes if n.grounds and not n.is_over(now)), key=_rank)
    judged = [note.id for note in ranked if not _is_chosen(note)]
    beyond = set(judged[PROFILE_SIZE:])
    return [note for note in ranked if note.id not in beyond]


def _is_chosen(note: Statement) -> bool:
    return bool(note.stands) or (note.origin == "explicit" and note.kind == "constraint")


def _rank(note: Statement) -> tuple[int, int, int, float, str]:
    """Saying a note again within a session leaves the order alone, for prompt caches' sake."""
    rank = min(_RANKS[ground] for ground in note.grounds)
    if note.origin == "explicit" and note.kind == "constraint":
        # These keep their order, since they may be the steps of a procedure.
        return min(rank, _RANKS["confirmed"]), 0, 0, note.time, note.id
    clarity = note.sense.clarity if note.sense else 0
    return rank, -note.sessions, -clarity, -note.time, note.id

"""Which items are open, in what order, and when each is due."""

import math
from collections.abc import Iterable

from memstream_workers.domain.note import ITEMS, Statement
from memstream_workers.extraction.dates import dates_of

_GRACE_S = 12 * 3600
"""An item's day is UTC's, and its speaker's may end this much later."""


def open_items(notes: Iterable[Statement], now: float) -> list[Statement]:
    """Those with a date by that date, and then the others with the newest first."""
    found = (n for n in notes if n.kind in ITEMS and n.status == "current" and not n.is_over(now))
    return sorted(found, key=lambda note: (due(note) or math.inf, -note.last_said, note.id))


def due(note: Statement) -> float | None:
    """The last second of the latest date that an item names."""
    dates = dates_of(note) if note.kind in ITEMS else []
    return max(end for _, end in dates) - 1 if dates else None


def is_overdue(note: Statement, now: float) -> bool:
    is_open = note.kind == "todo" and note.status == "current" and not note.closed
    return is_open and (due(note) or math.inf) + _GRACE_S < now

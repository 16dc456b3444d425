"""Which scopes' background work matters most."""

from enum import IntEnum

from memstream_workers.domain.due import undreamt
from memstream_workers.domain.rows import ScopeMetadata

MAX_FRESH = 16
"""A memory is *fresh* if it was written live, with at most this many of its scope at once."""
_READ_FOR_S, _LIVE_FOR_S = 300, 1800
_UNREFINED_FOR_S = 5


class Priority(IntEnum):
    URGENT = 0
    """Someone has asked for the work, as by telling an agent to forget something."""
    READ = 1
    LIVE = 2
    """The scope has lately had events that were not imported."""
    BACKLOG = 3


def priority_of(scope_meta: ScopeMetadata, now: float) -> Priority:
    if scope_meta.last_read > now - _READ_FOR_S:
        return Priority.READ
    return Priority.LIVE if scope_meta.last_live > now - _LIVE_FOR_S else Priority.BACKLOG


def is_behind(model: str | None, dreamt_in_s: float, scope_meta: ScopeMetadata, now: float) -> bool:
    """Whether its readers go without deep vectors or notes that it should have by now."""
    unrefined = scope_meta.unrefined_for(model)
    if unrefined > MAX_FRESH or (unrefined and scope_meta.last_accepted < now - _UNREFINED_FOR_S):
        return True
    dreams = undreamt(scope_meta)
    return dreams.outdated or (dreams.since is not None and dreams.since < now - dreamt_in_s)

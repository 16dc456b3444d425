"""What goes cold and which segments are rewritten: pure functions of a scope and the time."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from more_itertools import constrained_batches

from memstream_workers.domain import importance
from memstream_workers.domain.feedback import reputation
from memstream_workers.domain.memory import Header
from memstream_workers.domain.rows import FORMAT, Listing
from memstream_workers.domain.state import ScopeState, Stored

SEGMENT_ROWS = 5000
SEGMENT_CHARS = 8_000_000
_SMALL_SEGMENTS = 4
_DEAD_SHARE = 0.3

REVIEWED = "reviewed"
"""The document that holds the position up to which tool events were read for noise."""
DEFERRED_PINS = "pins"
"""The document that holds the pins which await an unreadable segment."""
UNCHECKED = "unchecked"
"""The document that holds the positions of the forgets whose filters await one."""


@dataclass(frozen=True)
class Policy:
    cold_after_s: float
    unimportant_after_s: float
    max_hot: int | None
    retention_s: Mapping[str, float]
    """The time to live of new events that have none, by kind."""

    @property
    def fingerprint(self) -> str:
        """A change makes every scope due. So does an upgrade."""
        return f"{self.cold_after_s}/{self.unimportant_after_s}/{self.max_hot}/{FORMAT}"

    @property
    def touch_every_s(self) -> float:
        """A read is recorded only if the last one is this old, so that reads cause few writes."""
        return min(self.cold_after_s / 100, self.unimportant_after_s / 100, 3600)

    def cold_at(self, header: Header) -> float | None:
        """When this memory goes cold if nobody uses it. None if it stays hot."""
        if header.pinned or header.layer != "episode":
            return None
        if importance.earned(header) < importance.UNIMPORTANT:
            return header.touched + min(self.cold_after_s, self.unimportant_after_s)
        praise = max(reputation(header.votes), 0) if header.votes else 0
        return header.touched + self.cold_after_s * (1 + praise)

    def over_cap(self, hot: int) -> int:
        return 0 if self.max_hot is None else max(0, hot - self.max_hot)

    def demotions(self, state: ScopeState, now: float) -> list[tuple[Stored, str]]:
        """The hot memories that should go cold, each with its reason."""
        moves, staying, gone = [], [], 0
        for stored in state.memories.values():
            at = self.cold_at(stored.header)
            if stored.segment is not None or stored.header.expired(now):
                gone += stored.segment is None and stored.header.layer == "episode"
                continue
            if at is None:
                continue
            if at > now:
                staying.append(stored)
            elif stored.header.touched + self.cold_after_s <= now:
                moves.append((stored, "unused"))
            else:
                noise = stored.header.importance == importance.NOISE
                moves.append((stored, "noise" if noise else "unimportant"))
        least = heapq.nsmallest(
            self.over_cap(state.totals.hot - gone - len(moves)),
            staying,
            key=lambda s: (importance.current(s.header, now), s.header.touched, s.header.version),
        )
        return moves + [(stored, "over the cap") for stored in least]


def unnamed(state: ScopeState) -> list[tuple[str, int]]:
    """The key and position of each memory whose last row only a rule hides."""
    return [
        (key, position)
        for key, position in state.unnamed.items()
        if (stored := state.memories.get(key)) is None or stored.header.position < position
    ]


def awaits_tidying(state: ScopeState) -> bool:
    """Whether a segment is unreadable, or was while something had to be done to its rows."""
    deferred = state.value_of(DEFERRED_PINS) or state.value_of(UNCHECKED)
    return bool(state.unreadable or deferred or unnamed(state))


def last_copies(state: ScopeState, headers: Iterable[Header], now: float) -> int:
    """How many of these memories the scope lacks, though they were not replaced or removed."""
    return sum(
        not (header.expired(now) or state.buried(header))
        and (
            (held := state.memories.get(header.key)) is None
            or held.header.position < header.position
        )
        for header in headers
    )


def last_to_erase(state: ScopeState) -> int:
    """The latest position at which bytes may have been left that must not stay."""
    stale = (listing.position for listing in state.segments() if listing.stale)
    return max(state.last_removal, max(stale, default=0))


def to_rewrite(state: ScopeState, erase_through: int, *, fold_vectors: bool) -> set[str]:
    """The segments to compact. `erase_through` is 0 unless something awaits erasure."""
    readable = [listing for listing in state.segments() if listing.name in state.live_rows]
    names = set()
    for listing in readable:
        dead = listing.rows - state.live_rows[listing.name]
        if dead and (listing.position <= erase_through or dead >= _DEAD_SHARE * listing.rows):
            names.add(listing.name)
    small = [listing.name for listing in readable if _is_small(listing)]
    if len(small) >= _SMALL_SEGMENTS:
        names.update(small)
    if fold_vectors:
        names.update(s.segment for s in state.memories.values() if s.segment and s.deep_row)
    return names


def _is_small(listing: Listing) -> bool:
    """Small enough that a few of them surely merge into one."""
    return listing.rows * 10 < SEGMENT_ROWS and listing.chars * 10 < SEGMENT_CHARS


def in_segments(memories: Iterable[Stored]) -> Iterator[list[Stored]]:
    """Runs of neighbours in the log, each small enough to be read at once."""
    ordered = sorted(memories, key=lambda stored: stored.header.order)
    return in_runs(ordered, SEGMENT_ROWS, SEGMENT_CHARS)


def in_runs(memories: Iterable[Stored], rows: int, chars: int) -> Iterator[list[Stored]]:
    """In order, and within both limits, unless one memory alone is over `chars`."""
    runs = constrained_batches(memories, chars, rows, lambda s: s.header.size, strict=False)
    return map(list, runs)

"""What goes cold and which segments are rewritten: pure functions of a scope and the time."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from memstream_workers.memory import Header
from memstream_workers.scopes.state import ScopeState, Stored
from memstream_workers.settings import Settings
from memstream_workers.storage.rows import Listing

SEGMENT_ROWS = 5000
SEGMENT_CHARS = 8_000_000
_SMALL_SEGMENTS = 4
_DEAD_SHARE = 0.3
_UNIMPORTANT = 0.3


@dataclass(frozen=True)
class Policy:
    cold_after_s: float
    unimportant_after_s: float
    max_hot: int | None

    @classmethod
    def of(cls, settings: Settings) -> "Policy":
        return cls(
            settings.cold_after.total_seconds(),
            settings.unimportant_cold_after.total_seconds(),
            settings.max_hot,
        )

    @property
    def fingerprint(self) -> str:
        return f"{self.cold_after_s}/{self.unimportant_after_s}/{self.max_hot}"

    @property
    def touch_every_s(self) -> float:
        """A read is recorded only if the last one is this old, so that reads cause few writes."""
        return min(self.cold_after_s / 100, self.unimportant_after_s / 100, 3600)

    def cold_at(self, header: Header) -> float | None:
        """When this memory goes cold if nobody uses it. None if it stays hot."""
        if header.pinned or header.layer != "episode":
            return None
        if header.importance < _UNIMPORTANT:
            return header.touched + min(self.cold_after_s, self.unimportant_after_s)
        return header.touched + self.cold_after_s

    def over_cap(self, hot: int) -> int:
        return 0 if self.max_hot is None else max(0, hot - self.max_hot)

    def demotions(self, state: ScopeState, now: float) -> list[tuple[Stored, str]]:
        """The hot memories that should go cold, each with its reason."""
        moves, staying = [], []
        for stored in state.memories.values():
            at = self.cold_at(stored.header)
            if at is None or stored.segment is not None or stored.header.expired(now):
                continue
            if at > now:
                staying.append(stored)
            elif stored.header.touched + self.cold_after_s <= now:
                moves.append((stored, "unused"))
            else:
                moves.append((stored, "unimportant"))
        excess = self.over_cap(state.totals.hot - len(moves))
        least = heapq.nsmallest(
            excess, staying, key=lambda s: (s.header.importance, s.header.touched, s.header.version)
        )
        return moves + [(stored, "over the cap") for stored in least]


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
    run: list[Stored] = []
    chars = 0
    for stored in sorted(memories, key=lambda stored: stored.header.version):
        run.append(stored)
        chars += stored.header.size
        if len(run) == SEGMENT_ROWS or chars >= SEGMENT_CHARS:
            yield run
            run, chars = [], 0
    if run:
        yield run

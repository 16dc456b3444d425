"""Reading a scope by its sketch: an excerpt for each request, which the usual ranker orders."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Memory, Place
from memstream_workers.domain.policy import SEGMENT_CHARS, SEGMENT_ROWS
from memstream_workers.index.index import EPISODE, UNSEARCHED, Index
from memstream_workers.index.paging import place_of
from memstream_workers.index.postings import Ints
from memstream_workers.index.sketch import HOT
from memstream_workers.ranking import sift
from memstream_workers.ranking.listing import Listing
from memstream_workers.ranking.pool import Mask, Pool, content_filter
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.threads import HOPS, Thread, subjects_of
from memstream_workers.scopes.sketched import Sketched
from memstream_workers.text.identifiers import identifier_terms

_CANDIDATES = 128
"""A few more than get the ranker's closer look."""
_NEAREST = 10
_NEIGHBOURS = 2
_RECENT_SESSIONS, _LATEST_TURNS = 8, 200
_LEADS, _HOLDERS = 16, 24
"""More hold a lead than a thread would follow, so the ranker can tell a common one."""
_FIRST_RUN = 256


class BigScope:
    """For one request, which has the sketch to itself. Every method blocks."""

    def __init__(self, sketched: Sketched) -> None:
        self._sketched, self._sketch = sketched, sketched.sketch
        self._rows = sketched.sketch.rows
        self._index = Index()
        self._taken: set[int] = set()
        self._sifting: sift.Sifting | None = None
        self.unreadable = dict(sketched.state.unreadable)
        self.missed = False
        """Whether a memory had moved or gone, by a change that was not announced yet."""

    def excerpt(self, pick: Callable[["BigScope"], list[Memory]]) -> Index:
        self._index.put(pick(self))
        if self._sifting is not None:
            self._index.whole = self._sifting.whole(np.array(list(self._taken), np.intp))
        return self._index

    def by_keys(self, memory_keys: Iterable[str]) -> list[Memory]:
        return self._all(self._sketch.find(memory_keys))

    def derived(self) -> list[Memory]:
        return self._all(np.flatnonzero(self._rows["alive"] & (self._rows["layer"] != EPISODE)))

    def for_search(self, query: Query) -> list[Memory]:
        return self._best(query, query)

    def for_context(self, query: Query, session: str | None) -> list[Memory]:
        alive, layers, sessions = (self._rows[name] for name in ("alive", "layer", "session"))
        episodes, times = alive & (layers == EPISODE), self._rows["time"]
        current = sift.labelled(self._sketch, "session", [session] if session else [])
        lasts = self._last_times(sift.wanted(self._sketch, query) & episodes & ~current)
        recent = np.isin(sessions, sift.highest(lasts, np.isfinite(lasts), _RECENT_SESSIONS))
        # Only the summaries of recent sessions are shown.
        derived = alive & ~episodes & ((layers != UNSEARCHED) | (sessions == 0) | recent)
        rows = np.r_[
            sift.highest(times, episodes & current, _LATEST_TURNS),
            sift.highest(times, episodes & (sessions == 0), _LATEST_TURNS),
            sift.highest(times, episodes & recent, _LATEST_TURNS * _RECENT_SESSIONS),
            np.flatnonzero(derived),
        ]
        return self._best(query, query.at_any_time()) + self._take(rows)

    def _last_times(self, among: Mask) -> NDArray[np.float64]:
        """By session. Minus infinity for one with none of these rows."""
        sessions, lasts = self._rows["session"], np.full(len(self._sketch.sessions), -np.inf)
        np.maximum.at(lasts, sessions[among], self._rows["time"][among])
        lasts[0] = -np.inf
        return lasts

    def for_listing(self, listing: Listing) -> list[Memory]:
        """What the listing picks."""
        sign = -1 if listing.newest_first else 1
        wanted, times = sift.wanted(self._sketch, listing.query), sign * self._rows["time"]
        if listing.start is not None:
            wanted &= times >= sign * listing.start[0]
        rows, kept = np.flatnonzero(wanted), list[Memory]()
        for run in self._runs(rows[np.argsort(times[rows], kind="stable")]):
            if len(kept) == listing.limit and times[run[0]] > sign * kept[-1].time:
                break
            index = Index()
            index.put(list(self._read(run, deep=False).values()))
            kept += listing.of(index)
            kept.sort(key=lambda memory: memory.place, reverse=listing.newest_first)
            kept = kept[: listing.limit]
        return kept

    def for_sessions(self, limit: int, cursor: str | None, clock: float) -> list[Memory]:
        """The outlines of a page of sessions, and of one more."""
        seen = sift.visible(self._sketch, Query("", clock, clock=clock))
        lasts = self._last_times(seen & (self._rows["layer"] == EPISODE))
        latest = np.inf if cursor is None else place_of(cursor, Place)[0]
        earliest = np.sort(lasts[lasts < latest])[-limit - 1 :].min(initial=latest)
        shown = (earliest <= lasts) & (lasts <= latest) & np.isfinite(lasts)
        return self._outline(shown[self._rows["session"]])

    def outline(self, session: str) -> list[Memory]:
        """A session's memories, with the episodes' texts left out."""
        return self._outline(sift.labelled(self._sketch, "session", [session]))

    def _outline(self, among: Mask) -> list[Memory]:
        return [
            _without_text(memory) if memory.header.layer == "episode" else memory
            for run in self._runs(np.flatnonzero(among & self._rows["alive"]))
            for memory in self._read(run, deep=False).values()
        ]

    def _best(self, query: Query, ranked: Query) -> list[Memory]:
        """The likeliest hits that pass the filters of `query`, among all that `ranked` sees."""
        wanted = sift.wanted(self._sketch, query)
        if not wanted.any():
            return []
        if not query.text.strip():
            return self._take(self._passing(self._rows["time"], wanted, query))
        self._sifting = sift.Sifting(self._sketch, ranked)
        best = np.r_[
            self._passing(self._sifting.merit, wanted, query), self._nearest(query, wanted)
        ]
        found = self._take(self._with_neighbours(best))
        return self._threaded(found, query) if subjects_of(query.head) else found

    def _nearest(self, query: Query, wanted: Mask) -> Ints:
        """A sketch's vectors are rough. Milvus has those of the hot rows as they are."""
        if not (wanted & (self._rows["source"] == HOT)).any():
            return np.zeros(0, np.intp)
        rows = self._sketched.nearest(query, _NEAREST)
        return rows[wanted[rows]]

    def _passing(self, merit: NDArray[Any], wanted: Mask, query: Query) -> Ints:
        """A filter on content is tried on the likeliest first, until enough have passed."""
        count = max(_CANDIDATES, query.limit * 5 // 4)
        if (holds := content_filter(query)) is None:
            return sift.highest(merit, wanted, count)
        rows, passed = np.flatnonzero(wanted)[::-1], list[int]()
        for run in self._runs(rows[np.argsort(-merit[rows], kind="stable")]):
            found = self._read(run, deep=False)
            passed += [row for row in run.tolist() if row in found and holds(found[row])]
            if len(passed) >= count:
                break
        return np.array(passed[:count], np.intp)

    def _threaded(self, found: list[Memory], query: Query) -> list[Memory]:
        """Adds those that hold the identifiers which the thread points to."""
        assert self._sifting is not None
        seen, asked = sift.visible(self._sketch, query.at_any_time()), set[str]()
        leads = subjects_of(query.head)
        for hop in range(1 + HOPS):
            for name in leads[:_LEADS]:
                holding = np.zeros(len(seen), bool)
                holding[sift.holding_all(self._sketch, identifier_terms(name))] = True
                holders = sift.highest(self._sifting.merit, holding & seen, _HOLDERS)
                found += self._take(self._with_neighbours(holders))
            asked.update(leads)
            if hop == HOPS:
                break
            self._index.put(found)
            thread = Thread.of_question(Pool([self._index], query.at_any_time()), query.text)
            if not (leads := [name for name in thread.tried.values() if name not in asked]):
                break
        return found

    def _with_neighbours(self, rows: Ints) -> Ints:
        found = [rows]
        for side in ("before", "after"):
            near = rows
            for _ in range(_NEIGHBOURS):
                near = self._rows[side][near]
                found.append(near := near[near >= 0])
        return np.concatenate(found)

    def _take(self, rows: Ints) -> list[Memory]:
        """Those that the excerpt does not have yet."""
        new = set(rows.tolist()) - self._taken
        self._taken |= new
        return self._all(np.array(sorted(new), np.intp))

    def _all(self, rows: Ints) -> list[Memory]:
        runs = self._runs(rows, SEGMENT_ROWS)
        return [memory for run in runs for memory in self._read(run).values()]

    def _runs(self, rows: Ints, count: int = _FIRST_RUN) -> Iterator[Ints]:
        """In order, each longer than the last, and small enough to be read at once."""
        while len(rows):
            fitting = np.cumsum(self._rows["size"][rows[:count]]).searchsorted(SEGMENT_CHARS)
            run, rows = np.split(rows, [max(int(fitting), 1)])
            yield run
            count = min(2 * count, SEGMENT_ROWS)

    def _read(self, rows: Ints, *, deep: bool = True) -> dict[int, Memory]:
        found = self._sketched.read(rows, self.unreadable, deep=deep)
        self.missed |= any(memory is None for memory in found.values())
        return {row: memory for row, memory in found.items() if memory is not None}


def _without_text(memory: Memory) -> Memory:
    return replace(memory, content=msgspec.structs.replace(memory.content, text="", metadata={}))

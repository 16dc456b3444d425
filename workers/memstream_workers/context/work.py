"""A context under way: the memories that it may show, and the ways of adding them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from more_itertools import flatten

from memstream_workers.context.brief import Brief
from memstream_workers.context.draft import Draft, Tag
from memstream_workers.context.entries import Entries
from memstream_workers.context.message import Message
from memstream_workers.context.notes import Notes
from memstream_workers.index.columns import Mask
from memstream_workers.index.index import Index
from memstream_workers.index.segment import keys_of
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.ranking.relevance import FLOOR

MIN_ENTRY_TOKENS = 80
_ENTRY_SHARE = 0.2
_FULL_ENTRIES = 3
"""After this many entries of history, each gets half as many tokens, so that more fit."""
_MAX_RECENT = 2000
"""In a huge scope, a filter on metadata looks among this many memories for recent sessions."""
_MISSES = 6
"""Filling stops after this many entries in a row did not fit."""
_LEAST_TOKENS = 12
_ASKED_FOR = 0.9
"""At this relevance, a message asks for a memory, even if what it tells of is over."""


class Work:
    """Masks and places are those of `pool`. A `floor` is how many tokens must be left."""

    def __init__(self, indexes: Sequence[Index], query: Query, brief: Brief) -> None:
        self.query, self.brief = query, brief
        self.draft = Draft(brief.max_tokens, brief.seen, brief.omit)
        everything = replace(query.at_any_time(), layers=None, min_relevance=None)
        self.ranking = ranking = Ranking(indexes, everything)
        self.pool = pool = ranking.pool
        self.message = Message.of(query, pool.actors)
        self.relevance = ranking.relevance
        self.min_relevance = FLOOR if query.min_relevance is None else query.min_relevance
        self.entry_tokens = max(MIN_ENTRY_TOKENS, int(brief.max_tokens * _ENTRY_SHARE))

        times, spoken = pool.column("time"), pool.column("size") > 0
        session = [] if brief.session is None else [brief.session]
        self.current: Mask = pool.episodes & pool.labelled("session", session)
        """The turns of the session under way, whatever the filters."""
        newest = np.argsort(times, kind="stable")[-_MAX_RECENT:]
        ranking.admit(np.r_[newest, np.flatnonzero(self.current | ~pool.episodes)])
        layers = query.layers or ("episode", "note")
        self.notes = Notes(pool, query, are_wanted="note" in layers)

        passing = pool.episodes & spoken & ranking.wanted & query.covers(times)
        self.episodes: Mask = passing & ("episode" in layers)
        """The episodes that may be shown."""
        if "this_session" in brief.omit:
            self.episodes &= ~self.current
        self.earlier: Mask = self.episodes & ~self.current
        # A note later than `until` may have replaced one that held then.
        timely = ranking.wanted & replace(query, until=None).covers(times)
        notes = ~pool.episodes & spoken & self.notes.are_wanted
        self.wanted_notes: Mask = notes & _with_drawn(pool, timely, passing, notes)
        """The notes that pass the filters. Standing notes need not pass them."""
        self.over = np.zeros(len(pool), bool)
        """Passing states and plans that have ended, which the message does not ask for."""
        if not self.message.recalls:
            self.over[self.notes.over()] = True
            self.over &= (self.relevance < _ASKED_FOR) | (not self.message.asks)
        self.needs_tastes = False
        """The message asks for advice, and some notes say what the user likes."""
        self.entries = Entries(ranking, query, self.message, self.draft, self.notes, self.episodes)

    def add_notes(self, notes: Iterable[int], floor: int) -> None:
        """Add each note whole or not at all, since half of a rule can say its opposite."""
        misses = 0
        for at in notes:
            if entries := self.entries.topical(at):
                misses = 0 if self.draft.add(entries, floor) else misses + 1
            if misses == 4 * _MISSES:
                return

    def add_episodes(
        self, tag: Tag, places: Iterable[int], floor: int, tokens: int | None = None
    ) -> None:
        """Add as many episodes as fit, each in up to `tokens`."""
        added = misses = 0
        for at in places:
            if self.draft.left - floor < _LEAST_TOKENS:
                return
            if self.entries.is_shown(at) or self.entries.adds_little(at):
                continue
            less = max(MIN_ENTRY_TOKENS, self.entry_tokens // 2)
            size = tokens or (self.entry_tokens if added < _FULL_ENTRIES else less)
            if self.add_episode(tag, at, floor, size):
                added, misses = added + 1, 0
            elif (misses := misses + 1) == _MISSES:
                return

    def add_episode(self, tag: Tag, at: int, floor: int, tokens: int) -> bool:
        """Cut the episode further to make it fit. Only a section's first may be cut very short."""
        draft = self.draft
        entries = self.entries.episode(tag, at, tokens)
        if entries and (over := draft.cost(entries) - (draft.left - floor)) > 0:
            fewer = draft.cost(entries[:1]) - draft.cost([replace(entries[0], text="")]) - over
            is_first = not (draft.has(tag) or (tag == "history" and draft.has("notes")))
            is_enough = fewer >= MIN_ENTRY_TOKENS or is_first
            entries = self.entries.episode(tag, at, fewer) if is_enough else []
        return bool(entries) and draft.add(entries, floor)


def _with_drawn(pool: Pool, wanted: Mask, episodes: Mask, notes: Mask) -> Mask:
    """A note passes the filters by itself, or by an episode that it was drawn from."""
    if not len(doubtful := np.flatnonzero(notes & ~wanted)):
        return wanted
    passing = wanted.copy()
    pairs = list(zip(doubtful.tolist(), pool.entries(doubtful), strict=True))
    for number, index in enumerate(pool.indexes):
        sources = {at: dict(e.header.sources) for at, e in pairs if pool.source[at] == number}
        places = pool.places_of(number, list(flatten(sources.values())))
        keys = set(keys_of(index.rows, pool.row[places[episodes[places]]]))
        passing[list(sources)] = [not keys.isdisjoint(own) for own in sources.values()]
    return passing

"""The block of memory that an agent puts before the user's message."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from more_itertools import flatten

from memstream.wire import Section
from memstream_workers.context import lines, recap
from memstream_workers.context.draft import Draft, Entry
from memstream_workers.context.entries import Entries
from memstream_workers.context.history import History
from memstream_workers.domain.memory import Content, Memory, Vectors
from memstream_workers.index.columns import Mask
from memstream_workers.index.index import Index
from memstream_workers.index.segment import keys_of
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.text.tokens import count_tokens

# The most that each may take of `max_tokens` before history is served.
_NOTES_SHARE = 0.3
_TURNS_SHARE = 0.25
_QUESTION_SHARE = 0.2
_SESSIONS_SHARE = 0.05
_ENTRY_SHARE = 0.2
_OVERFLOWING_CONSTRAINTS_SHARE = 0.6
_GUESSED_CONSTRAINTS_SHARE = 0.25
_ROOM_TOKENS = 200
_MIN_NOTES_TOKENS = 130
_MIN_ENTRY_TOKENS = 80
_FULL_ENTRIES = 3
"""Later entries of the history get half as many tokens, so that more of them have a say."""
_RECENT_SESSIONS = 5
_MAX_TURNS = 20
_MAX_NOTES = 2000
_MAX_RECENT = 2000
"""In a huge scope, a filter on metadata looks among this many memories for recent sessions."""
# Filling stops after this many entries in a row did not fit.
_MISSES = 6
_LEAST_TOKENS = 12


class Part(NamedTuple):
    section: Section
    text: str
    source: tuple[int, Memory] | None
    """The memory that it shows, with the number of its index."""
    relevance: float | None


class BuiltContext(NamedTuple):
    text: str
    tokens: int
    parts: list[Part]
    """In the text's order."""
    omitted_constraints: int

    @property
    def sources(self) -> list[tuple[int, Memory]]:
        return [part.source for part in self.parts if part.source]


def build_context(
    indexes: Sequence[Index],
    query: Query,
    *,
    session: str | None = None,
    max_tokens: int,
    environment: Mapping[str, object] | None = None,
    layers: Collection[str] | None = None,
    shares: Mapping[int, float] | None = None,
    recap_examples: Vectors | None = None,
) -> BuiltContext:
    """Never over `max_tokens` by `count_tokens`, and empty if nothing fits.

    `session` is the conversation under way, and `shares` is by index. Constraints stand whatever
    the query and its filters say, except `layers`. Its `limit` is not used.
    """
    layers = query.layers if layers is None else layers
    builder = _Builder(indexes or [Index()], query, layers, session, max_tokens)
    shares = shares or {}

    # The order of these steps is the order of their claims on the budget.
    builder.add_constraints(kept_for_scopes=int(max_tokens * sum(shares.values())))
    for number, share in shares.items():
        builder.add_scope(number, share)
    builder.add_environment(environment or {})
    is_recap = builder.add_last_session(recap.recap_share(query, recap_examples))
    notes_share = max(_NOTES_SHARE, min(0.55, _MIN_NOTES_TOKENS / max(max_tokens, 1)))
    notes_share += _GUESSED_CONSTRAINTS_SHARE * builder.rules_compete
    builder.add_notes(notes_share / 3 if is_recap or builder.names_a_subject else notes_share)
    builder.add_turns(_TURNS_SHARE)
    builder.add_open_questions()
    if not (query.min_relevance and query.text.strip()):
        builder.add_sessions()
    builder.add_history(1)
    builder.add_notes(1)
    builder.add_turns(1)
    return builder.finish()


class _Builder:
    def __init__(
        self,
        indexes: Sequence[Index],
        query: Query,
        layers: Collection[str] | None,
        session: str | None,
        max_tokens: int,
    ) -> None:
        self._query, self._draft = query, Draft(max_tokens)
        self._ranking = ranking = Ranking(indexes, replace(query.at_any_time(), layers=None))
        self._pool = pool = ranking.pool
        self._entry_tokens = max(_MIN_ENTRY_TOKENS, int(max_tokens * _ENTRY_SHARE))
        times, spoken = pool.column("time"), pool.column("size") > 0
        current = pool.labelled("session", [] if session is None else [session])
        newest = np.argsort(times, kind="stable")[-_MAX_RECENT:]
        ranking.admit(np.r_[newest, np.flatnonzero(current | ~pool.episodes)])
        notes = ~pool.episodes & spoken & (layers is None or "note" in layers)
        passing = pool.episodes & spoken & ranking.wanted & query.covers(times)
        self._episodes = episodes = passing & (layers is None or "episode" in layers)
        constraints = notes & pool.labelled("kind", ["constraint"])
        # A note later than `until` may have replaced one that held then.
        timely = ranking.wanted & replace(query, until=None).covers(times)
        self._notes = notes & ~constraints & _with_drawn(pool, timely, passing, notes)
        self._constraints = ranking.best(constraints, int(constraints.sum()))
        pool.load(self._constraints)
        self._entries = Entries(ranking, query, self._draft, episodes | self._notes | constraints)

        self._earlier = episodes & ~current
        own = recap.latest_sessions(pool, episodes & current, len(indexes))
        self._turns = sorted(flatten(own), key=times.__getitem__)[::-1][:_MAX_TURNS]
        answered = any(pool.content(at).role == "assistant" for at in self._turns)
        self._open = [] if answered else recap.open_questions(pool, self._earlier, query)
        self.names_a_subject = bool(ranking.thread.links) and ranking.thread.has_kinds
        self.rules_compete = False
        self._history = None
        if query.text.strip() and episodes.any():
            hints = self._turns[:4] or (self._open[0] if self._open else [])
            self._history = History(ranking, self._entries.turns, episodes, hints)
            links = self._history.thread.links.values()
            self._entries.links = {name for link in links for name in link.via}

    def add_constraints(self, kept_for_scopes: int) -> None:
        """If they cannot all fit, the most relevant do, and leave room for the rest of a reply."""
        draft, floor, first = self._draft, kept_for_scopes, self._constraints
        leaves_room = max(draft.left - _ROOM_TOKENS, draft.max_tokens * _GUESSED_CONSTRAINTS_SHARE)
        if self._history and self._cost(first) > leaves_room:
            # What dreaming only took for a rule must not crowd out what the message is about.
            first = [at for at in first if _is_firm(self._pool.content(at))]
            self._notes[list(set(self._constraints) - set(first))] = True
            self.rules_compete = len(first) < len(self._constraints)
        if self._cost(first) > draft.left - floor and first:
            self._add_notes(first[:1], floor)
            floor = max(floor, draft.floor(_OVERFLOWING_CONSTRAINTS_SHARE))
        self._add_notes(first, floor)

    def _cost(self, notes: Iterable[int]) -> int:
        return self._draft.cost([entry for at in notes for entry in self._entries.note(at)])

    def add_scope(self, number: int, share: float) -> None:
        floor, among = self._draft.floor(share), self._pool.source == number
        self._add_notes([at for at in self._constraints if among[at]], self._draft.floor(share / 2))
        self._add_notes(self._best_notes(among), (self._draft.left + floor) // 2)
        self._add_history(among, floor)
        self._add_notes(self._best_notes(among), floor)

    def add_environment(self, environment: Mapping[str, object]) -> None:
        for name, value in environment.items():
            if value is not None:
                text = f"{lines.inline(name, 40)}: {lines.inline(str(value), 200)}"
                self._draft.add([Entry("environment", text)])

    def add_last_session(self, share: float) -> bool:
        """Or the last within a period that the query names. A bare greeting is passed over."""
        pool, among, times = self._pool, self._earlier, self._pool.column("time")
        if periods := self._entries.periods:
            among = among & np.any([(a <= times) & (times < b) for a, b in periods], axis=0)
            share = max(share, 0.5 * recap.asks_what_was_said(self._query.head))
        floor = self._draft.floor(share)
        for turns in recap.latest_sessions(pool, among, 3) if share else ():
            even = (self._draft.left - floor) // min(len(turns), 8)
            tokens = max(_MIN_ENTRY_TOKENS // 2, even)
            self._add_episodes("last_session", recap.telling_first(pool, turns), floor, tokens)
            if not periods and pool.column("size")[turns].sum() > 120:
                break
        return self._draft.has("last_session")

    def add_notes(self, share: float) -> None:
        left_out = self._constraints if share == 1 else []
        self._add_notes([*left_out, *self._best_notes(self._notes)], self._draft.floor(share))

    def add_turns(self, share: float) -> None:
        """Without gaps, from the newest back."""
        floor = self._draft.floor(share)
        for at in self._turns:
            if not self._entries.is_shown(at) and not self._add("this_session", at, floor):
                return

    def add_open_questions(self) -> None:
        for tail in self._open:
            least = _MIN_ENTRY_TOKENS / max(self._draft.max_tokens, 1)
            floor = self._draft.floor(max(_QUESTION_SHARE, least))
            self._add_episodes("history", tail, floor, self._entry_tokens)

    def add_sessions(self) -> None:
        pool, floor = self._pool, self._draft.floor(_SESSIONS_SHARE)
        for turns in recap.latest_sessions(
            pool, self._earlier & (pool.sessions > 0), _RECENT_SESSIONS
        ):
            if not any(self._draft.add([way], floor) for way in self._entries.session(turns)):
                return

    def add_history(self, share: float) -> None:
        self._add_history(self._episodes, self._draft.floor(share))

    def finish(self) -> BuiltContext:
        pool, parts = self._pool, []
        omitted = sum(not self._entries.is_shown(at) for at in self._constraints)
        text, entries = self._draft.finish()
        for entry in entries:
            if (at := entry.at) is None:
                parts.append(Part(entry.section, entry.text, None, None))
            else:
                source = int(pool.source[at]), pool.memory(at)
                relevance = float(self._ranking.relevance[at])
                parts.append(Part(entry.section, entry.text, source, relevance))
        return BuiltContext(text, count_tokens(text), parts, omitted)

    def _best_notes(self, among: Mask) -> list[int]:
        relevant = self._ranking.relevant | (not self._query.text.strip())
        best = self._ranking.best(self._notes & among & relevant, _MAX_NOTES)
        self._pool.load(best)
        return list(filterfalse(self._history.is_about_another, best)) if self._history else best

    def _add_notes(self, notes: Iterable[int], floor: int) -> None:
        """Whole or not at all: half of a rule can say its opposite."""
        misses = 0
        for at in notes:
            if entries := self._entries.note(at):
                misses = 0 if self._draft.add(entries, floor) else misses + 1
            if misses == 4 * _MISSES:
                return

    def _add_history(self, among: Mask, floor: int) -> None:
        if self._history is not None:
            self._add_episodes("history", self._history.offers(among), floor, None)

    def _add_episodes(
        self, section: Section, places: Iterable[int], floor: int, tokens: int | None
    ) -> None:
        added = misses = 0
        for at in places:
            if self._draft.left - floor < _LEAST_TOKENS:
                return
            if self._entries.is_shown(at) or self._entries.adds_little(at):
                continue
            less = max(_MIN_ENTRY_TOKENS, self._entry_tokens // 2)
            if self._add(section, at, floor, tokens or (None if added < _FULL_ENTRIES else less)):
                added, misses = added + 1, 0
            elif (misses := misses + 1) == _MISSES:
                return

    def _add(self, section: Section, at: int, floor: int, tokens: int | None = None) -> bool:
        """Only a section's first entry is cut further, to what is left."""
        draft, tokens = self._draft, tokens or self._entry_tokens
        entries = self._entries.episode(section, at, tokens)
        if entries and (over := draft.cost(entries) - (draft.left - floor)) > 0:
            fewer = draft.cost(entries[:1]) - draft.cost([replace(entries[0], text="")]) - over
            is_enough = fewer >= _MIN_ENTRY_TOKENS or not draft.has(section)
            entries = self._entries.episode(section, at, fewer) if is_enough else []
        return bool(entries) and draft.add(entries, floor)


def _is_firm(constraint: Content) -> bool:
    """A caller wrote it, or it is about health or diet."""
    details = constraint.metadata.get("internal")
    if not isinstance(details, dict) or details.get("origin", "dreamt") != "dreamt":
        return True
    return not details.get("sense") or details["sense"].get("topic") in ("health", "food")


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

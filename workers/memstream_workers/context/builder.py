"""The block of memory that an agent puts before the user's message.

Each section is a function that adds entries to a `Work`, within a share of the budget. To add one,
name it in `wire.Section` and `draft.TAGS`, and call its function from `_fill`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from memstream_workers.context import lines, open_items, records, sessions, standing, topical
from memstream_workers.context.brief import Brief
from memstream_workers.context.draft import Entry
from memstream_workers.context.history import History
from memstream_workers.context.work import Work
from memstream_workers.domain.memory import Memory
from memstream_workers.index.index import Index
from memstream_workers.ranking.query import Query
from memstream_workers.text.tokens import count_tokens

# The most that each may take of `max_tokens` before history is served.
_STANDING_SHARE = 0.25
_NOTES_SHARE = 0.3
_TURNS_SHARE = 0.25
_QUESTION_SHARE = 0.2
_SESSIONS_SHARE = 0.05
_PRECEDENTS_SHARE = 0.35
_LIST_SHARE = 1
_REQUEST_NOTES_TOKENS = 400
"""A short request mostly needs notes, so they may take this much of even a small budget."""


class Part(NamedTuple):
    entry: Entry
    source: tuple[int, Memory] | None = None
    """The memory that it shows, with the number of its index."""
    relevance: float | None = None
    stands: bool = False
    origin: tuple[int, Memory] | None = None
    """That which `Entry.origin` names."""


class BuiltContext(NamedTuple):
    text: str
    tokens: int
    parts: list[Part]
    """They are in the order in which the text shows them."""
    omitted: list[tuple[int, Memory]]
    """The standing constraints that are not shown."""

    @property
    def sources(self) -> list[tuple[int, Memory]]:
        return [part.source for part in self.parts if part.source]


def build_context(indexes: Sequence[Index], query: Query, brief: Brief) -> BuiltContext:
    """Never over `max_tokens` by `count_tokens`, and empty if nothing has earned a place.

    The query's `limit` is not used.
    """
    work = Work(indexes or [Index()], query, brief)
    _fill(work)
    text, entries = work.draft.finish()
    parts = [_part(work, entry) for entry in entries]
    omitted = [_located(work, at) for at in standing.omitted_constraints(work)]
    return BuiltContext(text, count_tokens(text), parts, omitted)


def _part(work: Work, entry: Entry) -> Part:
    if (at := entry.at) is None:
        return Part(entry, origin=None if entry.origin is None else _located(work, entry.origin))
    return Part(entry, _located(work, at), work.relevance.item(at), at in work.notes.standing)


def _located(work: Work, at: int) -> tuple[int, Memory]:
    return work.pool.source.item(at), work.pool.memory(at)


def _fill(work: Work) -> None:
    """The order of these steps is the order of their claims on the budget."""
    brief, draft = work.brief, work.draft
    turns = sessions.turns_so_far(work)
    questions = sessions.open_questions(work)
    history = History(work, turns[:4], questions[0] if questions else [])
    topical.weigh_tastes(work)
    notes = topical.bearing_notes(work, history)
    warnings = topical.warnings(work)

    standing.add_standing(work, _STANDING_SHARE, kept_for=warnings)
    work.add_notes(warnings, floor=0)
    for number, share in brief.shares.items():
        floor, among = draft.floor(share), work.pool.source == number
        own = topical.bearing_notes(work, history, among)
        work.add_notes(own, (draft.left + floor) // 2)
        history.add_from(among, floor)
        work.add_notes(own, floor)
    _add_environment(work)
    if open_items.add_asked_for(work, _LIST_SHARE):
        # Old talk of tasks would only blur which of them are open.
        sessions.add_turns(work, turns, share=1)
        return
    is_recap = sessions.add_last_session(work)
    records.add_precedents(work, _PRECEDENTS_SHARE)

    share = _NOTES_SHARE
    if is_recap or history.has_subject:
        share /= 3
    elif not (work.message.recalls or work.message.is_long):
        share = max(share, min(0.85, _REQUEST_NOTES_TOKENS / max(brief.max_tokens, 1)))
    floor = draft.floor(share)
    if turns:
        floor = max(floor, min(int(_TURNS_SHARE * brief.max_tokens), draft.left // 3))
    work.add_notes(notes, floor)
    sessions.add_turns(work, turns, _TURNS_SHARE)
    sessions.add_open_questions(work, questions, _QUESTION_SHARE)
    if work.message.is_blank or not work.min_relevance:
        sessions.add_recent_sessions(work, _SESSIONS_SHARE)
    history.add()
    work.add_notes(notes, floor=0)
    sessions.add_turns(work, turns, share=1)


def _add_environment(work: Work) -> None:
    for name, value in work.brief.environment.items():
        if value is not None:
            text = f"{lines.inline(name, 40)}: {lines.inline(str(value), 200)}"
            work.draft.add([Entry("environment", text)])

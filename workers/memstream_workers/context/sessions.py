"""The sections that go by session: this one, the last one, and a list of the recent ones."""

import numpy as np
from more_itertools import flatten

from memstream_workers.context import open_items, recap, records
from memstream_workers.context.work import MIN_ENTRY_TOKENS, Work

_RECENT_SESSIONS = 5
_MAX_TURNS = 20
_RECORD_TOKENS, _ITEMS_TOKENS = 300, 200
"""The most that a session's start spends on the last one, and on open items."""
_START_SHARE = 0.3


def turns_so_far(work: Work) -> list[int]:
    """The latest turns of the session under way, the newest first."""
    own = recap.latest_sessions(work.pool, work.episodes & work.current, len(work.pool.indexes))
    return sorted(flatten(own), key=work.pool.column("time").__getitem__)[::-1][:_MAX_TURNS]


def add_turns(work: Work, turns: list[int], share: float) -> None:
    """Add the session's turns from the newest back, and stop at the first that does not fit."""
    floor = work.draft.floor(share)
    for at in turns:
        if not work.entries.is_shown(at) and not work.add_episode(
            "this_session", at, floor, work.entry_tokens
        ):
            return


def open_questions(work: Work) -> list[list[int]]:
    """The questions that a short reply may answer, until the assistant speaks again."""
    if (work.current & work.pool.labelled("role", ["assistant"])).any():
        return []
    return recap.open_questions(work.pool, work.earlier, work.query)


def add_open_questions(work: Work, questions: list[list[int]], share: float) -> None:
    for tail in questions:
        least = 1.5 * MIN_ENTRY_TOKENS / max(work.draft.max_tokens, 1)
        floor = work.draft.floor(max(share, least))
        work.add_episodes("history", tail, floor, work.entry_tokens)


def add_last_session(work: Work) -> bool:
    """The last session and the open items: in brief at a start, and fully if the message asks.

    True if it asked, and there was a session to show.
    """
    budget = max(work.brief.max_tokens, 1)
    share = recap.recap_share(work.query, work.brief.recap_examples)
    if work.message.is_blank and work.brief.session is not None and not work.current.any():
        records.add_last_record(work, min(_START_SHARE, _RECORD_TOKENS / budget))
        open_items.add_at_start(work, min(_START_SHARE, _ITEMS_TOKENS / budget))
        return False
    if share and not work.message.periods:
        left = work.draft.left
        records.add_last_record(work, share)
        open_items.add_at_start(work, min(share / 2, _ITEMS_TOKENS / budget))
        share -= (left - work.draft.left) / budget
    return _add_last_turns(work, max(share, 0))


def _add_last_turns(work: Work, share: float) -> bool:
    """Add the end of the last session, or of one in the period named. Greetings do not count."""
    pool, draft, among, periods = work.pool, work.draft, work.earlier, work.message.periods
    if periods:
        times = pool.column("time")
        among = among & np.any([(a <= times) & (times < b) for a, b in periods], axis=0)
        share = max(share, 0.5 * recap.asks_what_was_said(work.query.head))
    else:
        among = records.own_first(work, among)
    floor = draft.floor(share)
    for turns in recap.latest_sessions(pool, among, 3) if share else ():
        tokens = max(MIN_ENTRY_TOKENS // 2, (draft.left - floor) // min(len(turns), 8))
        work.add_episodes("last_session", recap.telling_first(pool, turns), floor, tokens)
        if not periods and pool.column("size")[turns].sum() > recap.GREETING_CHARS:
            break
    return draft.has("last_session")


def add_recent_sessions(work: Work, share: float) -> None:
    pool, floor = work.pool, work.draft.floor(share)
    for turns in recap.latest_sessions(pool, work.earlier & (pool.sessions > 0), _RECENT_SESSIONS):
        if not any(work.draft.add([way], floor) for way in work.entries.session(turns)):
            return

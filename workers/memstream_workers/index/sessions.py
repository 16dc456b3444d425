"""A scope's sessions: the list of them, newest first, and the episodes of one in order."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from memstream.records import SessionRecord
from memstream_workers.domain.memory import Memory, Place
from memstream_workers.domain.sessions import outcome_of, record_of
from memstream_workers.index.columns import Ints
from memstream_workers.index.index import Index
from memstream_workers.index.paging import Page, cursor_at, place_of
from memstream_workers.index.segment import EPISODE, UNSEARCHED


@dataclass(frozen=True, slots=True)
class SessionOutline:
    name: str
    first: float
    last: float
    count: int
    record: SessionRecord | None
    """Once it has been dreamt."""
    outcome: float | None

    @property
    def title(self) -> str | None:
        return self.record.title or None if self.record else None


def list_sessions(
    index: Index, *, clock: float, limit: int = 50, cursor: str | None = None
) -> Page[SessionOutline]:
    """By their last episode, newest first. A session that gains one moves to the first page."""
    rows = _shown(index, EPISODE, clock)
    labels, times = index.rows["session"][rows], index.rows["time"]
    numbers, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    lasts = len(rows) - 1 - np.unique(labels[::-1], return_index=True)[1]
    order = np.argsort(lasts)
    end = len(order)
    if cursor is not None:
        end = bisect_left(rows[lasts[order]], place_of(cursor, Place), key=index.place)
    page, names = order[:end][::-1][:limit], list(index.sessions)
    told, went = records(index, numbers[page], clock), outcomes(index, numbers[page], clock)
    sessions = [
        SessionOutline(
            name=names[numbers[at]] or "",
            first=float(times[rows[firsts[at]]]),
            last=float(times[rows[lasts[at]]]),
            count=int(counts[at]),
            record=told.get(numbers[at]),
            outcome=went.get(numbers[at]),
        )
        for at in page
    ]
    more = 0 < len(page) < end
    return Page(sessions, cursor_at(index.place(rows[lasts[page[-1]]])) if more else None)


def read_session(
    index: Index, session: str, *, clock: float, limit: int = 100, cursor: str | None = None
) -> Page[Memory]:
    """Its episodes, oldest first. An unknown session has none."""
    rows = _shown(index, EPISODE, clock, session)
    if cursor is not None:
        rows = rows[bisect_right(rows, place_of(cursor, Place), key=index.place) :]
    page = list(index.bodies.scan(rows[:limit]))
    return Page(page, cursor_at(page[-1].place) if 0 < len(page) < len(rows) else None)


def last_time(index: Index, session: str, clock: float) -> float | None:
    """That of its last episode, or None for an unknown session."""
    rows = _shown(index, EPISODE, clock, session)
    return float(index.rows["time"][rows[-1]]) if len(rows) else None


def around(index: Index, memory: Memory, turns: int, *, clock: float) -> list[Memory]:
    """An episode with `turns` on each side of it in its session, in order."""
    if memory.header.layer != "episode" or memory.content.session is None:
        return [memory]
    rows = _shown(index, EPISODE, clock, memory.content.session)
    at = bisect_left(rows, memory.place, key=index.place)
    return list(index.bodies.scan(rows[max(0, at - turns) : at + turns + 1]))


def summaries(index: Index, clock: float) -> dict[int, int]:
    """The row of each session's latest summary, by the session's number."""
    rows = _shown(index, UNSEARCHED, clock)
    return dict(zip(index.rows["session"][rows].tolist(), rows.tolist(), strict=True))


def records(index: Index, sessions: Ints, clock: float) -> dict[int, SessionRecord]:
    """Of those of these sessions that have one. Sessions go by their numbers."""
    known = summaries(index, clock)
    numbers = [number for number in sessions.tolist() if number in known]
    found = index.bodies.scan(np.array([known[number] for number in numbers], np.intp))
    return {number: record_of(each.content) for number, each in zip(numbers, found, strict=True)}


def outcomes(index: Index, sessions: Ints, clock: float) -> dict[int, float]:
    """Likewise. The latest counts, unless the user has since taken the session up again."""
    rows = _shown(index, EPISODE, clock)
    rows = rows[np.isin(index.rows["session"][rows], sessions)]
    numbers, profiles = index.rows["session"][rows], index.rows["profile"][rows]
    ends = np.isin(profiles, [n for each, n in index.profiles.items() if each[0] == "session_end"])
    users = np.isin(profiles, [n for each, n in index.profiles.items() if each[1] == "user"])
    last_asked = np.full(len(index.sessions), -1)
    np.maximum.at(last_asked, numbers[users & ~ends], np.flatnonzero(users & ~ends))
    ends &= np.arange(len(rows)) > last_asked[numbers]
    said = zip(numbers[ends].tolist(), index.bodies.scan(rows[ends]), strict=True)
    return {n: outcome for n, end in said if (outcome := outcome_of(end.content)) is not None}


def title_of(summary: Memory) -> str | None:
    title = summary.content.metadata.get("title")
    return title if title and isinstance(title, str) else None


def _shown(index: Index, layer: int, clock: float, session: str | None = None) -> Ints:
    """The rows of one session, or of all, oldest first."""
    sessions = index.rows["session"]
    inside = sessions > 0 if session is None else sessions == index.sessions.get(session, -1)
    return index.in_order(index.shown(clock) & (index.rows["layer"] == layer) & inside)

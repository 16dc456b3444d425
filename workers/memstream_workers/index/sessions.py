"""A scope's sessions: the list, newest first, and one of them in order."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from memstream_workers.domain.memory import Memory, Place
from memstream_workers.index.index import EPISODE, UNSEARCHED, Index
from memstream_workers.index.paging import Page, cursor_at, place_of
from memstream_workers.index.postings import Ints


@dataclass(frozen=True, slots=True)
class SessionOutline:
    name: str
    first: float
    last: float
    count: int
    title: str | None
    """From the session's summary, once it has one."""


def list_sessions(
    index: Index, *, clock: float, limit: int = 50, cursor: str | None = None
) -> Page[SessionOutline]:
    """By their last episode, newest first. A session that gains one moves to the first page."""
    rows = _live(index, EPISODE, clock)
    labels = index.rows["session"][rows]
    _, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    lasts = len(rows) - 1 - np.unique(labels[::-1], return_index=True)[1]
    order = np.argsort(lasts)
    end = len(order)
    if cursor is not None:
        end = bisect_left(rows[lasts[order]], place_of(cursor, Place), key=index.place)
    page = order[:end][::-1][:limit]
    known = summaries(index, clock)
    sessions = []
    for at in page:
        first, last = rows[firsts[at]], rows[lasts[at]]
        row = known.get(int(index.rows["session"][last]))
        sessions.append(
            SessionOutline(
                name=index.entry(last)[1].session or "",
                first=float(index.rows["time"][first]),
                last=float(index.rows["time"][last]),
                count=int(counts[at]),
                title=None if row is None else title_of(index.memory(row)),
            )
        )
    more = 0 < len(page) < end
    return Page(sessions, cursor_at(index.place(rows[lasts[page[-1]]])) if more else None)


def read_session(
    index: Index, session: str, *, clock: float, limit: int = 100, cursor: str | None = None
) -> Page[Memory]:
    """Its episodes, oldest first. An unknown session has none."""
    rows = _live(index, EPISODE, clock)
    rows = rows[index.rows["session"][rows] == index.labels.get(session, -1)]
    if cursor is not None:
        rows = rows[bisect_right(rows, place_of(cursor, Place), key=index.place) :]
    page = rows[:limit].tolist()
    more = 0 < len(page) < len(rows)
    following = cursor_at(index.place(page[-1])) if more else None
    return Page([index.memory(row) for row in page], following)


def around(index: Index, memory: Memory, turns: int, *, clock: float) -> list[str]:
    """The keys of an episode and of `turns` on each side of it in its session, in order."""
    rows = _live(index, EPISODE, clock)
    rows = rows[index.rows["session"][rows] == index.labels.get(memory.content.session or "", -1)]
    at = bisect_left(rows, memory.place, key=index.place)
    return [index.entry(row)[0].key for row in rows[max(0, at - turns) : at + turns + 1].tolist()]


def summaries(index: Index, clock: float) -> dict[int, int]:
    """The row of each session's latest summary, by the session's label."""
    rows = _live(index, UNSEARCHED, clock)
    return dict(zip(index.rows["session"][rows].tolist(), rows.tolist(), strict=True))


def title_of(summary: Memory) -> str | None:
    title = summary.content.metadata.get("title")
    return title if title and isinstance(title, str) else None


def _live(index: Index, layer: int, clock: float) -> Ints:
    table, order = index.rows, index.order()
    mask = (table["layer"] == layer) & (table["expires"] > clock) & (table["session"] > 0)
    rows: Ints = order[mask[order]]
    return rows

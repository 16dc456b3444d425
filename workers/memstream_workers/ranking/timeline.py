"""Everything about one subject, in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memstream_workers.domain.memory import Memory
from memstream_workers.index.index import Index
from memstream_workers.ranking.keywords import Keywords
from memstream_workers.ranking.people import named_actors
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.threads import Link, subjects_of
from memstream_workers.ranking.tracing import Trace, Unfollowed
from memstream_workers.text.terms import query_terms


class Timeline(NamedTuple):
    subjects: list[str]
    steps: list[tuple[int, Memory, tuple[str, ...]]]
    """Oldest first, each with the number of its index and what led to it."""
    omitted: int
    unfollowed: list[Unfollowed]
    unexamined: int
    """How many memories and links were beyond the limits on one timeline's work."""


def timeline(indexes: Sequence[Index], query: Query, hops: int) -> Timeline:
    """The filters choose what is shown. A memory that they leave out still links others."""
    pool = Pool(indexes, query.at_any_time())
    if not len(pool):
        return Timeline([], [], 0, [], 0)
    named = subjects_of(query.head)
    thread = Trace(pool, named)
    subjects = list(thread.subjects)
    for actor in named_actors(pool.actors, query.head):
        subjects += [] if actor in subjects else [actor]
        thread.join(np.flatnonzero(pool.labelled("actor", [actor])).tolist(), Link((actor,)))
    if not named and not subjects and len(terms := np.unique(query_terms(query.head))):
        holders = np.flatnonzero(Keywords(pool, terms).holding_all()).tolist()
        subjects = [query.head.strip()] if holders else []
        thread.join(holders, Link(tuple(subjects)))
    thread.follow(hops)

    times = pool.column("time")
    wanted = pool.wanted() & query.covers(times)
    if query.layers is None:
        wanted &= pool.episodes  # A note would repeat the episode that it came from.
    linked = np.array([at for at in thread.links if wanted[at]], np.intp)
    found = linked[pool.passing(linked)].tolist()
    found.sort(key=lambda at: (thread.links[at].strength, times[at], at), reverse=True)
    shown = sorted(found[: query.limit], key=lambda at: (times[at], at))
    pool.load(shown)
    steps = [(int(pool.source[at]), pool.memory(at), thread.links[at].via) for at in shown]
    return Timeline(
        subjects, steps, len(found) - len(shown), thread.unfollowed(), thread.unexamined
    )

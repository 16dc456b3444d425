"""The episodes that a dreaming pass reads: the new ones, and their neighbours as context."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from memstream_workers.domain.memory import Memory
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.extraction.plan import CONTEXT_EPISODES

_REACH = 1000
"""How far to look for the neighbours of an episode that has no session."""


def unexpired(episodes: Iterable[Stored]) -> Iterator[Stored]:
    """Those that are neither expired nor hidden."""
    now = time.time()
    return (stored for stored in episodes if stored.header.shown(now))


def with_keys(state: ScopeState, keys: Iterable[str]) -> list[Stored]:
    """The episodes among these keys that may be shown, oldest first."""
    found = unexpired(state.memories[key] for key in keys if key in state.memories)
    episodes = (stored for stored in found if stored.header.layer == "episode")
    return sorted(episodes, key=lambda stored: stored.header.version)


def neighbours(state: ScopeState, new: Sequence[Memory], without: Collection[str]) -> list[Stored]:
    """The episodes stored just before and after the new ones in their sessions."""
    keys = {episode.header.key for episode in new}
    tags = {e.header.tags[0] for e in new if e.content.session is not None}
    near: list[Stored] = []
    for tag in sorted(tags):
        session = list(unexpired(state.episodes.tagged(tag)))
        for place, stored in enumerate(session):
            if stored.header.key in keys:
                near += session[max(0, place - CONTEXT_EPISODES) : place + CONTEXT_EPISODES]
    for version in (e.header.version for e in new if e.content.session is None):
        for side in (state.episodes.before(version), state.episodes.after(version - 1)):
            others = (s for s in islice(side, _REACH) if tags.isdisjoint(s.header.tags[:1]))
            near += islice(unexpired(others), CONTEXT_EPISODES)
    return list({s.header.key: s for s in near if s.header.key not in without}.values())

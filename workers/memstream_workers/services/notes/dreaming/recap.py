"""Which sessions need a summary written again, and the writing of those."""

from collections.abc import Collection, Sequence
from itertools import islice

from memstream_workers.domain import identity
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import UNSEARCHED, Memory
from memstream_workers.domain.records import Write
from memstream_workers.domain.sessions import stored_record
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.extraction import plan
from memstream_workers.extraction.backend import Backend, Summary
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.services.notes.dreaming.episodes import unexpired
from memstream_workers.services.notes.snapshot import NoteSnapshot, read_all

_END_EPISODES = 300
"""Of a longer session, this many are read from each end."""
_SESSION_CHARS = 4_000_000


async def recap(
    scopes: ScopeCache,
    scope: Scope,
    backend: Backend,
    snapshot: NoteSnapshot,
    planned: plan.Plan,
    new: Sequence[Memory],
    read: int,
) -> tuple[list[Write], list[str]]:
    """The summaries to write and the keys of those to remove, given episodes up to `read`."""
    known = {_tag(summary.content.session): summary for summary in snapshot.summaries}
    tainted = _tainted(known, planned)
    due = tainted | {_tag(e.content.session) for e in new if e.content.session is not None}
    if snapshot.last_removal > snapshot.checkpoint.removal:
        lacking = await scopes.state(scope, lambda state: _first_episodes(state, but=known))
        samples = await read_all(scopes, scope, [s for s in lacking if s.header.version <= read])
        due |= {_tag(e.content.session) for e in samples if e.content.session is not None}

    sessions = await scopes.state(
        scope, lambda state: {tag: list(unexpired(state.episodes.tagged(tag))) for tag in due}
    )
    # A session with more episodes in the next batch is summarised then.
    waiting = {tag for tag, own in sessions.items() if own and own[-1].header.version > read}
    chosen = {tag: _ends(sessions[tag]) for tag in due if tag in tainted or tag not in waiting}
    held = {episode.header.key: episode for episode in new}
    writes, removals = [], []
    for tag, members in sorted(chosen.items()):
        missing = [stored for stored in members if stored.header.key not in held]
        episodes = [held[s.header.key] for s in members if s.header.key in held]
        episodes += await read_all(scopes, scope, missing)
        session = next(iter(plan.by_session(episodes).values()), [])
        summary = await backend.summarise(plan.quotable(session, planned.statements))
        old = known.get(tag)
        if summary is not None:
            write = _write(summary, session[-1])
            if old is None or (old.content, old.header.sources) != (write.content, write.sources):
                writes.append(write)
        elif old is not None:
            removals.append(old.header.key)
    return writes, removals


def _first_episodes(state: ScopeState, but: Collection[str]) -> list[Stored]:
    tags = (tag for tag in state.episodes.first_tags() if tag not in but)
    return [first for tag in tags for first in islice(unexpired(state.episodes.tagged(tag)), 1)]


def _tag(session: str | None) -> str:
    return identity.tags(session or "", None, {})[0]


def _tainted(known: dict[str, Memory], planned: plan.Plan) -> set[str]:
    """The sessions whose summary may hold something that was withdrawn in this pass."""
    barred = plan.withdrawn(planned.changed)
    return {
        tag
        for tag, summary in known.items()
        if any(key in barred for key, _ in summary.header.sources)
    }


def _ends(members: list[Stored]) -> list[Stored]:
    ends = members[:_END_EPISODES] + members[_END_EPISODES:][-_END_EPISODES:]
    if sum(stored.header.size for stored in ends) <= _SESSION_CHARS:
        return ends
    return [stored for stored in ends if stored.header.size <= _SESSION_CHARS // len(ends)]


def _write(summary: Summary, last: Memory) -> Write:
    session = last.content.session
    content = stored_record(summary.record, f"summary-{_tag(session)}", session, last.time)
    return Write(
        content, UNSEARCHED, tuple((e.header.key, e.header.digest) for e in summary.sources)
    )

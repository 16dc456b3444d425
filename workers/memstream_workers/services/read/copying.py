"""A person's copy of their scope. Copying does not count as use, so it makes nothing hot."""

import asyncio
import time

from memstream.copies import CopiedEpisode, CopiedNote, CopiedSession, Copy
from memstream.errors import NotFound
from memstream.times import from_epoch
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import Statement
from memstream_workers.domain.policy import in_segments
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.services.admin.backup.export import bodies, require_whole
from memstream_workers.services.read import present


async def copy_of(scopes: ScopeCache, scope: Scope) -> Copy:
    """Raises Unavailable rather than leave anything out."""
    now = time.time()

    def live(state: ScopeState) -> list[Stored]:
        require_whole(state)
        return [stored for stored in state.memories.values() if not stored.header.expired(now)]

    memories = [
        Memory(header, content)
        for run in in_segments(await scopes.state(scope, live))
        for header, content, _ in await bodies(scopes, scope, run, deep=False)
    ]
    if not memories:
        raise NotFound("that scope is unknown, or holds nothing")
    return await asyncio.to_thread(_arranged, scope, memories, now)


def _arranged(scope: Scope, memories: list[Memory], now: float) -> Copy:
    notes: list[CopiedNote] = []
    sessions: dict[str | None, CopiedSession] = {}
    for memory in sorted(memories, key=lambda memory: memory.place):
        name, is_episode = memory.content.session, memory.header.layer == "episode"
        if is_episode or name is not None:
            if name not in sessions:
                sessions[name] = CopiedSession(session=name, summary=None, episodes=[])
            if is_episode:
                fields = dict(present.memory(scope, memory))
                sessions[name].episodes.append(CopiedEpisode(**fields, hidden=memory.header.hidden))
            elif not memory.header.hidden:
                sessions[name].summary = memory.content.text
        elif (statement := Statement.of(memory.content)).text:
            notes.append(_note(statement, hidden=memory.header.hidden))
    return Copy(scope=scope.name, made=from_epoch(now), notes=notes, sessions=[*sessions.values()])


def _note(statement: Statement, *, hidden: bool) -> CopiedNote:
    return CopiedNote(
        id=statement.id,
        time=from_epoch(statement.time),
        text=statement.shown,
        kind=statement.kind,
        path=statement.path,
        status=statement.status,
        sources=[source.id for source in statement.sources],
        hidden=hidden,
    )

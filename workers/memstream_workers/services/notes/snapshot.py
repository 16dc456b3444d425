"""A scope's notes, history and summaries as they are at one moment."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from memstream.errors import Unavailable
from memstream_workers.domain.documents import Checkpoint, Latest, Switches
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Header, Memory
from memstream_workers.domain.note import Statement
from memstream_workers.domain.state import Stored
from memstream_workers.scopes.cache import ScopeCache, View

_ATTEMPTS = 8


class Moved(Unavailable):
    """A memory changed between the reading of its header and of its text."""


@dataclass(slots=True)
class NoteSnapshot:
    statements: dict[str, Statement]
    versions: dict[str, int]
    """The log position that wrote each statement."""
    summaries: list[Memory]
    switches: Switches
    checkpoint: Checkpoint
    latest: str
    position: int
    last_episode: int
    last_removal: int
    unread: list[Stored]
    """The first episodes past the checkpoint, as many as were asked for."""
    unreadable_through: int
    """Episodes up to this position may be missing, because their segment cannot be read."""
    texts: dict[Header, Memory | Statement]


async def read_notes(
    scopes: ScopeCache, scope: Scope, *, unread: int = 0, earlier: NoteSnapshot | None = None
) -> NoteSnapshot:
    """Texts that have not changed since an `earlier` snapshot are taken from it."""
    known = earlier.texts if earlier else {}
    for _ in range(_ATTEMPTS):
        snapshot, derived = await scopes.views([scope], lambda v: _headers(v[0], unread))
        try:
            new = await read_all(scopes, scope, [s for s in derived if s.header not in known])
        except Moved:
            await scopes.changed(0.25)
            continue
        read = {
            m.header: m if m.content.session is not None else Statement.of(m.content) for m in new
        }
        for header in (stored.header for stored in derived):
            text = snapshot.texts[header] = known.get(header) or read[header]
            if isinstance(text, Memory):
                snapshot.summaries.append(text)
            else:
                snapshot.statements[text.id] = text
                snapshot.versions[text.id] = header.version
        return snapshot
    raise Unavailable("this scope's notes are changing too fast to read; try again")


async def read_all(scopes: ScopeCache, scope: Scope, wanted: Sequence[Stored]) -> list[Memory]:
    found = await asyncio.to_thread(scopes.store.memories, scope, wanted) if wanted else []
    if len(found) < len(wanted):
        raise Moved("memories changed while they were being read")
    return found


def _headers(view: View, unread: int) -> tuple[NoteSnapshot, list[Stored]]:
    state, now = view.state, time.time()
    derived = [stored for key in state.derived if (stored := state.live(key, now))]
    checkpoint = Checkpoint.of(state)
    past = state.episodes.after(checkpoint.read) if unread else ()
    snapshot = NoteSnapshot(
        statements={},
        versions={},
        summaries=[],
        switches=Switches.of(state),
        checkpoint=checkpoint,
        latest=Latest.of(state).change,
        position=view.position,
        last_episode=state.last_episode,
        last_removal=state.last_removal,
        unread=list(islice((s for s in past if s.header.shown(now)), unread)),
        unreadable_through=max(
            (state.catalogue[name].value.position for name in state.unreadable), default=-1
        ),
        texts={},
    )
    return snapshot, derived

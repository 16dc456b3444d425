"""Writing scopes out while they are in use."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

from memstream.errors import Unavailable
from memstream_workers.backup import archive
from memstream_workers.backup.archive import Entry, Failure, Forgotten, Item, ScopeEnd, Start
from memstream_workers.keys import Scope
from memstream_workers.notes.records import Checkpoint, Latest, Switches
from memstream_workers.records import Dreams, Saved
from memstream_workers.runtime import Runtime
from memstream_workers.scopes.state import ScopeState, Stored
from memstream_workers.storage.cold import ColdRow
from memstream_workers.tiering.policy import in_segments

_ATTEMPTS = 10


@dataclass(frozen=True, slots=True)
class _Outline:
    forgotten: list[Forgotten]
    episodes: list[Stored]
    derived: list[Stored]
    switches: dict[str, Any] | None
    read: int
    settled: bool


async def export(runtime: Runtime, scopes: Sequence[Scope]) -> AsyncIterator[bytes]:
    writer = archive.Writer()
    yield writer.lines([Start(archive.FORMAT, time.time(), runtime.store.hot.model)])
    try:
        for scope in scopes:
            async for items in _items(runtime, scope):
                yield await asyncio.to_thread(writer.lines, items)
    except Unavailable as error:
        yield writer.lines([Failure(str(error))])
    else:
        yield writer.end()


async def _items(runtime: Runtime, scope: Scope) -> AsyncIterator[Sequence[Item]]:
    outline = await runtime.headers.state(scope, _outline)
    yield outline.forgotten
    dreamt, last = 0, ""
    for run in (*in_segments(outline.episodes), *in_segments(outline.derived)):
        found = await _bodies(runtime, scope, run)
        for header, _, _ in found:
            if header.layer == "episode" and header.version <= outline.read:
                dreamt, last = dreamt + 1, header.key
        yield [Entry(scope.name, Saved.of(row.header, row.content), row.deep) for row in found]
    dreams = Dreams(last, dreamt, outline.settled) if dreamt else None
    yield [ScopeEnd(scope.name, outline.switches, dreams)]


def require_whole(state: ScopeState) -> None:
    for why in state.unreadable.values():
        raise Unavailable(f"{why}. `memstream verify` names each damaged segment")


def _outline(state: ScopeState) -> _Outline:
    require_whole(state)
    name, now = state.scope.name, time.time()
    by_time: dict[float, list[str]] = {}
    for key, tombstone in state.forgotten.items():
        if key not in state.memories:
            by_time.setdefault(tombstone.at, []).append(key)
    live = [stored for stored in state.memories.values() if not stored.header.expired(now)]
    checkpoint, switches = Checkpoint.of(state), state.document(Switches.name)
    return _Outline(
        forgotten=[
            Forgotten(name, keys[start : start + archive.MAX_KEYS], at)
            for at, keys in by_time.items()
            for start in range(0, len(keys), archive.MAX_KEYS)
        ],
        episodes=[stored for stored in live if stored.header.layer == "episode"],
        derived=[stored for stored in live if stored.header.layer != "episode"],
        switches=None if switches is None else switches.value,
        read=checkpoint.read,
        settled=checkpoint.change == Latest.of(state).change
        and checkpoint.removal >= state.last_removal,
    )


async def _bodies(runtime: Runtime, scope: Scope, run: list[Stored]) -> list[ColdRow]:
    """Each memory as it is now. One that has moved is followed, and only a removed one is lost."""
    keys = [stored.header.key for stored in run]
    found: dict[str, ColdRow] = {}
    damaged: dict[str, str] = {}

    def still_wanted(state: ScopeState) -> list[Stored]:
        require_whole(state)
        return [state.memories[key] for key in keys if key not in found and key in state.memories]

    for attempt in range(_ATTEMPTS):
        if not (wanted := await runtime.headers.state(scope, still_wanted)):
            return [found[key] for key in keys if key in found]
        if attempt:
            await runtime.news.next(0.25)
        read = runtime.store.read
        rows = await asyncio.to_thread(read, scope, wanted, deep=True, damaged=damaged)
        found |= {row.header.key: row for row in rows}
    why = next(iter(damaged.values()), "some memories are not where the catalogue says")
    raise Unavailable(f"{why}. Run `memstream verify`")

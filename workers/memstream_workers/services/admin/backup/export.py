"""Writing scopes out while they are in use."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

from more_itertools import chunked

from memstream.errors import Unavailable
from memstream_workers.domain.documents import Checkpoint, Latest, Switches
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import PackedMemory
from memstream_workers.domain.policy import in_segments
from memstream_workers.domain.records import Dreams, Saved
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.services.admin.backup import export_format
from memstream_workers.services.admin.backup.export_format import (
    Forgotten,
    Item,
    MemoryLine,
    ScopeEnd,
)

_ATTEMPTS = 10


@dataclass(frozen=True, slots=True)
class _Outline:
    forgotten: list[Forgotten]
    episodes: list[Stored]
    derived: list[Stored]
    switches: dict[str, Any] | None
    read: int
    settled: bool
    format: int


async def export(scopes: ScopeCache, wanted: Sequence[Scope]) -> AsyncIterator[bytes]:
    writer = export_format.Encoder()
    yield writer.lines(
        [export_format.Start(export_format.FORMAT, time.time(), scopes.store.hot.model)]
    )
    try:
        for scope in wanted:
            async for items in _items(scopes, scope):
                yield await asyncio.to_thread(writer.lines, items)
    except Unavailable as error:
        yield writer.lines([export_format.Failure(str(error))])
    else:
        yield writer.end()


async def _items(scopes: ScopeCache, scope: Scope) -> AsyncIterator[Sequence[Item]]:
    outline = await scopes.state(scope, _outline)
    yield outline.forgotten
    dreamt, last = 0, ""
    for run in (*in_segments(outline.episodes), *in_segments(outline.derived)):
        found = await bodies(scopes, scope, run, deep=True)
        for header, _, _ in found:
            if header.layer == "episode" and header.version <= outline.read:
                dreamt, last = dreamt + 1, header.key
        yield [MemoryLine(scope.name, Saved.of(row.header, row.content), row.deep) for row in found]
    dreams = Dreams(last, dreamt, outline.settled, outline.format) if dreamt else None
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
    checkpoint = Checkpoint.of(state)
    return _Outline(
        forgotten=[
            Forgotten(name, some, at)
            for at, keys in by_time.items()
            for some in chunked(keys, export_format.MAX_KEYS)
        ],
        episodes=[stored for stored in live if stored.header.layer == "episode"],
        derived=[stored for stored in live if stored.header.layer != "episode"],
        switches=state.value_of(Switches.name),
        read=checkpoint.read,
        settled=checkpoint.change == Latest.of(state).change
        and checkpoint.removal >= state.last_removal,
        format=checkpoint.format,
    )


async def bodies(
    scopes: ScopeCache, scope: Scope, run: list[Stored], *, deep: bool
) -> list[PackedMemory]:
    """Each memory as it is now, even if it has moved meanwhile. A removed one is left out."""
    keys = [stored.header.key for stored in run]
    found: dict[str, PackedMemory] = {}
    damaged: dict[str, str] = {}

    def still_wanted(state: ScopeState) -> list[Stored]:
        require_whole(state)
        return [state.memories[key] for key in keys if key not in found and key in state.memories]

    for attempt in range(_ATTEMPTS):
        if not (wanted := await scopes.state(scope, still_wanted)):
            return [found[key] for key in keys if key in found]
        if attempt:
            await scopes.changed(0.25)
        read = scopes.store.read
        rows = await asyncio.to_thread(read, scope, wanted, deep=deep, damaged=damaged)
        found |= {row.header.key: row for row in rows}
    why = next(iter(damaged.values()), "some memories are not where the catalogue says")
    raise Unavailable(f"{why}. Run `memstream verify`")

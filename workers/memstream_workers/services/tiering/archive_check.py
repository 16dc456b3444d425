"""The part of `verify` that compares the archive with Milvus, and mends the archive."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence

from memstream.lifecycle import Problem
from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope, slot
from memstream_workers.domain.positions import first_at
from memstream_workers.domain.state import ScopeState
from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.stores.cold.archive import Archive, Overtaken, Unreadable

Held = dict[str, set[str]]
"""The keys of the archive's rows, by their scopes' keys."""

_MOST_LISTINGS = 5


class ArchiveCheck:
    """Call `read`, then `compare` for each scope's state as it is afterwards, and then `mend`."""

    def __init__(self, archiver: Archiver, scopes: Sequence[Scope]) -> None:
        self._archiver = archiver
        self._keys = {scope.key for scope in scopes}
        self._unreadable: list[Unreadable] = []
        self._problems: dict[str, Problem] = {}

    async def read(self) -> None:
        scope_metas = await asyncio.to_thread(self._archiver.store.hot.scope_metas, self._keys)
        self._erased = {key: each.erased_through for key, each in scope_metas.items()}
        self._reached = await self._archiver.reached()
        for _ in range(_MOST_LISTINGS):
            try:
                self._held = await asyncio.to_thread(self._read, self._archiver.archive)
            except Overtaken:
                continue
            return
        raise Overtaken("the archive kept changing while it was read")

    def _read(self, archive: Archive) -> Held:
        held: Held = defaultdict(set)
        self._unreadable = []
        objects = archive.objects()
        prefixes = {key[:n] for n in {len(o.prefix) for o in objects} for key in self._keys}
        for each in (each for each in objects if each.prefix in prefixes):
            try:
                contents = archive.read(each)
            except Unreadable as error:
                self._unreadable.append(error)
                continue
            for table in contents.tables(["key"]):
                for key in table["key"].to_pylist():
                    if key[:32] in self._keys:
                        held[key[:32]].add(key)
        return held

    def compare(self, state: ScopeState) -> None:
        scope, held = state.scope, self._held[state.scope.key]
        reached = self._reached.get(slot(scope.key, self._archiver.log.partitions), 0)
        needed = (key for key in _needed(state) if rows.parse_key(key).position < first_at(reached))
        if not self._unreadable and (lacking := sum(key not in held for key in needed)):
            detail = f"the archive lacked {lacking:,} rows, which were copied from Milvus"
        elif late := sum(self._was_erased(state, rows.parse_key(key)) for key in held):
            detail = f"the archive held {late:,} rows that had been erased, and they are gone now"
        else:
            return
        self._problems[scope.key] = Problem(scope=scope.name, kind="archive", detail=detail)

    def _was_erased(self, state: ScopeState, key: rows.RowKey) -> bool:
        tombstone = state.forgotten.get(key.name) if key.type == rows.MEMORY else None
        erased = self._erased.get(state.scope.key, 0)
        return tombstone is not None and key.position <= tombstone.position <= erased

    async def mend(self) -> list[Problem]:
        problems = list(self._problems.values())
        for error in self._unreadable:
            await self._archiver.replace(error.object)
            detail = f"{error}, so its scopes were copied from Milvus again"
            problems.append(
                Problem(scope="", kind="archive", path=error.object.path, detail=detail)
            )
        if self._problems:
            await self._archiver.copy_whole(self._problems)
            await self._archiver.merge(self._problems)
        return problems


def _needed(state: ScopeState) -> Iterator[str]:
    # An unreadable segment may hold later copies, for which the archive has dropped hot rows.
    if not state.unreadable:
        yield from (stored.row for stored in state.memories.values() if stored.row)
    yield from (entry.row for entry in state.catalogue.values())
    yield from (e.row for name, e in state.documents.items() if not name.startswith(rows.OUTBOX))
    latest = {tombstone.position for tombstone in state.forgotten.values()}
    yield from (row for row, each in state.tombstones.items() if each.position in latest)

"""Turning a piece of an export into log records."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from more_itertools import constrained_batches, map_reduce

from memstream_workers.apply.restore import header_of, to_forget, verdict
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.packing import pack, unpack
from memstream_workers.domain.records import MAX_EVENTS, Record, Restore, Restored, encoded_size
from memstream_workers.domain.state import ScopeState
from memstream_workers.models.embeddings import EndpointModel
from memstream_workers.models.loader import Model
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.backup.export import require_whole
from memstream_workers.services.admin.backup.export_format import (
    Forgotten,
    Item,
    MemoryLine,
    ScopeEnd,
    Start,
)

_TARGET_BYTES = 400_000
_MAX_VECTOR_BYTES = 850_000

Part = tuple[str, Any]
"""A field of `Restore`, and one member for it."""


def _stage(item: Item) -> int:
    """Forgets, episodes, notes, switches: a note is accepted only once its sources are in."""
    if isinstance(item, MemoryLine):
        return 1 if item.memory.layer == "episode" else 2
    return 0 if isinstance(item, Forgotten) else 3


class Restoring:
    def __init__(
        self, scopes: ScopeCache, log: Submitter, model: Model | None, start: Start
    ) -> None:
        self._scopes = scopes
        self._log = log
        # Another model's vectors are left out, and refine makes new ones. So are an endpoint's,
        # since it may have had another model under this name when the export was made.
        is_same = model and model.id == start.model and not isinstance(model, EndpointModel)
        self._model = model if is_same else None
        self._counts: Counter[str] = Counter()

    async def run(self, items: Sequence[Item], scopes: Mapping[str, Scope]) -> Counter[str]:
        """Returns how many memories had each verdict, once all is applied."""
        stages: dict[int, dict[Scope, list[Item]]] = {}
        for item in items:
            stages.setdefault(_stage(item), {}).setdefault(scopes[item.scope], []).append(item)
        for _, stage in sorted(stages.items()):
            records: list[Record] = []
            for scope, some in stage.items():
                # Ingest checks again. Checking here too keeps forgotten text out of the log.
                parts = await self._scopes.state(scope, partial(self._wanted, some))
                records += await asyncio.to_thread(list, self._in_records(scope, parts))
                records += [
                    Restored.of(scope, time.time(), switches=item.switches, dreams=item.dreams)
                    for item in some
                    if isinstance(item, ScopeEnd)
                ]
            await self._log.submit(*records)
        return self._counts

    def _wanted(self, items: Sequence[Item], state: ScopeState) -> list[Part]:
        # An unreadable segment may hold newer versions than the export does.
        require_whole(state)
        parts: list[Part] = []
        now = time.time()
        for item in items:
            if isinstance(item, Forgotten) and (keys := to_forget(state, item.keys, item.at)):
                parts.append(("forgotten", (item.at, keys)))
            elif isinstance(item, MemoryLine):
                header = header_of(item.memory, 0)
                self._counts[outcome := verdict(state, header, item.memory.content, now)] += 1
                if outcome == "restored":
                    parts.append(("memories", item.memory))
                wanted = outcome == "restored" or header.key in state.unrefined
                if wanted and (packed := self._usable(item.deep)):
                    parts.append(("vectors", (header.key, header.digest, packed)))
        return parts

    def _usable(self, packed: bytes | None) -> bytes | None:
        if packed is None or self._model is None or len(packed) > _MAX_VECTOR_BYTES:
            return None
        vectors = unpack(packed)
        # Ingest would refuse a wrong width, with the whole record. Packing takes out any NaN.
        return pack(vectors) if vectors.shape[1] == self._model.dim else None

    def _in_records(self, scope: Scope, parts: Iterable[Part]) -> Iterator[Restore]:
        model = None if self._model is None else self._model.id
        runs = constrained_batches(parts, _TARGET_BYTES, MAX_EVENTS, encoded_size, strict=False)
        for run in runs:
            fields = map_reduce(run, lambda part: part[0], lambda part: part[1])
            yield Restore.of(scope, time.time(), model=model, **fields)

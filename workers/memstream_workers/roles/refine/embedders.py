"""From memories to their packed deep vectors, on spare CPU or at an endpoint."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from cachetools import TTLCache
from more_itertools import chunked, flatten

from memstream_workers.domain.identity import digest
from memstream_workers.domain.memory import Content
from memstream_workers.domain.packing import pack
from memstream_workers.models.deep import DeepModel
from memstream_workers.models.embeddings import EndpointModel
from memstream_workers.models.loader import Model
from memstream_workers.support import faults, metrics
from memstream_workers.support.threads import yield_cpu
from memstream_workers.text.escapes import readable

PART_MEMORIES = 32
_KNOWN_BYTES, _ENTRY_BYTES = 32 << 20, 400
_KNOWN_FOR_S = 600
"""Only so long after its last use does the vector of a forgotten text stay in memory."""

Packed = bytes | None
"""None for a text that the model fails on, so that it holds up no other."""
_Text = tuple[str, str, bool]


class Embedder(Protocol):
    async def embed(self, contents: Sequence[Content]) -> list[Packed]:
        """Raises Unavailable."""

    def close(self) -> None: ...


def embedder_of(model: Model, at_once: int) -> Embedder:
    if isinstance(model, EndpointModel):
        return _AtEndpoint(model, at_once)
    return OnThreads(model, at_once)


class OnThreads:
    def __init__(self, model: DeepModel, threads: int) -> None:
        self._model = model
        self._pool = ThreadPoolExecutor(threads, "refine", initializer=yield_cpu)

    async def embed(self, contents: Sequence[Content]) -> list[Packed]:
        # In parts, so that a scope's last batch does not leave the other threads idle.
        parts = (self._pool.submit(self._embed, part) for part in chunked(contents, PART_MEMORIES))
        return list(flatten(await asyncio.gather(*map(asyncio.wrap_future, parts))))

    def _embed(self, contents: Sequence[Content]) -> list[Packed]:
        try:
            return [pack(vectors) for vectors in self._model.embed_memories(contents)]
        except Exception as error:
            if len(contents) == 1:
                return [_set_aside(error)]
            half = len(contents) // 2
            return self._embed(contents[:half]) + self._embed(contents[half:])

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class _AtEndpoint:
    def __init__(self, model: EndpointModel, requests: int) -> None:
        self._model = model
        self._in_flight = asyncio.Semaphore(requests)

    async def embed(self, contents: Sequence[Content]) -> list[Packed]:
        found = await self._model.embed_memories(contents, self._in_flight)
        return [_set_aside(each) if isinstance(each, Exception) else pack(each) for each in found]

    def close(self) -> None:
        """The loader owns the connections."""


def _set_aside(error: Exception) -> Packed:
    metrics.ERRORS.labels("embedding").inc()
    faults.report("refine", "a text that the model fails on", error)
    return None


class Repeats:
    """Embeds a repeated text once. Tenants share nothing, or one could time another's texts."""

    def __init__(self) -> None:
        self._known: TTLCache[_Text, bytes] = TTLCache(
            _KNOWN_BYTES, _KNOWN_FOR_S, getsizeof=lambda packed: _ENTRY_BYTES + len(packed)
        )
        self._under_way: dict[_Text, asyncio.Task[dict[_Text, Packed]]] = {}

    def expire(self) -> None:
        self._known.expire()

    async def embed(self, embedder: Embedder, texts: Sequence[tuple[str, Content]]) -> list[Packed]:
        """Each is a tenant and one of its memories."""
        keys = [_key_of(tenant, content) for tenant, content in texts]
        found: dict[_Text, Packed] = {key: data for key in keys if (data := self._known.get(key))}
        self._known.update({key: data for key, data in found.items() if data})  # Renews them.
        others = {self._under_way[key] for key in keys if key in self._under_way}
        new = {
            key: content
            for key, (_, content) in zip(keys, texts, strict=True)
            if key not in found and key not in self._under_way
        }
        own = asyncio.create_task(self._embed(embedder, new))
        self._under_way |= dict.fromkeys(new, own)
        for task in (own, *others):
            found |= await task
        metrics.REFINE_REPEATS.inc(len(keys) - len(new))
        return [found[key] for key in keys]

    async def _embed(self, embedder: Embedder, new: dict[_Text, Content]) -> dict[_Text, Packed]:
        try:
            found = dict(zip(new, await embedder.embed(list(new.values())), strict=True))
            self._known.update({key: data for key, data in found.items() if data})
            return found
        finally:
            for key in new:
                del self._under_way[key]


def _key_of(tenant: str, content: Content) -> _Text:
    """The model is shown a tool's JSON with its escapes written out, and nobody else's."""
    return tenant, digest(content.text.encode()), readable(content, content.text) != content.text

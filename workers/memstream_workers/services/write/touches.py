"""Recording that memories were read, without making the reader wait."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping

from cachetools import TTLCache
from more_itertools import chunked

from memstream.errors import Unavailable
from memstream_workers.domain import importance
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.records import Touch
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.stores.log.base import Log

logger = logging.getLogger(__name__)

_COALESCE_S = 0.05
_KEYS_PER_RECORD = 2000
_HURRY_EVERY_S = 60
_MOST_HURRIED = 10_000


class Touches:
    def __init__(
        self, log: Log, every_s: float, is_behind: Callable[[ScopeMetadata, float], bool]
    ) -> None:
        self._log = log
        self._every_s = every_s
        self._is_behind = is_behind
        self._hurried: TTLCache[Scope, None] = TTLCache(_MOST_HURRIED, _HURRY_EVERY_S)
        self._pending: dict[Scope, set[str]] = {}
        self._sender: asyncio.Task[None] | None = None

    def note(self, returned: Iterable[tuple[Scope, Memory]]) -> None:
        before = time.time() - self._every_s
        for scope, memory in returned:
            header = memory.header
            # A topical note sinks unless it is used.
            ages = header.layer == "episode" or header.importance < importance.STANDING
            if ages and (memory.tier == "cold" or header.touched <= before):
                self._pending.setdefault(scope, set()).add(header.key)
        self._send_soon()

    def hurry(self, searched: Mapping[Scope, ScopeMetadata | None]) -> None:
        """Have refine and dreaming put these scopes first, if they are behind with them."""
        for scope, scope_meta in searched.items():
            if (
                scope_meta
                and scope not in self._hurried
                and self._is_behind(scope_meta, time.time())
            ):
                self._hurried[scope] = None
                self._pending.setdefault(scope, set())
        self._send_soon()

    def _send_soon(self) -> None:
        if self._pending and (self._sender is None or self._sender.done()):
            self._sender = asyncio.create_task(self._send())

    async def drain(self) -> None:
        """Returns once every read so far is in the log."""
        if self._sender is not None:
            await asyncio.shield(self._sender)

    async def _send(self) -> None:
        while self._pending:
            await asyncio.sleep(_COALESCE_S)
            pending, self._pending, now = self._pending, {}, time.time()
            records = [
                Touch.of(scope, now, keys=some)
                for scope, keys in pending.items()
                for some in list(chunked(keys, _KEYS_PER_RECORD)) or [[]]
            ]
            try:
                await self._log.append(records)
            except Unavailable as error:
                # At worst they go cold early, where search still finds them.
                logger.warning("reads were not recorded: %s", error)

"""What this process has heard from ingest: how far each partition is applied, and what changed."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from msgspec.structs import replace

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Applied, Change, Held, Offsets

_TRUST_S = 1.0
_SUBSCRIBE_TIMEOUT_S = 10
_MOST_REPEATED = 10_000


class Subscriber(Protocol):
    """Called on the event loop, so it must not block."""

    def on_change(self, change: Change) -> None: ...

    def on_gap(self) -> None:
        """Some changes were missed."""


Whose = Callable[[Held], bool]
"""Ingest may hold one scope's records back. This says whether a wait must include that scope."""


def anyones(held: Held) -> bool:
    return True


def of_scopes(*scopes: Scope) -> Whose:
    keys = {scope.key for scope in scopes}
    return lambda held: held.scope in keys


def of_tenant(tenant: str) -> Whose:
    return lambda held: held.tenant == tenant


@dataclass(frozen=True, slots=True)
class _Reach:
    """How far a partition is applied: up to `offset`, but for the scopes that are held."""

    offset: int = 0
    held: dict[str, Held] = field(default_factory=dict)

    def of(self, scope_key: str) -> int:
        return self.held[scope_key].offset if scope_key in self.held else self.offset

    def of_all(self, whose: Whose) -> int:
        return min((each.offset for each in self.held.values() if whose(each)), default=self.offset)

    def joined(self, other: "_Reach") -> "_Reach":
        """The furthest that either has reached. Announcements may arrive in any order."""
        offset = max(self.offset, other.offset)
        held = {
            key: replace(each, offset=own)
            for key, each in (self.held | other.held).items()
            if (own := max(self.of(key), other.of(key))) < offset
        }
        return _Reach(offset, held)


class Announcements:
    def __init__(self) -> None:
        self._applied = defaultdict[int, _Reach](_Reach)
        self._confirmed_at: float | None = None
        self._of_repeats: list[Subscriber] = []
        self._subscribers: list[Subscriber] = []
        self._heard = asyncio.Event()
        self.advances = 0
        """Rises whenever more is known to be applied."""
        self.repeated: deque[str] = deque(maxlen=_MOST_REPEATED)
        """The keys of the latest scopes that were written again, perhaps by a late writer."""

    def subscribe(self, subscriber: Subscriber, *, repeats: bool = True) -> None:
        """A replay announces records again. Without `repeats`, the subscriber hears each once."""
        self._subscribers.append(subscriber)
        if repeats:
            self._of_repeats.append(subscriber)

    @property
    def confirmed(self) -> bool:
        """Whether every change older than a second is known to have arrived."""
        return self._confirmed_at is not None and time.monotonic() - self._confirmed_at < _TRUST_S

    def on_applied(self, applied: Applied) -> None:
        known = self._applied[applied.partition]
        said = _Reach(applied.ahead or applied.offset, {each.scope: each for each in applied.held})
        for change in applied.changes:
            if is_repeat := 0 < said.of(change.scope) <= known.of(change.scope):
                self.repeated.append(change.scope)
            for subscriber in self._of_repeats if is_repeat else self._subscribers:
                subscriber.on_change(change)
        self._advance({applied.partition: said})

    def on_confirmed(self, as_of: float, applied: Offsets) -> None:
        first, self._confirmed_at = self._confirmed_at is None, as_of
        if not first and not self.covers(applied):
            for subscriber in self._subscribers:
                subscriber.on_gap()
        if first or not self.covers(applied):
            self._advance({partition: _Reach(offset) for partition, offset in applied.items()})

    def _advance(self, said: dict[int, _Reach]) -> None:
        for partition, reach in said.items():
            self._applied[partition] = self._applied[partition].joined(reach)
        self.advances += 1
        self._heard.set()
        self._heard = asyncio.Event()

    def behind(self, offsets: Offsets, whose: Whose = anyones) -> int:
        """How many records below these offsets are not known to be applied."""
        reaches = ((end, self._applied.get(part) or _Reach()) for part, end in offsets.items())
        return sum(max(0, end - reach.of_all(whose)) for end, reach in reaches)

    def covers(self, offsets: Offsets, whose: Whose = anyones) -> bool:
        return not self.behind(offsets, whose)

    async def next(self, timeout_s: float) -> None:
        """Return at the next announcement, or after the time-out."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._heard.wait()

    async def wait(self, offsets: Offsets, timeout_s: float, whose: Whose = anyones) -> bool:
        """Whether everything below these offsets was applied in time."""
        deadline = time.monotonic() + timeout_s
        while not self.covers(offsets, whose) and (left := deadline - time.monotonic()) > 0:
            await self.next(left)
        return self.covers(offsets, whose)

    async def subscribed(self) -> None:
        deadline = time.monotonic() + _SUBSCRIBE_TIMEOUT_S
        while self._confirmed_at is None:
            if time.monotonic() > deadline:
                raise Unavailable("this process has not reached the log yet")
            await self.next(1)

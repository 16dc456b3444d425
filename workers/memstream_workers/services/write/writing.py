"""Accepting events and other changes, and waiting for them to take effect."""

import asyncio
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from memstream import wire
from memstream.errors import Denied, InvalidInput
from memstream.events import Event, parse_event
from memstream_workers.domain import identity
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Content
from memstream_workers.domain.records import Accepted, Addressed, Record
from memstream_workers.domain.redacting import redacted
from memstream_workers.domain.state import ScopeState
from memstream_workers.models.loader import ModelLoader
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.feed import of_scopes, of_tenant
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.activity import Activity
from memstream_workers.services.caller import Caller
from memstream_workers.services.cursors import from_cursor, later_of, to_cursor
from memstream_workers.services.write.pacing import Pacing
from memstream_workers.support import metrics

# Up to this many are checked on the event loop, which is quicker than a hop to a thread.
_INLINE_EVENTS = 8
_NOT_EXACT = "it cannot be stored unchanged: it holds a secret, or text that is never recorded"


@dataclass
class _Checked:
    events: list[Addressed] = field(default_factory=list)
    rejected: list[wire.Rejection] = field(default_factory=list)
    denied: Denied | None = None


@dataclass(frozen=True)
class Writing:
    submitter: Submitter
    scopes: ScopeCache
    model: ModelLoader
    pacing: Pacing
    activity: Activity
    redact: bool

    async def send(
        self,
        caller: Caller,
        values: Sequence[object],
        *,
        wait: wire.Wait | None = None,
        revive: bool = True,
        exact: bool = False,
        after: str | None = None,
    ) -> wire.SendResult:
        """Each value is an Event, its decoded JSON, or the InvalidInput that decoding it gave."""
        earlier, started, now = from_cursor(after), time.perf_counter(), time.time()
        with self.activity.writing(caller.tenant, now) as write:
            caller.require("write")
            async with self.pacing.admitting(caller.tenant, len(values)) as thread:
                if len(values) <= _INLINE_EVENTS:
                    checked = self._check(caller, values, now, exact)
                else:
                    async with thread:
                        checked = await asyncio.to_thread(self._check, caller, values, now, exact)
                metrics.EVENTS.labels("rejected").inc(len(checked.rejected))
                if checked.denied is not None and not checked.events:
                    raise checked.denied
                offsets = await self.pacing.append(caller.tenant, checked.events, now, live=revive)
            if checked.events:
                write.took_s = time.perf_counter() - started
                metrics.WRITE_LATENCY.labels("ack").observe(write.took_s)
                metrics.EVENTS.labels("accepted").inc(len(checked.events))

        offsets = later_of(offsets, earlier)
        deadline = time.monotonic() + self.submitter.timeout_s
        # A cursor does not say which scopes it was for.
        written = {scope for scope, _ in checked.events}
        whose = of_tenant(caller.tenant) if earlier else of_scopes(*written)
        done = wait is None or await self.submitter.in_time(offsets, whose)
        if done and wait == "refined":
            done = await self._refined(checked.events, deadline)
        return wire.SendResult(
            accepted=len(checked.events),
            ids=[event.content.id for _, event in checked.events],
            rejected=checked.rejected,
            cursor=to_cursor(offsets),
            pending=not done,
        )

    def _check(self, caller: Caller, values: Sequence[object], now: float, exact: bool) -> _Checked:
        checked = _Checked()
        scopes: dict[str, Scope] = {}
        for index, value in enumerate(values):
            try:
                if isinstance(value, InvalidInput):
                    raise value
                event = parse_event(value)
                if event.scope not in scopes:
                    scopes[event.scope] = caller.scope(event.scope, "write")
            except (InvalidInput, Denied) as error:
                checked.rejected.append(wire.Rejection(index=index, error=str(error)))
                checked.denied = error if isinstance(error, Denied) else checked.denied
                continue
            content = Content.of(self.masked(event), event.id or uuid.uuid4().hex)
            if exact and (content.text, content.metadata) != (event.text, event.metadata):
                checked.rejected.append(wire.Rejection(index=index, error=_NOT_EXACT))
                continue
            checked.events.append((scopes[event.scope], Accepted(content, now)))
        return checked

    def masked(self, event: Event) -> Event:
        return redacted(event, secrets=self.redact)

    async def _refined(self, events: Sequence[Addressed], deadline: float) -> bool:
        waiting: dict[Scope, set[str]] = {}
        for scope, event in events:
            waiting.setdefault(scope, set()).add(identity.memory_key(event.content.id))

        def done(state: ScopeState) -> bool:
            return state.unrefined.keys().isdisjoint(waiting[state.scope])

        for scope in waiting if self.model.enabled else ():
            while not await self.scopes.state(scope, done):
                if time.monotonic() >= deadline or self.model.problem is not None:
                    return False
                await self.scopes.changed(0.1)
        return True

    async def apply(self, *records: Record) -> wire.Receipt:
        """Append, and wait for as long as a request may."""
        offsets = await self.submitter.log.append(records)
        done = await self.submitter.in_time(offsets, of_scopes(*(each.owner for each in records)))
        return wire.Receipt(cursor=to_cursor(offsets), pending=not done)

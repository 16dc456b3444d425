"""Splitting a send into requests, and joining their replies."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from memstream._transport import Call, SyncTransport, encode
from memstream.errors import InvalidInput
from memstream.events import Event, parse_event
from memstream.wire import Rejection, SendResult, Wait

EventLike = Event | Mapping[str, Any]

_BATCH_EVENTS = 1000
_BATCH_BYTES = 4 << 20


class Sending:
    """Run each of `calls`, pass its reply to `record`, then take `result`."""

    def __init__(
        self, events: EventLike | Iterable[EventLike], wait: Wait | None, revive: bool, exact: bool
    ):
        self._single = isinstance(events, Event | Mapping | str)
        self._events: Iterable[Any] = [events] if self._single else events
        self._params = {
            "wait": wait,
            "revive": None if revive else "false",
            "exact": "true" if exact else None,
        }
        self._indices: list[int] = []
        self._total = SendResult(accepted=0, ids=[], rejected=[], cursor="")

    def calls(self) -> Iterator[Call[SendResult]]:
        batch: list[bytes] = []
        size = 0
        for index, event in enumerate(self._events):
            try:
                data = _encode(event)
            except InvalidInput as error:
                self._total.rejected.append(Rejection(index=index, error=str(error)))
                continue
            if batch and (len(batch) == _BATCH_EVENTS or size + len(data) > _BATCH_BYTES):
                yield self._call(batch, last=False)
                batch, size, self._indices = [], 0, []
            batch.append(data)
            size += len(data)
            self._indices.append(index)
        if batch:
            yield self._call(batch, last=True)

    def run(self, transport: SyncTransport) -> SendResult:
        """Take all those steps, blocking."""
        for call in self.calls():
            self.record(transport._run(call))
        return self.result()

    def _call(self, batch: list[bytes], *, last: bool) -> Call[SendResult]:
        # Each cursor takes in the one before, so the last request's wait covers them all.
        params = self._params | {"after": self._total.cursor or None}
        if not last and params["wait"] == "searchable":
            params["wait"] = None
        return Call("/v1/events", SendResult, b"[" + b",".join(batch) + b"]", params)

    def record(self, reply: SendResult) -> None:
        total = self._total
        total.accepted += reply.accepted
        total.ids += reply.ids
        total.rejected += [
            Rejection(index=self._indices[each.index], error=each.error) for each in reply.rejected
        ]
        total.cursor, total.pending = reply.cursor, total.pending or reply.pending

    def result(self) -> SendResult:
        if self._single and self._total.rejected:
            raise InvalidInput(self._total.rejected[0].error)
        self._total.rejected.sort(key=lambda each: each.index)
        return self._total


def _encode(event: object) -> bytes:
    """An id is assigned here, so that a retried request cannot store the event twice."""
    fields = event.to_json() if isinstance(event, Event) else event
    if isinstance(fields, Mapping):
        has_id = fields.get("id") not in (None, "")
        fields = dict(fields) if has_id else {**fields, "id": uuid.uuid4().hex}
    try:
        data = encode(fields)
    except InvalidInput:
        parse_event(fields)  # It names the field.
        raise
    if len(data) > _BATCH_BYTES:
        parse_event(fields)
    return data

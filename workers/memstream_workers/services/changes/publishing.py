"""Making the change feed's events."""

import time
import uuid
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from more_itertools import chunked, constrained_batches

from memstream.changes import MAX_CHANGES, TYPE_PREFIX, ChangeData, ChangeEvent, ChangeType
from memstream.times import from_epoch
from memstream_workers.domain.categories import WHOLE_TENANT
from memstream_workers.domain.identity import Scope, digest
from memstream_workers.domain.positions import offset_of
from memstream_workers.domain.records import MAX_EVENTS, Record
from memstream_workers.services.cursors import to_cursor
from memstream_workers.stores.log.base import Log

_ID_CHARS = 100_000
"""For each event. Even if JSON escapes every one, it fits Kafka's default limit of 1 MiB."""


def source_of(tenant: str) -> str:
    return f"/memstream/{quote(tenant, safe='')}"


def events_of(
    scope: Scope,
    record: Record,
    where: tuple[int, int],
    kind: ChangeType,
    ids: list[str],
    **flags: bool,
) -> Iterator[ChangeEvent]:
    """`where` is the record's partition and position. Each id follows from the record alone."""
    partition, position = where
    cursor = to_cursor({partition: offset_of(position) + 1})
    fits = len(ids) <= MAX_EVENTS and sum(map(len, ids)) <= _ID_CHARS
    for part, run in enumerate([ids] if fits else constrained_batches(ids, _ID_CHARS, MAX_EVENTS)):
        rest = digest(f"{scope.key} {record.at} {kind} {part}".encode(), 10)
        data = ChangeData(tenant=scope.tenant, ids=[*run], key_id=record.by, cursor=cursor, **flags)
        yield _event(f"{position:x}-{rest}", scope, kind, record.at, data)


async def publish_reading(log: Log, kind: ChangeType, scopes: Iterable[Scope]) -> None:
    """Call it before the scopes are handed out, so that nothing leaves unrecorded."""
    if log.changes is None:
        return
    now = time.time()
    events = (
        _event(uuid.uuid4().hex, s, kind, now, ChangeData(tenant=s.tenant, key_id=s.by))
        for s in scopes
        if s.name != WHOLE_TENANT
    )
    for some in chunked(events, MAX_CHANGES):
        await log.changes.publish(some)


def _event(id_: str, scope: Scope, kind: ChangeType, at: float, data: ChangeData) -> ChangeEvent:
    return ChangeEvent(
        id=id_,
        source=source_of(scope.tenant),
        type=TYPE_PREFIX + kind,
        subject=scope.name,
        partitionkey=scope.key,
        time=from_epoch(at),
        data=data,
    )

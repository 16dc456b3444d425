"""What each type of record does to its scope."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memstream.errors import Unavailable
from memstream_workers.ingest.edit import Edit
from memstream_workers.ingest.events import apply_events
from memstream_workers.records import (
    AddSegment,
    Events,
    Forget,
    Pin,
    Record,
    Refined,
    Swept,
    Tidy,
    Touch,
)
from memstream_workers.scopes.store import offer_segment
from memstream_workers.storage import rows
from memstream_workers.storage.cold import Damaged
from memstream_workers.storage.rows import Listing
from memstream_workers.tiering.policy import Policy


def _forget(edit: Edit, record: Forget) -> None:
    if record.keys is not None:
        edit.remove(record.keys, source_ends=record.source_ends, at=record.at)
        return
    tags = set(record.tags)
    matching = [
        key
        for key, stored in edit.state.memories.items()
        if stored.header.version <= edit.position and tags.issubset(stored.header.tags)
    ]
    edit.remove(matching, tags=record.tags, source_ends=record.source_ends, at=record.at)


def _touch(edit: Edit, record: Touch) -> None:
    before = record.at - Policy.of(edit.settings).touch_every_s
    found = (edit.state.live(key, record.at) for key in record.keys)
    due = [s for s in found if s and (s.segment is not None or s.header.touched <= before)]
    changes = [
        (s, {"touched": max(record.at, s.header.touched), "uses": s.header.uses + 1}) for s in due
    ]
    edit.restamp(change for change in changes if change[0].segment is None)
    # Waiting for the bucket would hold up the whole partition, and the next read promotes them.
    with suppress(Unavailable):
        edit.restamp(change for change in changes if change[0].segment is not None)


def _pin(edit: Edit, record: Pin) -> None:
    found = (edit.state.live(key, record.at) for key in record.keys)
    fields = {"pinned": record.pinned, "touched": record.at}
    edit.restamp((s, fields) for s in found if s and s.header.pinned != record.pinned)


def _refined(edit: Edit, record: Refined) -> None:
    if record.model != edit.store.hot.model:
        edit.outcomes["other_model"] += 1
        return
    for vectors in record.vectors:
        stored = edit.state.memories.get(vectors.key)
        if stored and stored.header.version == vectors.version and not stored.refined:
            edit.put_deep(vectors.key, vectors.version, vectors.packed)
            edit.refined.append(stored.header.accepted)


def _add_segment(edit: Edit, record: AddSegment) -> None:
    """Each row keeps the position of the row it copies, so whatever changed since then wins."""
    state = edit.state
    if record.name in state.catalogue:
        return
    try:
        segment = edit.store.cold.read(state.scope.key, record.name)
    except Damaged:
        return  # Its rows stay where they are, and the next pass retires it as an orphan.
    headers = segment.headers()
    current = [
        stored
        for header in headers
        if (stored := state.memories.get(header.key)) and stored.header.position == header.position
    ]
    edit.outcomes["demoted"] += sum(stored.segment is None for stored in current)
    chars, stale = sum(header.size for header in headers), len(current) < len(headers)
    edit.list_segment(
        Listing(record.name, edit.position, len(headers), chars, segment.size, stale=stale)
    )
    offer_segment(state, segment, bodies=False)


def _tidy(edit: Edit, record: Tidy) -> None:
    """The batch has loaded the scope afresh, so its garbage includes any late write."""
    state = edit.state
    edit.remove(
        key
        for key, stored in state.memories.items()
        if stored.header.expired(record.at) and stored.header.version <= edit.position
    )
    for name in record.orphans:
        if name not in state.catalogue:
            edit.retire(name)
    for name in record.abandon:
        if name in state.unreadable:
            edit.retire(name)
    if not state.unreadable:
        _drop_other_models_vectors(edit)


def _drop_other_models_vectors(edit: Edit) -> None:
    """They are kept until replaced, so that a mistyped model name destroys nothing."""
    for table in edit.store.hot.other_deep_tables():
        found, unwanted = table.scan(edit.state.scope.key, bodies=False)
        for row in found:
            _, key, version = rows.parse_key(row.key)
            stored = edit.state.memories.get(key)
            if stored is None or stored.header.version != version or stored.refined:
                unwanted.append(row.key)
        table.delete(unwanted)


def _swept(edit: Edit, record: Swept) -> None:
    edit.erased_through = max(edit.erased_through, record.erased_through)
    edit.collected_through = max(edit.collected_through, record.collected_through)


HANDLERS: dict[type[Record], Callable[[Edit, Any], None]] = {
    Events: apply_events,
    Forget: _forget,
    Touch: _touch,
    Pin: _pin,
    Refined: _refined,
    AddSegment: _add_segment,
    Tidy: _tidy,
    Swept: _swept,
}

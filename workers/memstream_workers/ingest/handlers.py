"""What each type of record does to its scope."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memstream.errors import Unavailable
from memstream_workers import importance
from memstream_workers.backup import handlers as backup
from memstream_workers.ingest.edit import Edit
from memstream_workers.ingest.events import apply_events
from memstream_workers.records import (
    AddSegment,
    Events,
    Forget,
    Pin,
    Record,
    Refined,
    Reviewed,
    Swept,
    Tidy,
    Touch,
)
from memstream_workers.scopes.state import Stored
from memstream_workers.scopes.store import offer_segment
from memstream_workers.storage import rows
from memstream_workers.storage.cold import Damaged, TooNew
from memstream_workers.storage.rows import Listing
from memstream_workers.tiering.policy import DEFERRED_PINS, REVIEWED, Policy, unnamed

Pins = dict[str, tuple[bool, int]]
"""By key: whether to pin it, and the position of the record that asked."""


def _forget(edit: Edit, record: Forget) -> None:
    if record.keys is not None:
        edit.remove(record.keys, source_ends=record.source_ends, at=record.at)
        return
    tags = set(record.tags)
    matching = [
        key
        for key, stored in edit.state.memories.items()
        if stored.header.version <= edit.position
        and tags.issubset(stored.header.tags)
        # The rule hides the others, and a pass names them once their segments can be read.
        and (not tags or edit.state.certain(stored))
    ]
    edit.remove(matching, tags=record.tags, source_ends=record.source_ends, at=record.at)


def _touch(edit: Edit, record: Touch) -> None:
    before = record.at - Policy.of(edit.settings).touch_every_s
    found = (edit.state.live(key, record.at) for key in record.keys)
    due = [s for s in found if s and (s.header.touched <= before or _was_cold(edit, s))]
    changes = [
        (s, {"touched": max(record.at, s.header.touched), "uses": s.header.uses + 1}) for s in due
    ]
    _restamp(edit, changes)


def _restamp(edit: Edit, changes: list[tuple[Stored, dict[str, Any]]]) -> None:
    edit.restamp(change for change in changes if change[0].segment is None)
    # Waiting for the bucket would hold up the whole partition.
    with suppress(Unavailable):
        edit.restamp(change for change in changes if change[0].segment is not None)


def _was_cold(edit: Edit, stored: Stored) -> bool:
    """A replay must not promote what went cold only after the record."""
    name = stored.segment
    return name is not None and edit.state.catalogue[name].value.position < edit.position


def _pin(edit: Edit, record: Pin) -> None:
    _apply_pins(edit, dict.fromkeys(record.keys, (record.pinned, edit.position)), record.at)


def _apply_pins(edit: Edit, pins: Pins, at: float) -> None:
    """Those that need a segment which cannot be read now are kept for a later pass."""
    state = edit.state

    def unmet(key: str) -> Stored | None:
        stored, (pinned, position) = state.live(key, at), pins[key]
        if stored and stored.header.version <= position and stored.header.pinned != pinned:
            return stored if stored.header.position < edit.position else None
        return None

    def in_doubt(key: str) -> bool:
        stored = state.memories.get(key)
        return bool(state.unreadable) if stored is None else not state.certain(stored)

    changes = [
        (stored, {"pinned": pinned, "touched": max(at, stored.header.touched)})
        for key, (pinned, _) in pins.items()
        if (stored := unmet(key))
    ]
    _restamp(edit, changes)
    waiting = _deferred_pins(edit)
    left = {key: pin for key, pin in waiting.items() if key not in pins}
    left |= {key: pin for key, pin in pins.items() if unmet(key) or in_doubt(key)}
    if left != waiting:
        edit.put_document(DEFERRED_PINS, left)


def _deferred_pins(edit: Edit) -> Pins:
    document = edit.state.document(DEFERRED_PINS)
    stored = {} if document is None else document.value
    return {key: (pinned, position) for key, (pinned, position) in stored.items()}


def _reviewed(edit: Edit, record: Reviewed) -> None:
    found = ((edit.state.live(key, record.at), version) for key, version in record.noise)
    edit.restamp(
        (stored, {"importance": importance.NOISE})
        for stored, version in found
        if stored and stored.segment is None and stored.header.version == version
        if stored.header.importance > importance.NOISE
    )
    known = edit.state.document(REVIEWED)
    if known is None or known.value < record.through:
        edit.put_document(REVIEWED, record.through)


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
    except (Damaged, Unavailable):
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
        if stored.header.expired(record.at)
        and stored.header.version <= edit.position
        and state.certain(stored)
    )
    for name in record.orphans:
        if name not in state.catalogue:
            edit.retire(name)
    for name in record.abandon:
        if name in state.unreadable and _is_lost(edit, name):
            edit.retire(name)
            # One that never read the segment does not know which hot rows went into it.
            edit.reload = True
    if not state.unreadable:
        edit.remove(key for key, position in unnamed(state) if position <= edit.position)
        pins = _deferred_pins(edit).items()
        _apply_pins(edit, {key: pin for key, pin in pins if pin[1] < edit.position}, record.at)
        _drop_other_models_vectors(edit)


def _is_lost(edit: Edit, name: str) -> bool:
    """Unreadable is not enough: the bucket may be away, or this worker too old."""
    try:
        edit.store.cold.read(edit.state.scope.key, name)
    except (TooNew, Unavailable):
        return False
    except Damaged:
        return True
    return False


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
    Reviewed: _reviewed,
    **backup.HANDLERS,
}

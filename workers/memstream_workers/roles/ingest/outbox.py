"""The outbox: each record's changes, from when it is applied until they are published.

After a crash the record is replayed, but by then it changes nothing, and the rows that held the
ids of what it removed are gone. So its changes are written to Milvus ahead of its rows, and deleted
once they are published. New episodes need no such row: a replay finds them at their positions.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

import msgspec
from msgspec import Struct

from memstream.changes import ChangeEvent, ChangeType
from memstream.errors import Unavailable
from memstream_workers.apply import changes
from memstream_workers.apply.edit import Edit
from memstream_workers.domain import rows
from memstream_workers.domain.categories import WHOLE_TENANT
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Content, Header
from memstream_workers.domain.policy import in_segments
from memstream_workers.domain.positions import first_of
from memstream_workers.domain.records import Events, Forget, Record
from memstream_workers.domain.rows import Document, ScopeMetadata
from memstream_workers.domain.state import Stored
from memstream_workers.scopes.store import Store
from memstream_workers.services.changes.publishing import events_of

_ORDER = get_args(ChangeType)


class _Changes(Struct):
    """One record's. This is a stored format."""

    ids: dict[ChangeType, list[str]] = {}
    all: bool = False
    partial: bool = False

    def add(self, other: "_Changes") -> None:
        for kind, ids in other.ids.items():
            self.ids.setdefault(kind, []).extend(ids)
        self.all |= other.all
        self.partial |= other.partial


@dataclass(slots=True)
class _Applied:
    record: Record
    partition: int
    changes: _Changes = field(default_factory=_Changes)
    written: list[Stored] = field(default_factory=list)
    removed: list[tuple[ChangeType, Stored]] = field(default_factory=list)


@dataclass(slots=True)
class Due:
    events: dict[str, ChangeEvent] = field(default_factory=dict)
    """By id, in order."""
    rows: set[str] = field(default_factory=set)
    """The keys of the rows to delete once the events are published."""

    def add(self, later: "Due") -> None:
        self.events |= later.events
        self.rows |= later.rows


class Draft:
    """The changes of one batch to one scope."""

    def __init__(self, edit: Edit, before: ScopeMetadata, store: Store) -> None:
        self._edit = edit
        self._store = store
        self._erased = before.erased_through
        self._last_removal = edit.state.last_removal
        self._replays_through = edit.state.highest
        self._applied: dict[int, _Applied] = {}
        self._is_on = edit.rules.publishes and edit.state.scope.name != WHOLE_TENANT
        self.due = Due()
        self.rows: list[rows.Row] = []

    def note(self, record: Record, partition: int) -> None:
        """Call it after each record is applied."""
        edit, applied = self._edit, _Applied(record, partition)
        effects, edit.effects = edit.effects, []
        if not self._is_on:
            return
        self._applied[edit.position] = applied
        ids = applied.changes.ids
        if isinstance(record, Events) and first_of(edit.position) <= self._replays_through:
            for memory_id, stored in changes.stored_before(edit, record):
                ids.setdefault("memory.stored", []).append(memory_id)
                applied.written.append(stored)
        has_removed = edit.state.last_removal > self._last_removal
        if has_removed and changes.forgets_all(record):
            # Listing the ids would mean reading every episode that the scope had.
            ids["memory.forgotten"], applied.changes.all = [], True
        for old, new in effects:
            for kind in changes.types_of(record, old, new):
                if new and new.content:
                    ids.setdefault(kind, []).append(new.content.id)
                    applied.written.append(new)
                elif old and not (applied.changes.all and old.header.layer == "episode"):
                    applied.removed.append((kind, old))
        if has_removed and isinstance(record, Forget) and edit.state.unreadable:
            ids.setdefault("memory.forgotten", [])
            applied.changes.partial = not applied.changes.all
        if changes.completes_erasure(edit, self._erased):
            ids["erasure.completed"] = []
        self._erased = max(self._erased, edit.erased_through)
        self._last_removal = edit.state.last_removal

    def close(self) -> None:
        """Blocks. Call it while the batch still has its texts, and Milvus the removed rows."""
        state, saved = self._edit.state, self._take_saved()
        self._name_removed()
        for position, applied in self._applied.items():
            if own := saved.get(position):
                own.add(applied.changes)
            own = own or applied.changes
            if own.ids and not self._can_be_found_again(applied, own):
                document = Document(f"{rows.OUTBOX}{position:x}", position, own)
                row = rows.document_row(state.scope.key, document)
                state.garbage.discard(row.key)
                self.rows.append(row)
            where = applied.partition, position
            for kind in sorted(own.ids, key=_ORDER.index):
                ids = list(dict.fromkeys(own.ids[kind]))
                flags = {"all": own.all and kind == "memory.forgotten", "partial": own.partial}
                for event in events_of(state.scope, applied.record, where, kind, ids, **flags):
                    self.due.events[event.id] = event
        self.due.rows.update(row.key for row in self.rows)

    def _take_saved(self) -> dict[int, _Changes]:
        """What a crash left. That of a record before this batch was published long ago."""
        documents, saved = self._edit.state.documents, {}
        for name in [name for name in documents if name.startswith(rows.OUTBOX)]:
            if (document := documents[name].value).position <= self._edit.position:
                saved[document.position] = msgspec.convert(document.value, _Changes)
                self.due.rows.add(documents.pop(name).row)
        return saved

    def _can_be_found_again(self, applied: _Applied, own: _Changes) -> bool:
        memories = self._edit.state.memories
        return (
            isinstance(applied.record, Events)
            and list(own.ids) == ["memory.stored"]
            and all(memories.get(stored.header.key) is stored for stored in applied.written)
        )

    def _name_removed(self) -> None:
        """A header holds only a hash of its memory's id, so the bodies are read."""
        for applied in self._applied.values():
            if not applied.removed:
                continue
            found = dict(self._ids_of({s.header.key: s for _, s in applied.removed}.values()))
            for kind, stored in applied.removed:
                if stored.header.key not in found:
                    applied.changes.ids.setdefault(kind, [])
                    applied.changes.partial = True
                elif memory_id := found[stored.header.key]:
                    applied.changes.ids.setdefault(kind, []).append(memory_id)

    def _ids_of(self, removed: Iterable[Stored]) -> Iterable[tuple[str, str | None]]:
        """By key. None for what the feed does not cover, such as a summary."""

        def id_of(header: Header, content: Content) -> tuple[str, str | None]:
            is_covered = header.layer == "episode" or changes.is_of_a_note(content)
            return header.key, content.id if is_covered else None

        scope, read = self._edit.state.scope, self._store.read
        for run in in_segments(removed):
            yield from (id_of(s.header, s.content) for s in run if s.content)
            bodies = read(scope, [s for s in run if not s.content and not s.segment])
            # A forget must not wait for the bucket.
            with suppress(Unavailable):
                bodies += read(scope, [s for s in run if not s.content and s.segment])
            yield from (id_of(header, content) for header, content, _ in bodies)


class Outbox:
    """What a writer has written and nobody has published. Threads share it, but no scope."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._proposed: dict[Scope, Draft] = {}
        self._due: dict[Scope, Due] = {}

    def propose(self, scope: Scope, draft: Draft) -> None:
        """The changes of a write that may yet fail."""
        self._proposed[scope] = draft

    def rows_of(self, proposed: Iterable[Scope]) -> list[rows.Row]:
        """They must be written before the batch's own."""
        return [row for scope in proposed for row in self._proposed[scope].rows]

    def confirm(self, written: Iterable[Scope]) -> None:
        """A search for a fault writes a record again with more of its events, which then count."""
        for scope in written:
            self._due.setdefault(scope, Due()).add(self._proposed.pop(scope).due)

    def take(self, scopes: Iterable[Scope]) -> Due:
        taken = Due()
        for due in filter(None, (self._due.pop(scope, None) for scope in scopes)):
            taken.add(due)
        return taken

    def clear(self, published: Due) -> None:
        """Blocks."""
        self._store.hot.rows.delete(published.rows)

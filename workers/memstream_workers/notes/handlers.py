"""What the records of notes and dreaming do to their scope."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from memstream_workers.dreaming.backend import DECLARED_KINDS, is_users
from memstream_workers.dreaming.wishes import has_wish
from memstream_workers.ingest.edit import Edit
from memstream_workers.ingest.events import apply_events
from memstream_workers.memory import Content
from memstream_workers.notes.records import (
    Backlog,
    Changes,
    Checkpoint,
    Document,
    Dreamt,
    Latest,
    NoteEdit,
    SetSwitches,
    Switches,
)
from memstream_workers.records import Events, Record


def _put(edit: Edit, document: Document) -> None:
    edit.put_document(document.name, msgspec.to_builtins(document))


def _change(edit: Edit, record: Changes) -> None:
    for write in record.writes:
        edit.put_derived(write.content, write.layer, record.at, write.sources)
    if record.removals:
        edit.remove(record.removals)


def _note_edit(edit: Edit, record: NoteEdit) -> None:
    stored = record.expects and edit.state.live(record.expects[0], record.at)
    # The record's own position means that a crash cut it short, and this is the replay.
    if record.expects is None or (
        stored and stored.header.version in (record.expects[1], edit.position)
    ):
        _change(edit, record)
    _put(edit, Latest(change=record.change))


def _dreamt(edit: Edit, record: Dreamt) -> None:
    state = edit.state
    if Latest.of(state).change != record.follows or not Switches.of(state).dreaming:
        return
    _change(edit, record)
    if record.read is not None:
        _put(edit, Checkpoint(read=record.read, removal=record.removal, change=record.change))
        headers = (stored.header for stored in state.memories.values())
        unread = (h.accepted for h in headers if h.version > record.read and h.layer == "episode")
        _put(edit, replace(Backlog.of(state), since=min(unread, default=None)))
    # Last, because it is what tells a replay that the rest was written.
    _put(edit, Latest(change=record.change))


def _set_switches(edit: Edit, record: SetSwitches) -> None:
    given = {"recording": record.recording, "dreaming": record.dreaming}
    changes = {name: value for name, value in given.items() if value is not None}
    _put(edit, replace(Switches.of(edit.state), **changes))


def _events(edit: Edit, record: Events) -> None:
    """Store the events as ingest would, and note that they await dreaming."""
    stored_before = len(edit.accepted)
    apply_events(edit, record)
    if len(edit.accepted) == stored_before:
        return
    backlog = due = Backlog.of(edit.state)
    if backlog.since is None:
        due = replace(due, since=min(edit.accepted[stored_before:]))
    # An import holds the ends of many sessions, and is better dreamt once it is over.
    if record.live and any(_is_urgent(event.content) for event in record.events):
        due = replace(due, urgent=edit.state.last_episode)
    if due != backlog:
        _put(edit, due)


def _is_urgent(content: Content) -> bool:
    if content.kind == "session_end" or content.kind in DECLARED_KINDS:
        return True
    return is_users(content) and has_wish(content.text)


HANDLERS: dict[type[Record], Callable[[Edit, Any], None]] = {
    Events: _events,
    NoteEdit: _note_edit,
    Dreamt: _dreamt,
    SetSwitches: _set_switches,
}

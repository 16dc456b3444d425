"""Naming what a record did to its scope, in the words of the change feed."""

from collections.abc import Iterable, Iterator

from memstream.changes import ChangeType
from memstream_workers.apply.edit import Edit
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header
from memstream_workers.domain.policy import UNCHECKED, last_to_erase
from memstream_workers.domain.positions import first_of
from memstream_workers.domain.records import (
    BringBack,
    Events,
    Forget,
    NoteEdit,
    Record,
    Restore,
    Tidy,
)
from memstream_workers.domain.state import Stored


def types_of(record: Record, before: Stored | None, after: Stored | None) -> Iterable[ChangeType]:
    """What it means that the record replaced one version of a memory with another, or none."""
    old, new = before.header if before else None, after.header if after else None
    if new and new.hiding is None and type(record) is Events:  # Nearly every call.
        return ("memory.stored",)
    is_episode = (header := new or old) and header.layer == "episode"
    return (_of_episode if is_episode else _of_note)(record, old, new)


def _of_episode(record: Record, old: Header | None, new: Header | None) -> Iterator[ChangeType]:
    if new is None:
        if isinstance(record, BringBack):  # Words that were cut out have rejoined their episode.
            yield "memory.brought_back"
        elif isinstance(record, Tidy) and old and old.expired(record.at):
            yield "memory.expired"
        else:
            yield "memory.forgotten"
        return
    if isinstance(record, Events | Restore):
        yield "memory.stored"
    elif old and old.digest != new.digest:
        yield "memory.edited"
    was_hidden = old is not None and old.hidden
    if new.hidden and not was_hidden:
        yield "memory.hidden"
    elif was_hidden and isinstance(record, BringBack):
        yield "memory.brought_back"


def _of_note(record: Record, old: Header | None, new: Header | None) -> Iterator[ChangeType]:
    was, now = (h.digest if h and h.layer == "note" and not h.hidden else None for h in (old, new))
    if now != was:
        yield "note.retired" if now is None else "note.added" if was is None else "note.changed"
    if new is None and old and old.size and isinstance(record, Forget | NoteEdit | Restore):
        yield "note.forgotten"


def is_of_a_note(derived: Content) -> bool:
    """Whether it is a present or past text of a note, and no summary or category."""
    status = derived.metadata.get("internal", {}).get("status")
    return derived.session is None and status not in ("category", "wish")


def stored_before(edit: Edit, record: Events) -> Iterator[tuple[str, Stored]]:
    """The ids and episodes that are as this very record stored them, now or before a crash."""
    for position, event in enumerate(record.events, first_of(edit.position)):
        stored = edit.state.memories.get(memory_key(event.content.id))
        if stored and stored.header.version == position:
            yield event.content.id, stored


def forgets_all(record: Record) -> bool:
    return isinstance(record, Forget) and record.keys is None and not record.tags


def completes_erasure(edit: Edit, erased_before: int) -> bool:
    """Whether a pass has just erased the last bytes of all that was removed so far."""
    state = edit.state
    is_new = erased_before < min(edit.erased_through, state.last_removal)
    return is_new and last_to_erase(state) <= edit.erased_through and not state.value_of(UNCHECKED)

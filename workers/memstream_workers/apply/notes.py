"""What the records of notes and dreaming do to their scope."""

from itertools import islice

from msgspec.structs import replace

from memstream_workers.apply.edit import Edit
from memstream_workers.domain.documents import Backlog, Checkpoint, Latest, Switches
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.records import Changes, Dreamt, NoteEdit, SetSwitches

_LOOKED_AT = 1000
"""Episodes come in nearly the order in which they were accepted, so the first ones tell."""


def _change(edit: Edit, record: Changes) -> None:
    for write in record.writes:
        edit.put_derived(write.content, write.layer, record.at, write.sources)
    if record.removals:
        edit.remove(record.removals)


def note_edit(edit: Edit, record: NoteEdit) -> None:
    stored = record.expects and edit.state.live(record.expects[0], record.at)
    # The record's own position means that a crash cut it short, and this is the replay.
    if record.expects is None or (
        stored and stored.header.version in (record.expects[1], edit.position)
    ):
        _change(edit, record)
    edit.keep(Latest(change=record.change))


def dreamt(edit: Edit, record: Dreamt) -> None:
    state = edit.state
    if Latest.of(state).change != record.follows or not Switches.of(state).dreaming:
        return
    # A note that a person wrote has no source whose loss would keep it out.
    tombstones = (state.forgotten.get(memory_key(write.content.id)) for write in record.writes)
    saw = edit.position if record.saw_removal is None else record.saw_removal
    if any(each and saw < each.position < edit.position for each in tombstones):
        return
    _change(edit, record)
    if record.read is not None:
        edit.keep(
            Checkpoint(
                read=record.read,
                removal=record.removal,
                change=record.change,
                again=record.again,
                provisional=record.provisional,
                format=record.format,
            )
        )
        edit.keep(replace(Backlog.of(state), since=_waiting_since(edit, record, record.read)))
    # Last, because it is what tells a replay that the rest was written.
    edit.keep(Latest(change=record.change))


def _waiting_since(edit: Edit, record: Dreamt, read: int) -> float | None:
    """An episode that is read again has waited only since that was asked for."""
    episodes = edit.state.episodes
    waits = [s.header.accepted for s in islice(episodes.after(max(read, record.again)), _LOOKED_AT)]
    if (first := next(episodes.after(read), None)) and first.header.version <= record.again:
        waits.append(record.at)
    return min(waits, default=None)


def set_switches(edit: Edit, record: SetSwitches) -> None:
    given = {"recording": record.recording, "dreaming": record.dreaming}
    changes = {name: value for name, value in given.items() if value is not None}
    edit.keep(replace(Switches.of(edit.state), **changes))

"""The one table from a record's type to what it does."""

from collections.abc import Callable
from typing import Any, NamedTuple

from memstream_workers.apply import events, hiding, notes, restore, revise, segments, selecting, use
from memstream_workers.apply.edit import Edit, Needs
from memstream_workers.domain import records


class RecordHandler(NamedTuple):
    apply: Callable[[Edit, Any], None]
    needs: Callable[[Edit, Any], Needs] | None = None


HANDLERS: dict[type[records.Record], RecordHandler] = {
    records.Events: RecordHandler(events.events),
    records.Forget: RecordHandler(events.forget, selecting.forget_needs),
    records.Revise: RecordHandler(revise.revise),
    records.Hide: RecordHandler(hiding.hide, hiding.hide_needs),
    records.BringBack: RecordHandler(hiding.bring_back, hiding.bring_back_needs),
    records.Touch: RecordHandler(use.touch, use.touch_needs),
    records.Pin: RecordHandler(use.pin, use.pin_needs),
    records.Feedback: RecordHandler(use.feedback, use.feedback_needs),
    records.Reviewed: RecordHandler(use.reviewed, use.reviewed_needs),
    records.Refined: RecordHandler(use.refined),
    records.AddSegment: RecordHandler(segments.add_segment, segments.add_segment_needs),
    records.Tidy: RecordHandler(segments.tidy, segments.tidy_needs),
    records.Swept: RecordHandler(segments.swept),
    records.NoteEdit: RecordHandler(notes.note_edit),
    records.Dreamt: RecordHandler(notes.dreamt),
    records.SetSwitches: RecordHandler(notes.set_switches),
    records.Restore: RecordHandler(restore.restore),
    records.Restored: RecordHandler(restore.restored),
}

"""Notes as the API shows them."""

import time
from collections.abc import Mapping
from typing import Any

from memstream import notes as wire
from memstream.times import from_epoch
from memstream_workers.domain.note import Statement, families
from memstream_workers.domain.standing import profile
from memstream_workers.extraction import agenda, tree
from memstream_workers.index.paging import page_of

_Place = tuple[int, tree.Place]


class Presenter:
    """Needs all of a scope's statements, since whether a note is standing depends on the rest."""

    def __init__(self, statements: Mapping[str, Statement]) -> None:
        self._statements = statements
        self._behind = families(statements.values())
        standing = profile(map(statements.__getitem__, self._behind), time.time())
        self._ranks = {note.id: rank - len(standing) for rank, note in enumerate(standing)}

    def page(self, status: str, limit: int | None, cursor: str | None) -> wire.NoteList:
        """The standing notes by rank, and then the others by file."""
        notes = [each for each in self._statements.values() if each.status == status]
        found = page_of(notes, self._place, _Place, limit or len(notes) + 1, cursor)
        shown = list(map(self.note, found.items))
        grounds = {str(each): wire.GROUNDS[each] for note in shown for each in note.grounds}
        return wire.NoteList(notes=shown, next=found.cursor, grounds=grounds)

    def note(self, note: Statement) -> wire.Note:
        return wire.Note(**self._fields(note))

    def history(self, note: Statement) -> wire.NoteHistory:
        behind = self._behind[note.id]
        past = [wire.PastNote(**self._fields(each) | {"status": each.status}) for each in behind]
        return wire.NoteHistory(note=self.note(note), history=past)

    def _place(self, note: Statement) -> _Place:
        return self._ranks.get(note.id, 0), tree.place_of(note)

    def _fields(self, note: Statement) -> dict[str, Any]:
        behind = self._behind.get(note.id, ())
        saying = [note, *(s for s in reversed(behind) if s.status == "merged")]
        return {
            "id": note.id,
            "path": note.path,
            "text": note.shown,
            "kind": note.kind,
            "subject": tree.subject_of(note),
            "origin": note.origin,
            "sources": list(dict.fromkeys(source.id for s in saying for source in s.sources)),
            "actor": note.speaker,
            "time": from_epoch(max(statement.time for statement in saying)),
            "version": note.revision,
            "expires": None if note.expires is None else from_epoch(note.expires),
            "metadata": note.metadata,
            "standing": note.id in self._ranks,
            "grounds": note.grounds,
            "count": len(saying),
            "later": [id_ for id_ in note.later if id_ in self._behind],
            "until": None if note.until is None else from_epoch(note.until),
            "due": None if (due := agenda.due(note)) is None else from_epoch(due),
            "overdue": agenda.is_overdue(note, time.time()),
            "closed": from_epoch(note.closed) if note.closed else None,
        }

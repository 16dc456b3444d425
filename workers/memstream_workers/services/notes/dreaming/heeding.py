"""Acting on the requests to forget among a pass's new episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.models.readers import Readers
from memstream_workers.scopes.ports import Scopes, Submits
from memstream_workers.services.notes.snapshot import NoteSnapshot


@dataclass(frozen=True)
class Heeding:
    scopes: Scopes
    log: Submits
    readers: Readers

    async def heed(self, scope: Scope, snapshot: NoteSnapshot, episodes: Sequence[Memory]) -> int:
        """How many memories it hid. If any, the snapshot and the episodes are out of date."""
        return 0

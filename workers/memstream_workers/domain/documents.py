"""The named pieces of a scope's state that notes and dreaming keep. They are a stored format."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import msgspec
from msgspec import Struct

from memstream_workers.domain.formats import check_format
from memstream_workers.domain.note import FORMAT
from memstream_workers.domain.state import ScopeState


class TypedDocument(Struct, frozen=True, kw_only=True):
    name: ClassVar[str]
    format: int = FORMAT

    @classmethod
    def among(cls, documents: Mapping[str, Any]) -> Self:
        found = msgspec.convert(documents.get(cls.name, {}), cls)
        check_format(f"a scope's {cls.name!r} document", found.format, FORMAT)
        return found

    @classmethod
    def of(cls, state: ScopeState) -> Self:
        return cls.among({cls.name: state.value_of(cls.name, {})})


class Switches(TypedDocument, frozen=True):
    name = "switches"
    recording: bool = True
    dreaming: bool = True


class Latest(TypedDocument, frozen=True):
    """The latest change to the notes. A pass that did not see it is stale."""

    name = "notes"
    change: str = ""


class Checkpoint(TypedDocument, frozen=True):
    name = "dreams"
    read: int = -1
    """Episodes up to this version have been dreamt. The first of a log has version 0."""
    removal: int = 0
    """What was removed up to this position has been made up for."""
    change: str = ""
    again: int = -1
    """Episodes up to this version were dreamt before, and their new notes replace the old."""
    provisional: int | None = None
    """The episodes past this version await the note model: only the fallback has read them, or
    an earlier release."""

    @property
    def is_outdated(self) -> bool:
        """An earlier release dreamt the scope, and no pass has seen to that yet."""
        return self.format < FORMAT


class Backlog(TypedDocument, frozen=True):
    """Kept by ingest, so that telling what is due takes no read of any episode."""

    name = "undreamt"
    since: float | None = None
    """When the oldest episode past the checkpoint was accepted."""
    urgent: int = -1
    """The version of the latest episode that asks to be dreamt at once."""

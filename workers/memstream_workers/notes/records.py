"""The log records that change notes, and the documents that they keep. Both are stored formats."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import msgspec
from msgspec import Struct

from memstream.errors import SetupError
from memstream_workers.memory import Content, Layer
from memstream_workers.notes.model import FORMAT, Statement
from memstream_workers.records import Record
from memstream_workers.scopes.state import ScopeState

_PART_BYTES = 300_000


class Write(Struct, frozen=True, array_like=True):
    content: Content
    layer: Layer
    sources: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, statement: Statement) -> "Write":
        sources = () if statement.status == "link" else statement.sources
        return cls(statement.content(), statement.layer, tuple((s.key, s.digest) for s in sources))


def in_parts(writes: list[Write], removals: list[str]) -> list[tuple[list[Write], list[str]]]:
    """In order, the writes first, cut so that each part fits a record. At least one part."""
    parts: list[tuple[list[Write], list[str]]] = [([], [])]
    size = 0
    items: list[Write | str] = [*writes, *removals]
    for item in items:
        cost = len(msgspec.msgpack.encode(item))
        if size + cost > _PART_BYTES:
            parts.append(([], []))
            size = 0
        size += cost
        if isinstance(item, Write):
            parts[-1][0].append(item)
        else:
            parts[-1][1].append(item)
    return parts


class Changes(Record, frozen=True):
    change: str
    """A random name for this record."""
    writes: list[Write] = []  # noqa: RUF012
    removals: list[str] = []  # noqa: RUF012
    """Keys."""


class NoteEdit(Changes, frozen=True):
    """An explicit add, update or delete."""

    expects: tuple[str, int] | None = None
    """It applies only while the memory with this key is at this version."""


class Dreamt(Changes, frozen=True):
    """Part of a pass. The last part moves the checkpoint."""

    follows: str = ""
    """It applies only while this is the latest change to the scope's notes."""
    read: int | None = None
    removal: int = 0


class SetSwitches(Record, frozen=True):
    recording: bool | None = None
    dreaming: bool | None = None


class Document(Struct, frozen=True, kw_only=True):
    name: ClassVar[str]
    format: int = FORMAT

    @classmethod
    def among(cls, documents: Mapping[str, Any]) -> Self:
        found = msgspec.convert(documents.get(cls.name, {}), cls)
        if found.format > FORMAT:
            raise SetupError(f"a scope's {cls.name} are from a newer memstream; upgrade this one")
        return found

    @classmethod
    def of(cls, state: ScopeState) -> Self:
        stored = state.document(cls.name)
        return cls.among({} if stored is None else {cls.name: stored.value})


class Switches(Document, frozen=True):
    name = "switches"
    recording: bool = True
    dreaming: bool = True


class Latest(Document, frozen=True):
    """The latest change to the notes. A pass that did not see it is stale."""

    name = "notes"
    change: str = ""


class Checkpoint(Document, frozen=True):
    name = "dreams"
    read: int = -1
    """Episodes up to this version have been dreamt. The first of a log has version 0."""
    removal: int = 0
    """What was removed up to this position has been made up for."""
    change: str = ""


class Backlog(Document, frozen=True):
    """Kept by ingest, so that telling what is due takes no read of any episode."""

    name = "undreamt"
    since: float | None = None
    """When the oldest episode past the checkpoint was accepted."""
    urgent: int = -1
    """The version of the latest episode that asks to be dreamt at once."""

"""What ingest tells refine and dreaming of a batch, so that they do first what matters most."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content
from memstream_workers.domain.priority import MAX_FRESH
from memstream_workers.domain.records import Changes, Events, Record, Revise, Touch
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState

_FRESH_CHARS = 8000
"""A longer text would hold up the other fresh ones."""


def with_use(new: ScopeMetadata, old: ScopeMetadata, records: Sequence[Record]) -> ScopeMetadata:
    """The new metadata, with when the scope was last read and last written live."""
    live = (record.at for record in records if isinstance(record, Events) and record.live)
    reads = (record.at for record in records if isinstance(record, Touch))
    return replace(
        new, last_live=max([old.last_live, *live]), last_read=max([old.last_read, *reads])
    )


def fresh_rows(state: ScopeState, records: Sequence[Record], written: Container[str]) -> list[str]:
    """Those of the `written` rows that hold a fresh memory without deep vectors."""
    contents = [content for record in records for content in _written_live(record)]
    if len(contents) > MAX_FRESH:
        return []
    keys = dict.fromkeys(memory_key(each.id) for each in contents if len(each.text) <= _FRESH_CHARS)
    rows = (state.memories[key].row for key in keys if key in state.unrefined)
    return [row for row in rows if row is not None and row in written]


def _written_live(record: Record) -> list[Content]:
    if isinstance(record, Events):
        return [event.content for event in record.events[: MAX_FRESH + 1] if record.live]
    if isinstance(record, Changes):
        return [write.content for write in record.writes if write.layer == "note"]
    return [record.content] if isinstance(record, Revise) else []

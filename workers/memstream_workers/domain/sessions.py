"""How a session's record and its outcome are stored."""

from memstream.events import OUTCOME
from memstream.records import SessionRecord
from memstream_workers.domain.memory import Content
from memstream_workers.domain.note import FORMAT

SUCCESS = 0.5
"""A session whose outcome is above this succeeded, and any other with an outcome failed."""


def stored_record(record: SessionRecord, id_: str, session: str | None, time: float) -> Content:
    """Its summary is the memory's text."""
    parts = record.model_dump(exclude={"title", "summary"}, exclude_defaults=True)
    metadata = {"format": FORMAT, "title": record.title, "record": parts}
    return Content(id_, record.summary, time, session, "summary", metadata=metadata)


def record_of(summary: Content) -> SessionRecord:
    """Raises ValueError. Before format 3 there was only a title and a summary."""
    if not isinstance(parts := summary.metadata.get("record", {}), dict):
        raise ValueError("a session's record is an object")
    whole = parts | {"title": summary.metadata.get("title", ""), "summary": summary.text}
    return SessionRecord.model_validate(whole)


def outcome_of(end: Content) -> float | None:
    """What a `session_end` event says. Any other value under that key is the producer's own."""
    value = end.metadata.get(OUTCOME)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return float(value) if value is not None and is_number and 0 <= value <= 1 else None

"""From paths to valid events, and on in batches, holding one batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from memstream import cloudevents
from memstream.errors import InvalidInput
from memstream.events import Event, parse_event
from memstream.importers import files
from memstream.importers.base import Fields, Located, Skip, digest, split_long
from memstream.importers.dates import DateOrder
from memstream.importers.formats import FileReader
from memstream.importers.jsonstream import read_records
from memstream.importers.report import FileReport, Report
from memstream.importers.rows import Holders

# Well under a request's limits, so that one request is quick and progress is smooth.
MAX_BATCH_EVENTS = 1000
MAX_BATCH_BYTES = 4 << 20
_REPLAYING_FORMATS = ("Claude Code", "Codex", "hooks", "CloudEvents")

OnRead = Callable[[int], None]
Deliver = Callable[[list[Event]], Iterable[tuple[int, str]]]
"""Takes a batch, and returns the index and cause of each event that was refused."""


@dataclass(frozen=True)
class LocatedEvent:
    event: Event
    file: FileReport
    line: int


def read_for_import(
    paths: Sequence[Path],
    scope: str | None,
    report: Report,
    on_read: OnRead,
    encoding: str | None = None,
    actor_of: Callable[[files.Place], str | None] = lambda place: None,
    date_order: DateOrder | None = None,
) -> Iterator[LocatedEvent]:
    """The events in files of any known format. `scope` overrides the one that they name.

    `actor_of` says who a file's user is, for the messages that name nobody.
    """
    replayed: set[str] = set()
    holders: Holders = {}

    def read(place: files.Place, source: files.OpenText, file: FileReport) -> Iterator[Located]:
        reader, actor = FileReader(place, scope, holders, date_order), actor_of(place)
        file.formats = reader.formats
        for line, outcome in reader.read(source):
            if isinstance(outcome, Skip):
                yield line, outcome
            elif not scope and outcome.get("scope") in (None, ""):
                yield line, Skip("names no scope; give one with --scope", damaged=True)
            elif _is_replay(outcome, reader.formats, replayed):
                yield line, Skip("repeats an event that was read before")
            else:
                fields = outcome | {"scope": scope} if scope else outcome
                if actor and fields.get("role") == "user" and not fields.get("actor"):
                    fields["actor"] = actor
                yield from ((line, part) for part in split_long(fields))

    return _entries(paths, read, report, on_read, encoding)


def read_for_send(
    paths: Sequence[Path], report: Report, on_read: OnRead, encoding: str | None = None
) -> Iterator[LocatedEvent]:
    """The events in JSON Lines or a JSON array, just as they are."""

    def read(place: files.Place, source: files.OpenText, file: FileReport) -> Iterator[Located]:
        for record in read_records(source.text):
            try:
                is_wrapped = cloudevents.is_cloudevent(record.value)
                value = cloudevents.to_fields(record.value) if is_wrapped else record.value
            except InvalidInput as error:
                value = Skip(str(error), damaged=True)
            yield record.line, value

    return _entries(paths, read, report, on_read, encoding)


def deliver_all(entries: Iterable[LocatedEvent], deliver: Deliver, report: Report) -> None:
    """One batch after another, since events with equal times are ordered by arrival."""
    for batch in _batches(entries):
        refused = dict(deliver([entry.event for entry in batch]))
        for index, entry in enumerate(batch):
            if index in refused:
                entry.file.skip(entry.line, Skip(refused[index], damaged=True))
            else:
                entry.file.events += 1
                report.events += 1
                report.scopes[entry.event.scope] += 1


def _is_replay(fields: Fields, formats: dict[str, None], seen: set[str]) -> bool:
    """A resumed session begins with a copy of the old one, and CloudEvents are redelivered."""
    if not any(name in formats for name in _REPLAYING_FORMATS):
        return False
    key = digest(fields["id"], fields.get("scope"))
    is_known = key in seen
    seen.add(key)
    return is_known


def _entries(
    paths: Sequence[Path],
    read: Callable[[files.Place, files.OpenText, FileReport], Iterator[Located]],
    report: Report,
    on_read: OnRead,
    encoding: str | None,
) -> Iterator[LocatedEvent]:
    for root in paths:
        for path in files.list_files(root):
            for place, found in files.open_file(path, path == root, on_read):
                file = report.start_file(place.name)
                try:
                    source = (
                        found if isinstance(found, Skip) else files.as_text(place, found, encoding)
                    )
                    if isinstance(source, Skip):
                        file.skip(0, source)
                        continue
                    file.encoding = source.encoding
                    yield from _validated(read(place, source, file), file)
                except (*files.READ_ERRORS, UnicodeError) as error:
                    file.skip(0, files.unreadable(error))


def _validated(outcomes: Iterable[Located], file: FileReport) -> Iterator[LocatedEvent]:
    for line, outcome in outcomes:
        if isinstance(outcome, Skip):
            file.skip(line, outcome)
            continue
        try:
            yield LocatedEvent(parse_event(outcome), file, line)
        except InvalidInput as error:
            file.skip(line, Skip(str(error), damaged=True))


def _batches(entries: Iterable[LocatedEvent]) -> Iterator[list[LocatedEvent]]:
    batch: list[LocatedEvent] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(entry.event.model_dump_json().encode())
        if len(batch) >= MAX_BATCH_EVENTS or size >= MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

"""Finding the records that fail a scope's write, so that the others can be written without them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import msgspec
from msgspec.structs import asdict, replace

from memstream_workers.domain.log import Change, DeadLetter
from memstream_workers.domain.records import Accepted, Events
from memstream_workers.roles.ingest.writer import Item, Stopped
from memstream_workers.support import faults

_Part = tuple[Item, Accepted | None]
"""The least that can be set aside: one event of a record, or a whole record of any other type."""


def write_around_faults(
    write: Callable[[Sequence[Item]], Change], items: Sequence[Item]
) -> tuple[list[Change], list[DeadLetter]]:
    """Blocks. Returns the scope's change, if there is one, and a letter for each part that fails.

    It halves what fails until single parts are left. Each attempt also repeats the parts that
    were written before it, which changes nothing and keeps each event's place in its record.
    """
    changes: list[Change] = []
    written: list[_Part] = []
    letters: list[DeadLetter] = []

    def fault_in(some: Sequence[Item]) -> Exception | None:
        try:
            changes.append(write(some))
        except Exception as error:
            if isinstance(error, Stopped) or not faults.is_fault(error):
                raise
            return error
        return None

    def set_aside(parts: list[_Part], fault: Exception) -> None:
        faults.report("ingest", f"input of the scope {items[0][1].owner.key}", fault)
        letters.extend(_letter(part, fault) for part in parts)

    def search(parts: list[_Part]) -> None:
        if (fault := fault_in(list(_joined(written + parts)))) is None:
            written.extend(parts)
        elif len(parts) == 1:
            set_aside(parts, fault)
        else:
            search(parts[: len(parts) // 2])
            search(parts[len(parts) // 2 :])

    if fault_in(items) is None:
        return changes, []
    # If writing nothing fails too, the scope itself is at fault and there is nothing to find.
    if (fault := fault_in([])) is not None:
        set_aside(list(_parts(items)), fault)
        return [], letters
    search(list(_parts(items)))
    # Naming no rows makes readers load the scope again.
    return [replace(changes[-1], previous=changes[0].previous, rows=None)], letters


def _parts(items: Sequence[Item]) -> Iterator[_Part]:
    for item in items:
        events = item[1].events if isinstance(item[1], Events) else []
        yield from ((item, event) for event in events)
        if not events:
            yield item, None


def _joined(parts: list[_Part]) -> Iterator[Item]:
    for _, group in groupby(parts, lambda part: part[0][0].offset):
        own = list(group)
        (entry, record), events = own[0][0], [event for _, event in own if event is not None]
        yield entry, replace(record, events=events) if events else record


def _letter(part: _Part, fault: Exception) -> DeadLetter:
    """An event is kept as a producer would send it, so that the letter can be replayed."""
    (entry, record), event = part
    kept: object = record
    if event is not None:
        fields = asdict(event.content) | {"scope": record.scope}
        fields["ttl"] = fields.pop("ttl_s")
        kept = {name: value for name, value in fields.items() if value is not None}
    reason = (
        f"ingest could not apply this {type(record).__name__} record: {faults.reason_of(fault)}"
    )
    value = msgspec.json.encode(kept)
    return DeadLetter("log", entry.partition, entry.offset, record.at, reason, value, record.tenant)

"""Positions: one number that orders every change to a scope, even across a change of log.

From the top, its bits are the log's generation (9), the record's offset (44) and an index within
the record (10).
"""

from dataclasses import dataclass

from memstream_workers.domain.log import OFFSET_BITS, LogEntry
from memstream_workers.domain.records import MAX_EVENTS

_INDEX_BITS = MAX_EVENTS.bit_length() - 1


def first_of(position: int) -> int:
    """The position of a record's first event, given the record's own."""
    return position - (MAX_EVENTS - 1)


def first_at(offset: int) -> int:
    """The lowest position that the record at this offset, with its generation, can write."""
    return offset << _INDEX_BITS


def generation_of(position: int) -> int:
    return position >> (OFFSET_BITS + _INDEX_BITS)


def offset_of(position: int) -> int:
    """The offset, with its generation, of the record that has this position."""
    return position >> _INDEX_BITS


def is_format_1(entry: LogEntry) -> bool:
    return entry.value.startswith(b"\x01")


def generation_above(position: int) -> int:
    """Clear of a store of format 1, whose backlog may yet raise a scope's epoch by one."""
    return generation_of(position) + 2


@dataclass(slots=True)
class Progress:
    """How far one scope has come through the log."""

    position: int
    log_time: float
    epoch_time: float

    def place(self, entry: LogEntry) -> int | None:
        """The entry's position, or None if it was applied at one that can no longer be told."""
        generation = self._epoch(entry) if is_format_1(entry) else entry.generation
        if generation is None:
            return None
        position = _position(generation, entry.offset)
        self.position = max(self.position, position)
        self.log_time = max(self.log_time, entry.time)
        return position

    def _epoch(self, entry: LogEntry) -> int | None:
        """Format 1 had an epoch for each scope, told by the clock, in place of the generation.

        Its records keep that rule, so that one which is replayed gets the position that it had.
        """
        epoch = generation_of(self.position)
        if epoch >= entry.generation:
            return None if self.epoch_time else 0
        if entry.time < self.epoch_time:
            return None
        if _position(epoch, entry.offset) <= self.position and entry.time > self.log_time:
            self.epoch_time = entry.time
            return epoch + 1
        return epoch


def _position(generation: int, offset: int) -> int:
    return (generation << OFFSET_BITS | offset) << _INDEX_BITS | (MAX_EVENTS - 1)

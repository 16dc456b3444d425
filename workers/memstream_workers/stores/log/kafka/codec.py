"""Messages of the applied and dead-letter topics: one byte of format version, then MessagePack."""

from collections.abc import Iterator
from typing import TypeVar

import msgspec
from more_itertools import constrained_batches
from msgspec.structs import replace

from memstream.errors import InvalidInput
from memstream_workers.domain.formats import check_format
from memstream_workers.domain.log import Applied, Change, DeadLetter
from memstream_workers.domain.records import MAX_BYTES, encoded_size

T = TypeVar("T")

FORMAT = 2
_MAX_REASON = 2000
_MAX_HEADER_BYTES = 100_000
_ROOM = MAX_BYTES - 1000


def encode_applied(applied: Applied) -> Iterator[bytes]:
    """As many messages as it takes. Only the last claims the offset, for it completes them."""
    if len(whole := _encode(applied)) <= MAX_BYTES:
        yield whole
        return
    room = _ROOM - encoded_size(applied.held)
    changes = (
        each if encoded_size(each) < room else Change(each.scope, each.previous, each.position)
        for each in applied.changes
    )
    *first, last = constrained_batches(changes, room, get_len=encoded_size)
    yield from (_encode(Applied(applied.partition, 0, list(run))) for run in first)
    yield _encode(replace(applied, changes=list(last)))


def decode_applied(data: bytes | None) -> Applied:
    return _decode(data, Applied, "the applied topic")


def encode_letter(letter: DeadLetter) -> bytes:
    reason = letter.reason[:_MAX_REASON].encode(errors="replace").decode()
    letter = replace(letter, reason=reason)
    if encoded_size(letter.headers) > _MAX_HEADER_BYTES:
        letter = replace(letter, headers=[], truncated=True)
    room = _ROOM - len(_encode(replace(letter, value=b"")))
    if len(letter.value) > room:
        letter = replace(letter, value=letter.value[:room], truncated=True)
    return _encode(letter)


def decode_letter(data: bytes | None) -> DeadLetter:
    return _decode(data, DeadLetter, "the dead-letter topic")


def _encode(message: object) -> bytes:
    return bytes([FORMAT]) + msgspec.msgpack.encode(message)


def _decode(data: bytes | None, kind: type[T], where: str) -> T:
    """Raises InvalidInput for what is not ours, and SetupError for a newer release's message."""
    # No version is a printable character, so stray text is not taken for a newer format.
    if data and data[0] < ord("\t"):
        check_format(f"a record of {where}", data[0], FORMAT)
    try:
        if data and 1 <= data[0] <= FORMAT:
            return msgspec.msgpack.decode(data[1:], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        pass
    raise InvalidInput(f"{where} holds a record that memstream did not write")

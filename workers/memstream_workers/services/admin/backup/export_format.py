"""The export file. This is a stored format.

JSON Lines: a `Start`; for each scope its `Forgotten` keys, episodes, derived memories and one
`ScopeEnd`; then an `End` with a checksum. It holds no log position and no tenant.
"""

import codecs
import hashlib
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from memstream.errors import InvalidInput, Unavailable
from memstream_workers.domain.records import Dreams, Saved

FORMAT = 3
MAX_LINE_BYTES = 16 << 20
MAX_KEYS = 10_000

# The length is needed too, because `$` also matches before a final newline.
MemoryKey = Annotated[str, Meta(pattern="^[0-9a-f]{24}$", max_length=24)]


class Start(Struct, frozen=True, tag="memstream.export"):
    format: int
    created: float = 0
    model: str | None = None
    """The id of the model that made the deep vectors."""


class Forgotten(Struct, frozen=True, tag="forgotten"):
    scope: str
    keys: Annotated[list[MemoryKey], Meta(max_length=MAX_KEYS)]
    at: float
    """Zero unless a caller asked for it."""


class MemoryLine(Struct, frozen=True, omit_defaults=True, tag="memory"):
    scope: str
    memory: Saved
    deep: bytes | None = None


class ScopeEnd(Struct, frozen=True, omit_defaults=True, tag="scope"):
    scope: str
    switches: dict[str, Any] | None = None
    dreams: Dreams | None = None


class End(Struct, frozen=True, tag="end"):
    memories: int
    checksum: str
    """SHA-256 of all earlier lines, without their line ends."""


class Failure(Struct, frozen=True, tag="error"):
    """In place of the `End`, when the server cannot finish a reply that it has begun."""

    error: str


Item = Forgotten | MemoryLine | ScopeEnd
Line = Start | Item | End | Failure

_decode = msgspec.json.Decoder(Line).decode


class _Version(Struct):
    """What every format's first line has."""

    type: Literal["memstream.export"]
    format: int


class Encoder:
    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._memories = 0

    def lines(self, lines: Iterable[Line]) -> bytes:
        encoded = []
        for line in lines:
            self._memories += isinstance(line, MemoryLine)
            encoded.append(msgspec.json.encode(line))
            self._hash.update(encoded[-1])
        return b"".join(line + b"\n" for line in encoded)

    def end(self) -> bytes:
        return self.lines([End(self._memories, self._hash.hexdigest())])


def read_start(line: bytes) -> Start:
    try:
        version = msgspec.json.decode(line, type=_Version).format
        if version <= FORMAT:
            return msgspec.json.decode(line, type=Start)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise InvalidInput("this is not a memstream export: its first line is wrong") from None
    raise InvalidInput(
        f"the export has format {version}, from a newer memstream; "
        f"this one reads format {FORMAT}. Upgrade memstream."
    )


def read_line(line: bytes, number: int) -> Line:
    try:
        decoded: Line = _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InvalidInput(
            f"the export is damaged or cut short at line {number}: {error}"
        ) from None
    return decoded


def numbered(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Without blank lines, line ends and a byte order mark, which an editor may have added."""
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_BYTES:
            raise InvalidInput(f"line {number} is over the limit of {MAX_LINE_BYTES >> 20} MiB")
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def checked(lines: Iterable[bytes]) -> Iterator[tuple[bytes, Line]]:
    """Every line, as read and as decoded. Raises, maybe at the end, if the export is damaged."""
    running, ended, first = hashlib.sha256(), False, True
    for number, raw in numbered(lines):
        line = read_start(raw) if first else read_line(raw, number)
        if isinstance(line, Failure):
            raise Unavailable(f"the export failed: {line.error}")
        if ended or (isinstance(line, Start) and not first):
            raise InvalidInput(f"another export begins at line {number}; restore one at a time")
        if isinstance(line, End) and line.checksum != running.hexdigest():
            raise InvalidInput("the export is damaged: its checksum does not match")
        running.update(raw)
        ended, first = isinstance(line, End), False
        yield raw, line
    if not ended:
        raise InvalidInput("the export is empty" if first else "the export is cut short")

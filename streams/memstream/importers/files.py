"""The files in a path, a folder, a zip or a gzip, as text that is read a piece at a time."""

import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

from memstream.charsets import UTF8, encoding_of
from memstream.importers.base import Skip

READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
UNDECODED = re.compile("[\udc80-\udcff]")
"""Bytes that the encoding does not have, as the `surrogateescape` handler leaves them."""
MISENCODED = Skip("not in the file's encoding; name the right one with --encoding", damaged=True)
AGENT_FOLDERS = (".claude", ".codex", ".gemini", ".cursor", ".specstory")

_HEAD_BYTES = 64 * 1024
_MAX_NESTING = 3
# JSON is Unicode by its standard. One damaged line must not pass for a sign of a code page.
_UTF8_JSON = re.compile(rb'[\s\[]*\{\s*"[^\0]')
# Office files are zips, too, but what they hold is of no use apart.
_OFFICE = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub")


@dataclass(frozen=True)
class Place:
    name: str
    """As shown to the user."""
    address: str
    """The same however the file was reached."""
    named: bool
    """Asked for by name, not met in a folder or an archive."""

    @property
    def file_name(self) -> PurePosixPath:
        return PurePosixPath(Path(self.name).name.removesuffix(".gz"))

    def inside(self, member: str) -> "Place":
        return Place(f"{self.name}/{member}", f"{self.address}/{member}", named=False)


@dataclass(frozen=True)
class OpenText:
    """An open file. It is valid until the next one is taken."""

    head: str
    """Its beginning, for telling the format."""
    text: IO[str]
    encoding: str


Found = Iterator[tuple[Place, "_Tap | Skip"]]


def list_files(path: Path) -> Iterator[Path]:
    """The path itself, or the files under it in a stable order, without the hidden ones."""
    if str(path) == "-" or not path.is_dir():
        yield path
        return
    unreadable: list[Path] = []
    for folder, folders, names in os.walk(path, onerror=lambda e: unreadable.append(e.filename)):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from (Path(folder, name) for name in sorted(names) if not _is_hidden(name))
    yield from map(Path, unreadable)


def open_file(path: Path, named: bool, on_read: Callable[[int], None]) -> Found:
    """Each file that the path holds. `on_read` hears how many bytes of the path were read."""
    is_stdin = str(path) == "-"
    place = Place("stdin", "-", True) if is_stdin else Place(str(path), str(path.resolve()), named)
    if not named and path.exists() and not path.is_file() and not path.is_dir():
        yield place, Skip("not a regular file")
        return
    try:
        if is_stdin:
            yield from _unpack(place, _Tap(sys.stdin.buffer, on_read), 0)
            return
        with path.open("rb") as file:
            if file.seekable() and file.read(2) == b"PK" and _is_archive(place, file):
                yield from _unzip(place, file, on_read, 0)
                return
            if file.seekable():
                file.seek(0)
            yield from _unpack(place, _Tap(file, on_read, path if path.is_file() else None), 0)
    except READ_ERRORS as error:
        yield place, unreadable(error)


def unreadable(error: Exception) -> Skip:
    return Skip(f"cannot be read: {getattr(error, 'strerror', None) or error}", damaged=True)


def as_text(place: Place, tap: "_Tap", encoding: str | None) -> OpenText | Skip:
    encoding = encoding or (UTF8 if _UTF8_JSON.match(tap.head) else encoding_of(tap.sample()))
    head = tap.head.decode(encoding, "replace")
    # A crash can leave NULs in a log, but not in its first line.
    if "\0" in head.partition("\n")[0] or tap.head.startswith((b"%PDF", b"\x89PNG")):
        return Skip("not a text file", damaged=place.named)
    if not head.strip() and len(tap.head) < _HEAD_BYTES:
        return Skip("the file is empty")
    stream = io.BufferedReader(tap, _HEAD_BYTES)
    return OpenText(head, io.TextIOWrapper(stream, encoding, "surrogateescape"), encoding)


class _Tap(io.RawIOBase):
    """Shows a stream's first bytes without using them up, and counts what is read."""

    def __init__(
        self,
        stream: Any,
        on_read: Callable[[int], None] = lambda size: None,
        path: Path | None = None,
    ) -> None:
        self._stream, self._on_read, self._path = stream, on_read, path
        self.head: bytes = stream.read(_HEAD_BYTES)
        self._unread = self.head

    def sample(self) -> bytes:
        """Bytes that show the encoding. In English, the first accent may lie far down."""
        if self._path is None:
            return self.head
        with self._path.open("rb") as file:
            blocks = iter(lambda: file.read(_HEAD_BYTES), b"")
            return next((block for block in blocks if not block.isascii()), self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        data = data or self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._on_read(len(data))
        return len(data)


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..", *AGENT_FOLDERS)) or name == "__MACOSX"


def _is_archive(place: Place, file: IO[bytes]) -> bool:
    return place.file_name.suffix.lower() not in _OFFICE and zipfile.is_zipfile(file)


def _unzip(place: Place, file: IO[bytes], on_read: Callable[[int], None], depth: int) -> Found:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if member.is_dir() or any(map(_is_hidden, member.filename.split("/"))):
                continue
            inner = place.inside(member.filename)
            ratio = member.compress_size / (member.file_size or 1)

            def advance(size: int, ratio: float = ratio) -> None:
                on_read(round(size * ratio))

            try:
                stream = archive.open(member)
            except (*READ_ERRORS, RuntimeError) as error:  # Encrypted, or packed in a rare way.
                yield inner, unreadable(error)
                continue
            with stream:
                try:
                    if inner.name.lower().endswith(".zip") and depth < _MAX_NESTING:
                        yield from _unzip(inner, stream, lambda size: None, depth + 1)
                    else:
                        yield from _unpack(inner, _Tap(stream, advance), depth + 1)
                except READ_ERRORS as error:
                    yield inner, unreadable(error)


def _untar(place: Place, stream: IO[bytes], depth: int) -> Found:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.isfile() and not any(map(_is_hidden, member.name.split("/"))):
                tap = _Tap(archive.extractfile(member))
                yield from _unpack(place.inside(member.name), tap, depth + 1)


def _unpack(place: Place, tap: _Tap, depth: int) -> Found:
    if depth > _MAX_NESTING + 1:
        yield place, Skip("archives are nested too deeply", damaged=True)
    elif tap.head.startswith(b"\x1f\x8b"):
        inner = replace(place, address=place.address.removesuffix(".gz"))
        yield from _unpack(inner, _Tap(gzip.GzipFile(fileobj=io.BufferedReader(tap))), depth + 1)
    elif tap.head[257:263] in (b"ustar\0", b"ustar "):
        yield from _untar(place, io.BufferedReader(tap), depth)
    elif tap.head.startswith(b"PK\x03\x04") and place.file_name.suffix.lower() not in _OFFICE:
        yield place, Skip("a zip must be a whole file: not cut short, not piped", damaged=True)
    elif tap.head.startswith(b"\x28\xb5\x2f\xfd"):
        yield place, Skip("packed with Zstandard; unpack it with `zstd -d`", damaged=True)
    else:
        yield place, tap

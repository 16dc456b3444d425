"""The client's side of export and restore: files, and requests that fit the body limit."""

import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from memstream import Client
from memstream.errors import InvalidInput, NotFound
from memstream.lifecycle import RestoreResult
from memstream.operating import download_export, restore_piece
from memstream_workers.services.admin.backup import export_format
from memstream_workers.services.admin.backup.export_format import (
    End,
    Forgotten,
    MemoryLine,
    ScopeEnd,
    Start,
)
from memstream_workers.support.files import sync

_PIECE_BYTES = 4 << 20
_GZIP = b"\x1f\x8b"

Stream = IO[bytes] | BufferedIOBase


def save(client: Client, scope: str | None, path: Path | None) -> int:
    """Export to a file, or to standard output, and return how many memories it holds.

    An existing file is replaced only by a whole export.
    """
    if path is None:
        return _download(client, scope, sys.stdout.buffer)
    with _file_errors(path):
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with path.open("wb") as device:
                return _download(client, scope, device)
        # Private, as the data folder is.
        descriptor, name = tempfile.mkstemp(".draft", path.name, path.parent)
        draft = Path(name)
        try:
            with ExitStack() as stack:
                file: Stream = stack.enter_context(os.fdopen(descriptor, "wb"))
                if path.suffix == ".gz":
                    file = stack.enter_context(gzip.GzipFile("", "wb", 3, file))
                memories = _download(client, scope, file)
            sync(draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return memories


def _download(client: Client, scope: str | None, file: Stream) -> int:
    memories = 0
    for raw, line in export_format.checked(_split(download_export(client, scope))):
        file.write(raw + b"\n")
        memories += isinstance(line, MemoryLine)
    return memories


def _split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """At newlines only. httpx would also split at the separators that Unicode has."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    yield rest


def load(client: Client, scope: str | None, path: Path | None) -> RestoreResult:
    """Restore from a file, or from standard input. Nothing is sent unless it is whole."""
    with _file_errors(path), ExitStack() as stack:
        source: IO[bytes] = (
            sys.stdin.buffer if path is None else stack.enter_context(path.open("rb"))
        )
        if path is None or not source.seekable():
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source, spool)
            source = spool
        names = {getattr(line, "scope", None) for _, line in export_format.checked(_lines(source))}
        if scope is not None and scope not in names:
            raise NotFound("the export does not hold that scope")
        totals: Counter[str] = Counter()
        for piece in _pieces(source, scope):
            totals.update(dict(restore_piece(client, piece)))
    return RestoreResult(**totals)


def _lines(source: IO[bytes]) -> Iterator[bytes]:
    source.seek(0)
    zipped = source.read(2) == _GZIP
    source.seek(0)
    plain = gzip.GzipFile(mode="rb", fileobj=source) if zipped else source
    try:
        while line := plain.readline(export_format.MAX_LINE_BYTES + 1):
            yield line
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InvalidInput(f"the export is damaged or cut short: {error}") from None


def _pieces(source: IO[bytes], scope: str | None) -> Iterator[bytes]:
    """Each starts with the export's first line."""
    piece: list[bytes] = []
    size = 0
    for raw, line in export_format.checked(_lines(source)):
        if isinstance(line, Start):
            piece = [raw]
        elif isinstance(line, MemoryLine | Forgotten | ScopeEnd) and scope in (None, line.scope):
            piece.append(raw)
            size += len(raw)
        if size >= _PIECE_BYTES or isinstance(line, End):
            yield b"\n".join(piece)
            piece, size = piece[:1], 0


@contextmanager
def _file_errors(path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"{path or 'standard input'}: {error.strerror or error}") from None

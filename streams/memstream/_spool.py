"""Events that wait on disk for the server. Any number of processes may share one spool."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from memstream._sending import Sending
from memstream._transport import SyncTransport
from memstream.errors import SetupError
from memstream.events import Event
from memstream.files import private, user_folder
from memstream.importers.base import digest
from memstream.redaction import redact_event

MAX_BYTES = 256 << 20
OWN_SERVER = "own server"
"""In place of a URL, for events that go only to a local server that proves to be this user's."""
_VERSION = 1
_BATCH_BYTES = 1 << 20
# A file takes at least a block, which also bounds their number.
_MIN_FILE_BYTES = 4096

Report = Callable[[str], None]


class Spool:
    """One JSON file a batch, named by its time. Each appears whole, or not at all."""

    def __init__(self, url: str, api_key: str | None, root: Path | None = None) -> None:
        # The key names the tenant, and no event may be delivered to another's.
        self.folder = (root or user_folder() / "spool") / digest(url, api_key or None)

    def add(self, events: Sequence[Event]) -> None:
        """Raises OSError, also when the spool is full."""
        masked = [redact_event(event)[0].to_json() for event in events]
        data = orjson.dumps({"version": _VERSION, "events": masked})
        if sum(map(_size, self._files())) + len(data) > MAX_BYTES:
            raise OSError(f"the spool is full ({MAX_BYTES >> 20} MiB in {self.folder})")
        draft = private(self.folder) / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.tmp"
        try:
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(draft.with_suffix(".json"))
        finally:
            draft.unlink(missing_ok=True)

    def is_empty(self) -> bool:
        return next(self.folder.glob("*.json"), None) is None

    def drain(
        self,
        client: SyncTransport,
        report: Report,
        first: Callable[[], object] = lambda: None,
        *,
        wait_s: float = 0,
    ) -> None:
        """Send everything, oldest first, unless another is at it for `wait_s`.

        Raises as `send` does. A file goes only once the server has its events, so a crash costs a
        harmless repeat.
        """
        if self.is_empty():
            return
        with suppress(Timeout), FileLock(self.folder / "lock", timeout=wait_s):
            first()
            while files := self._files():
                for batch, events in _batches(files, report):
                    send(client, events, report, live=False)
                    for file in batch:
                        file.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))


def send(
    client: SyncTransport, events: Sequence[Any], report: Report, *, live: bool = True
) -> None:
    """Events that have waited are not `live`: they must not undo a forget that came since."""
    rejected = Sending(events, None, revive=live, exact=False).run(client).rejected
    if rejected:
        report(f"the server refused {len(rejected)} event(s): {rejected[0].error}")


def _batches(files: list[Path], report: Report) -> Iterator[tuple[list[Path], list[Any]]]:
    batch: list[Path] = []
    events: list[Any] = []
    size = 0
    for file in files:
        try:
            events += _read(file)
        except (ValueError, KeyError, TypeError):
            report(f"set aside a damaged file: {file.replace(file.with_suffix('.damaged'))}")
            continue
        batch.append(file)
        size += _size(file)
        if size >= _BATCH_BYTES:
            yield batch, events
            batch, events, size = [], [], 0
    if batch:
        yield batch, events


def _read(file: Path) -> list[Any]:
    stored = orjson.loads(file.read_bytes())
    if stored["version"] > _VERSION:
        raise SetupError(f"{file} was written by a newer memstream; upgrade to send it")
    return list(stored["events"])


def _size(file: Path) -> int:
    try:
        return max(file.stat().st_size, _MIN_FILE_BYTES)
    except FileNotFoundError:  # Someone has just sent it.
        return 0

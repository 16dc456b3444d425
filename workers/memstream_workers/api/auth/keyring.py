"""The keys that a running server honours, kept current from their file."""

import logging
import os
import time

from memstream.errors import SetupError
from memstream_workers.api.auth.access import Access
from memstream_workers.api.auth.keyfile import ApiKey, fingerprint, read_keys

logger = logging.getLogger(__name__)

# Looking at the file costs more than the rest of the guard, so a burst of requests shares a look.
LOOK_EVERY_S = 0.02


class Keyring:
    """Once keys are required they stay so: a file that is lost or damaged admits nobody."""

    def __init__(self, access: Access) -> None:
        self._path = access.keys_path
        self.required = access.keys_named
        self.problem: str | None = None
        self._keys: dict[str, ApiKey] = {}
        self._ever_held: set[str] = set()
        self._stamp: tuple[int, ...] | None = None
        self._look_at = 0.0

    def find(self, secret: bytes) -> ApiKey | None:
        # The look-up is by hash, so its timing says nothing of any key.
        return self._keys.get(fingerprint(secret))

    def is_revoked(self, secret: bytes) -> bool:
        """The file keeps no revoked keys, so this knows only those that it has seen there."""
        hashed = fingerprint(secret)
        return self.problem is None and hashed in self._ever_held and hashed not in self._keys

    def refresh(self) -> None:
        if (now := time.monotonic()) < self._look_at:
            return
        self._look_at = now + LOOK_EVERY_S
        try:
            # This follows links, which is how Kubernetes swaps a secret.
            found = os.stat(self._path)  # noqa: PTH116
            stamp = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        except (FileNotFoundError, NotADirectoryError):
            if not self.required:
                return
            stamp = None
        except OSError:
            stamp = None
        if stamp is None or stamp != self._stamp:
            self.required = True
            self._load(stamp)

    def _load(self, stamp: tuple[int, ...] | None) -> None:
        try:
            keys = {key.sha256: key for key in read_keys(self._path)}
        except SetupError as error:
            if str(error) != self.problem:
                logger.error("refusing every request: %s", error)
            self._keys, self._stamp, self.problem = {}, None, str(error)
            return
        if keys != self._keys or self._stamp is None:
            logger.info("API keys in force: %d", len(keys))
        self._keys, self._stamp, self.problem = keys, stamp, None
        self._ever_held.update(keys)

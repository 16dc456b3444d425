"""The server that the hook and `memstream mcp` talk to, started on demand if none is named."""

import fcntl
import os
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from memstream import owner
from memstream.errors import SetupError, Unavailable
from memstream.files import private, user_folder

_MAX_LOG_BYTES = 4 << 20
_PROOF_TIMEOUT_S = 10


class Stranger(Unavailable):
    """What listens on the local port has not shown that it is this user's server."""


class Server:
    def __init__(self, serve_command: Sequence[str] | None) -> None:
        named = os.environ.get("MEMSTREAM_URL")
        self.on_demand = not named and serve_command is not None
        """A server that the user named is theirs: one of ours in its place would split memory."""
        self.is_named = bool(named)
        self.url = (named or owner.local_url()).rstrip("/")
        self.log_file = user_folder() / "server.log"
        self._serve_command = serve_command or ()
        try:
            parts = urlsplit(self.url)
            self._address = parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]
        except (ValueError, KeyError):
            raise SetupError(f"{self.url} is not a URL such as http://127.0.0.1:8700") from None
        self.is_loopback = parts.hostname in (owner.LOOPBACK, "localhost", "::1")

    def is_down(self) -> bool:
        """Answers at once, so only for this machine. The server listens only when it is ready."""
        if not self.is_loopback:
            return False
        try:
            socket.create_connection(self._address, timeout=0.2).close()
        except OSError:
            return True
        return False

    def verify(self) -> None:
        """Raises Unavailable unless the user named the server, or it proves to be theirs.

        Call it just before anything is sent, since any user may take a port that has come free.
        """
        if self.is_named:
            return
        port = self._address[1]
        try:
            if owner.is_own_server((owner.LOOPBACK, port), _PROOF_TIMEOUT_S):
                return
        except OSError as error:
            raise Unavailable(f"cannot reach memstream at {self.url} ({error}).") from None
        raise Stranger(
            f"the server on port {port} did not prove that it is yours, so it is sent nothing, and "
            "events are spooled on disk. If it is an older memstream, restart it. Otherwise set "
            "MEMSTREAM_PORT to a free port, or MEMSTREAM_URL to trust this server."
        )

    def ensure(self) -> None:
        """Start the server unless it is running, starting, or not ours. Does not wait for it."""
        if not (self.on_demand and self.is_down()):
            return
        folder = private(user_folder())
        # Callers take turns here, so that a look at the other lock is not mistaken for a server.
        with (folder / "start.lock").open("ab") as turn, (folder / "server.lock").open("ab") as own:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if _take(own.fileno()):
                self._spawn(folder, own.fileno())

    def wait(self, timeout_s: float) -> bool:
        """Whether it is up, after waiting for as long as one of ours is still starting."""
        deadline = time.monotonic() + timeout_s
        while self.is_down():
            if not (self.on_demand and time.monotonic() < deadline and self._is_alive()):
                return False
            time.sleep(0.1)
        return True

    def _is_alive(self) -> bool:
        folder = private(user_folder())
        with (folder / "start.lock").open("ab") as turn, (folder / "server.lock").open("ab") as own:
            fcntl.flock(turn, fcntl.LOCK_EX)
            return not _take(own.fileno())

    def _spawn(self, folder: Path, lock: int) -> None:
        import subprocess

        data = folder / Path(os.environ.get("MEMSTREAM_DATA") or "data").expanduser()
        flags = ["--host", owner.LOOPBACK, "--port", str(self._address[1]), "--data", str(data)]
        flags.append("--owner-only")
        if self.log_file.exists() and self.log_file.stat().st_size > _MAX_LOG_BYTES:
            self.log_file.replace(folder / "server.log.1")
        with self.log_file.open("ab") as log:
            # The server inherits the lock, which is thus held exactly as long as it lives.
            server = subprocess.Popen(
                [*self._serve_command, *flags],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
            )
        (folder / "server.pid").write_text(f"{server.pid}\n")


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

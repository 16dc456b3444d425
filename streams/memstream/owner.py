"""How a user's programs and that user's server on this machine recognise each other.

Any user of a machine can call a loopback port, and can listen on one that is free. So both sides
show that they can read the *owner's key*, a private file, and neither ever sends the key:

- A server answers a caller's random challenge with a `proof`.
- A server that admits only its owner names its *run*, which is random at each start, when it
  refuses a request. The caller repeats the request with that run's `token`.

Both are signed together with the server's address, so they are of no use when passed on from
another port. The hook imports this module, so it uses only the standard library.
`typescript/src/owner.ts` makes the same token.
"""

import os
from pathlib import Path
from urllib.parse import urlsplit

from memstream.files import private, restrict, user_folder

LOOPBACK = "127.0.0.1"
CHALLENGE_HEADER = "memstream-challenge"
PROOF_HEADER = "memstream-proof"
RUN_HEADER = "memstream-run"

Address = tuple[str, int]


def local_url() -> str:
    """Where this user's server is, unless they name another."""
    port = os.environ.get("MEMSTREAM_PORT", "")
    # Kubernetes sets this variable to a URL if a service is called memstream.
    return f"http://{LOOPBACK}:{port if port.isdecimal() else 8700}"


def local_address(url: str) -> Address | None:
    """None unless the URL is of this machine.

    `localhost` also stands for ::1, where someone else may listen on the same port. So whatever
    is signed goes to the address that is returned here, and not to the name.
    """
    try:
        parts = urlsplit(url)
        is_local = parts.scheme == "http" and parts.hostname in (LOOPBACK, "localhost")
        return (LOOPBACK, parts.port or 80) if is_local else None
    except ValueError:
        return None


def key_file() -> Path:
    return user_folder() / "key"


def read_key() -> str | None:
    try:
        return key_file().read_text("ascii").strip() or None
    except (OSError, ValueError, RuntimeError):  # The last is for a user with no home.
        return None


def ensure_key() -> str:
    """The owner's key, made if there is none. Raises OSError."""
    import fcntl

    file = key_file()
    private(file.parent)
    with os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "wb") as stream:
        # Hooks run side by side, and must all end up with one key.
        fcntl.flock(stream, fcntl.LOCK_EX)
        restrict(file)
        if (key := read_key()) is None:
            key = _as_key(os.urandom(28).hex())
            stream.truncate()
            stream.write(f"{key}\n".encode())
    return key


def proof(key: str, address: Address, challenge: str) -> str:
    return _sign(key, "server", address, challenge)


def token(key: str, address: Address, run: str) -> str:
    """It stands for the key at one address, until that server stops."""
    return _as_key(_sign(key, "client", address, run))


def token_for(address: Address, run: str | None) -> str | None:
    """The answer to a refusal, if it named a run and this user has a key."""
    return token(key, address, run) if run and (key := read_key()) else None


def is_own_server(address: Address, timeout_s: float) -> bool:
    """Sends only a random number. Raises OSError if nothing answers."""
    from http.client import HTTPConnection, HTTPException

    key, challenge = ensure_key(), os.urandom(16).hex()
    connection = HTTPConnection(*address, timeout=timeout_s)
    try:
        connection.request("GET", "/healthz", headers={CHALLENGE_HEADER: challenge})
        with connection.getresponse() as response:
            return response.getheader(PROOF_HEADER) == proof(key, address, challenge)
    except ConnectionError:  # A hang-up is also an HTTPException, but says nothing of who it was.
        raise
    except HTTPException:
        return False
    finally:
        connection.close()


def _sign(key: str, side: str, address: Address, nonce: str) -> str:
    import hmac

    message = f"{side} {address[0]}:{address[1]} {nonce}"
    return hmac.new(key.encode(), message.encode(errors="replace"), "sha256").hexdigest()


def _as_key(digits: str) -> str:
    """In the shape of an API key, which masking knows."""
    return f"msk_{digits[:8]}_{digits[8:56]}"

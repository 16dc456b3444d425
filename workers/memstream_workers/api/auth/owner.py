"""The server's side of `memstream.owner`."""

import hmac
import secrets

from starlette.types import Scope

from memstream import owner
from memstream.errors import SetupError


class Owner:
    """Recognises the user who runs this server. Their key's file is read each time it is needed."""

    def __init__(self) -> None:
        self.run = secrets.token_hex(16)
        try:
            owner.ensure_key()
        except (OSError, RuntimeError) as error:
            raise SetupError(f"cannot keep the owner's key: {error}") from None

    def admits(self, secret: bytes, scope: Scope) -> bool:
        """Our clients send this run's token. Other programs can only send the key itself."""
        if (key := owner.read_key()) is None:
            return False
        accepted = key, owner.token(key, _address(scope), self.run)
        return any(hmac.compare_digest(secret, each.encode()) for each in accepted)


def proof_for(scope: Scope, challenge: str) -> str | None:
    """Any server gives one, so that a hook also uses a server that its user started by hand."""
    key = owner.read_key()
    return key and owner.proof(key, _address(scope), challenge)


def _address(scope: Scope) -> owner.Address:
    """Of our end of the connection. A caller can put anything in the Host header."""
    host, port = scope["server"]
    return host, port

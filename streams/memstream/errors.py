"""Every error that memstream raises on purpose, sorted by what the caller does next."""


class MemstreamError(Exception):
    """The root of the tree."""


class InvalidInput(MemstreamError, ValueError):
    """The request or event is wrong. Sending it again will not help."""


class NotFound(MemstreamError):
    """The thing named does not exist."""


class Conflict(MemstreamError):
    """Someone else changed it first. Read it again, then decide."""


class CursorExpired(MemstreamError):
    """The change feed no longer holds all that came after this cursor."""


class Denied(MemstreamError):
    """The API key is missing, unknown or not allowed to do this."""


class Unavailable(MemstreamError):
    """A service is down, full or too slow. Trying again is safe."""

    retry_after_s: float | None = None
    """How long the server asked its callers to wait, if it did."""


class SetupError(MemstreamError):
    """The process cannot run as configured. An operator has to act."""


def needs_extra(name: str) -> str:
    """We are on no package index, so our name there would be a stranger's package."""
    return f"this needs an extra; in memstream's checkout, run pip install './streams[{name}]'"

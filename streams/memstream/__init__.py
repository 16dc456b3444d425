"""Long-term memory for AI agents: what producers and readers import."""

from memstream.errors import (
    Conflict,
    Denied,
    InvalidInput,
    MemstreamError,
    NotFound,
    SetupError,
    Unavailable,
)

# `memstream hook` runs at every step of an agent, and cannot wait for pydantic, httpx or `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memstream.client import AsyncClient, Client
    from memstream.events import Event
else:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(__import__(_LAZY[name], fromlist=[name]), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *_LAZY})


_LAZY = {
    "AsyncClient": "memstream.client",
    "Client": "memstream.client",
    "Event": "memstream.events",
}

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "Denied",
    "Event",
    "InvalidInput",
    "MemstreamError",
    "NotFound",
    "SetupError",
    "Unavailable",
]

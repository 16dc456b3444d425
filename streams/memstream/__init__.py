"""Long-term memory for AI agents: what producers and readers import."""

from memstream._lazy import export_lazily
from memstream._version import VERSION
from memstream.errors import (
    Conflict,
    CursorExpired,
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
    export_lazily(globals(), {"AsyncClient": "client", "Client": "client", "Event": "events"})

__version__ = VERSION

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "CursorExpired",
    "Denied",
    "Event",
    "InvalidInput",
    "MemstreamError",
    "NotFound",
    "SetupError",
    "Unavailable",
]

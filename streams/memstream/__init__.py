"""Long-term memory for AI agents: what producers and readers import."""

from memstream.client import AsyncClient, Client
from memstream.errors import (
    Conflict,
    Denied,
    InvalidInput,
    MemstreamError,
    NotFound,
    SetupError,
    Unavailable,
)
from memstream.events import Event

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

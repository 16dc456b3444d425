"""Whether each role of this process is making progress, which readiness depends on.

A role reports each time that it finishes some work or finds none. One that hangs, or fails again
and again, stops reporting, whatever the cause.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_S = {"ingest": 60, "intake": 60}
_BACKGROUND_PATIENCE_S = 900
"""One step of a background role may rewrite a whole scope, or wait for a language model."""

_deadlines: dict[str, float] = {}


@contextmanager
def watching(role: str, rest_s: float = 0) -> Iterator[None]:
    """Around a role's whole life."""
    _deadlines[role] = 0
    made(role, rest_s)
    try:
        yield
    finally:
        _deadlines.pop(role, None)


def made(role: str, rest_s: float = 0) -> None:
    """`rest_s` is how long the role means to sleep before its next step."""
    if role in _deadlines:
        _deadlines[role] = time.monotonic() + rest_s + _PATIENCE_S.get(role, _BACKGROUND_PATIENCE_S)


def stalled() -> list[str]:
    return [role for role, deadline in _deadlines.items() if deadline < time.monotonic()]

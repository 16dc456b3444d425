"""Keeping one input's failure away from everyone else.

An error calls for one of three things. After `Unavailable`, the work is tried again. After
`SetupError`, the process stops until an operator acts. Any other error is a *fault*: the input at
hand provoked it and would do so again, so that input is set aside and the role goes on.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import LRUCache

from memstream.errors import MemstreamError, SetupError, Unavailable
from memstream_workers.support import metrics

logger = logging.getLogger(__name__)

_FIRST_REST_S, _LONGEST_REST_S = 5, 900
_MOST_SCOPES = 10_000


class Rejected(SetupError):
    """A store refuses one request for what it holds. It is a fault if an input was at hand."""


def is_fault(error: Exception) -> bool:
    return isinstance(error, Rejected) or not isinstance(error, Unavailable | SetupError)


def reason_of(error: Exception) -> str:
    """A library's error may quote a user's text, so only its type is given."""
    return str(error) if isinstance(error, MemstreamError) else f"it raised {type(error).__name__}"


def report(role: str, what: str, error: Exception) -> None:
    metrics.SET_ASIDE.labels(role).inc()
    logger.warning("%s set aside %s: %s", role, what, reason_of(error), exc_info=error)


class RestingScopes:
    """The keys of the scopes that a role has set aside. Each new failure doubles a scope's rest."""

    def __init__(self, role: str) -> None:
        self._role = role
        self._rests: LRUCache[str, tuple[float, float]] = LRUCache(_MOST_SCOPES)
        """By key: when the scope's latest rest ends, and how long that rest is."""

    def __contains__(self, scope_key: object) -> bool:
        rest = self._rests.get(scope_key) if isinstance(scope_key, str) else None
        return rest is not None and rest[0] > time.time()

    def keys(self) -> set[str]:
        return {key for key in list(self._rests) if key in self}

    def add(self, scope_key: str, error: Exception) -> None:
        last_s = self._rests.get(scope_key, (0, 0))[1]
        rest_s = min(max(2 * last_s, _FIRST_REST_S), _LONGEST_REST_S)
        self._rests[scope_key] = time.time() + rest_s, rest_s
        report(self._role, f"the scope {scope_key} for {rest_s:.0f} s", error)

    @contextmanager
    def on_fault(self, scope_key: str) -> Iterator[None]:
        """Around work on one scope. A fault ends only that work, and other errors pass through."""
        try:
            yield
        except Exception as error:
            if not is_fault(error):
                raise
            self.add(scope_key, error)
        else:
            self._rests.pop(scope_key, None)

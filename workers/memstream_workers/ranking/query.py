"""What a search asks for, and what it gets."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Memory, Vectors
from memstream_workers.index.bodies import VectorKind
from memstream_workers.index.columns import Floats
from memstream_workers.ranking.calibration import DEFAULT, QUICK, Calibration

_HEAD_CHARS = 4000


@dataclass(frozen=True, slots=True)
class Query:
    """Times are epoch seconds. None stands for an absent filter."""

    text: str
    now: float
    """The reference for time phrases and the half-life."""
    limit: int = 10
    since: float | None = None
    """Inclusive, as is `until`."""
    until: float | None = None
    session: str | None = None
    kinds: Collection[str] | None = None
    roles: Collection[str] | None = None
    layers: Collection[str] | None = None
    agent: str | None = None
    tool: str | None = None
    actor: str | None = None
    metadata: Mapping[str, Any] | None = None
    """A filter, as `domain.filters` reads it."""
    where: Callable[[Memory], bool] | None = None
    """A filter that the others cannot express. It is shown no vectors."""
    min_relevance: float | None = None
    half_life_s: float | None = None
    deep: Vectors | None = None
    """The text's vector, from the model that made the memories' vectors."""
    calibration: Calibration = DEFAULT
    """That model's."""
    clock: float = field(default_factory=time.time)
    """The wall clock, which decides what has expired."""
    zone: tzinfo = UTC
    """Where the caller's days begin."""

    @property
    def head(self) -> str:
        """As much of the text as is read."""
        return self.text[:_HEAD_CHARS]

    def calibrated(self, kind: VectorKind, cosines: Floats) -> Floats:
        return (self.calibration if kind == "deep" else QUICK)(cosines)

    def at_any_time(self) -> "Query":
        return replace(self, since=None, until=None)

    def covers(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of these lie between `since` and `until`."""
        since = -np.inf if self.since is None else self.since
        return (since <= times) & (times <= (np.inf if self.until is None else self.until))


@dataclass(frozen=True, slots=True)
class Ranked:
    index: int
    """Which of the indexes holds the memory."""
    memory: Memory
    score: float
    """Orders the hits of one search."""
    relevance: float
    """From 0 to 1, and comparable between searches."""
    span: tuple[int, int] | None
    """The matching passage of a long text, in characters."""
    signals: dict[str, float]
    """Each signal's part of the score. They add up to it."""
    via: tuple[str, ...] = ()
    """The identifiers that lead from the query to it, if it was reached along a thread."""

"""What an excerpt cannot tell of the scope that it was taken from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Moments(NamedTuple):
    size: float = 0
    total: float = 0
    squares: float = 0

    @property
    def mean(self) -> float:
        return self.total / max(self.size, 1)


@dataclass(frozen=True)
class Whole:
    """For one query. With it, an excerpt's memories score as they would among all the others."""

    text: str
    memories: int
    actors: Collection[str]
    holding: Mapping[int, int]
    """How many chunks hold each of the query's terms."""
    moments: Mapping[str, Moments]
    """Of the measures that `scoring` compares with their mean, by the names that it gives them."""
    sessions: Mapping[str, float]
    """The BM25 of the excerpt's sessions."""
    turns: Mapping[str, int]
    """By key, how many turns of its session come before each of the excerpt's."""

"""What callers have said of a memory. `Vote` is a stored format, and holds none of their text."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Verdict = Literal["helpful", "useless", "wrong"]

MAX_VOTES = 16
"""For each memory. Older ones lapse, so a reputation can be lost and won back."""
MAX_SIGN_BYTES = 128

# By verdict: without a query, and with one. What is wrong is so whatever was asked.
_WEIGHTS = {"helpful": (1.0, 0.5), "useless": (-1.0, -0.1), "wrong": (-2.0, -2.0)}


class Vote(Struct, frozen=True, array_like=True, gc=False):
    verdict: Verdict
    quick: bytes = b""
    """The `sign_bits` of the query's quick vector, if a query was given."""
    deep: bytes = b""


def sign_bits(vector: NDArray[np.float32]) -> bytes:
    """A bit for the sign of each dimension: enough to know a like query again."""
    return np.packbits(vector > 0).tobytes()[:MAX_SIGN_BYTES]


def with_vote(votes: Sequence[Vote], new: Vote) -> tuple[Vote, ...]:
    """A query has one vote, its latest, so sending it again changes nothing."""
    kept = [vote for vote in votes if not new.quick or vote.quick != new.quick]
    return (*kept, new)[-MAX_VOTES:]


def reputation(votes: Sequence[Vote]) -> float:
    """Between -1 and 1, however many votes there are."""
    total = sum(_WEIGHTS[vote.verdict][bool(vote.quick)] for vote in votes)
    return total / (1 + abs(total))

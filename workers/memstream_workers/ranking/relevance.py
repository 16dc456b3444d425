"""Relevance: how surely a memory bears on a query, on one scale for every model and scope.

A memory's *evidence* is its calibrated cosine, plus something for the keywords that it holds.
The best of many unrelated memories has some evidence by chance, and more in a larger scope. That
much is the *bar*, and a memory that just reaches it has a relevance of `FLOOR`.
"""

import math

import numpy as np

from memstream_workers.index.columns import Floats

FLOOR = 0.3
"""By default, a context leaves out what has less."""

_PER_RARITY, _PER_SESSION_BM25, _MOST_FOR_KEYWORDS = 0.02, 0.025, 0.4
_FOR_ALL_KEYWORDS = 0.3
_BY_CHANCE, _LONG_RARITY = 0.12, 70
"""What some conversation gains by chance from a message whose IDFs add up to this much."""
_BARS = (0.3, 0.7)
_WIDTH = 0.09
"""This much more evidence multiplies the odds by e."""


def keyword_evidence(coverage: Floats, rarity: float, session_bm25: Floats) -> Floats:
    """From the share of the query's keywords that each memory holds, and the sum of their IDFs.

    A conversation on a matter spreads its words over many turns, so each turn may count those of
    its session instead. Every text holds a few words of a long message, and those do not count.
    """
    by_text = _PER_RARITY * rarity * (coverage - 2 * min(float(coverage.mean()), 0.1))
    by_session = _PER_SESSION_BM25 * (session_bm25 - 0.5 * float(session_bm25.mean()))
    rare = np.clip(np.maximum(by_text, by_session), 0, _MOST_FOR_KEYWORDS)
    by_chance = _BY_CHANCE * min(rarity / _LONG_RARITY, 1)
    evidence: Floats = rare + _FOR_ALL_KEYWORDS * np.square(coverage) - by_chance
    return evidence


def bar(memories: int) -> float:
    """The largest of n draws grows with the root of log n. The line was fitted by experiment."""
    return min(max(0.26 * math.sqrt(2 * math.log(memories + 1)) - 0.37, _BARS[0]), _BARS[1])


def relevance_of(margin: Floats) -> Floats:
    """From 0 to 1, for evidence that exceeds the bar by this much."""
    odds = FLOOR / (1 - FLOOR) * np.exp(np.clip(margin / _WIDTH, -30, 30))
    relevance: Floats = (odds / (1 + odds)).astype(np.float32, copy=False)
    return relevance

"""The periods that a query names, and how they weigh against the rest of a score."""

import numpy as np

from memstream_workers.index.columns import Floats, Ints
from memstream_workers.text.timephrases import FOREVER_S, Period

ALIKE = 0.85
"""One memory matches as well as another if it has this share of its cosine."""
LEADERS, ROUGHLY_ALIKE, SLACK = 5, 0.7, 0.1
"""The first few of a period need only that share, less the slack. They are few so that a better
match stays in sight when the asker has the time wrong."""

_DAY_S = 86400
_STEP = 0.01


def closeness(named: list[Period], times: Floats) -> Floats:
    """One inside any of the periods, and fading outside them."""
    found = np.zeros(len(times), np.float32)
    for start, end in named:
        # "Before" and "since" draw a line, and nothing fades beyond it.
        if end - start < FOREVER_S / 2:
            tail_s = min(max(end - start, _DAY_S) * 2, 5 * _DAY_S)
            near = np.flatnonzero((start - 5 * tail_s < times) & (times < end + 20 * tail_s))
            # Things are told after they happen, more often than before.
            away_s = 4 * np.maximum(start - times[near], 0) + np.maximum(times[near] - end, 0)
            found[near] = np.maximum(found[near], 0.75 * np.exp(-away_s / tail_s))
        found[(start <= times) & (times < end)] = 1
    return found


def period_signal(
    inside: Ints, outside: Ints, earned: Floats, match: Floats, speaker: Floats
) -> dict[int, float]:
    """Lifts each memory inside a period above those outside it that match no better.

    Scores are relative to the pool, so among memories that are all alike, chance differences grow
    as large as real ones. No fixed weight could outrank them, but the cosines in `match` show them
    for what they are. `inside` is best first, and those lifted to one place keep that order.
    """
    leads = np.arange(len(inside))[:, None] < LEADERS
    needed = np.where(leads, ROUGHLY_ALIKE * match[outside] - SLACK, ALIKE * match[outside])
    rivals = match[inside, None] >= needed
    rivals &= speaker[inside, None] >= speaker[outside]
    highest = np.where(rivals, earned[outside], -np.inf).max(axis=1, initial=-np.inf)
    lifts = highest + _STEP * np.linspace(2, 1, len(inside)) - earned[inside]
    return {at: lift for at, lift in zip(inside.tolist(), lifts.tolist(), strict=True) if lift > 0}

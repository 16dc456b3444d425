"""How far callers' feedback moves a score. Being returned moves nothing."""

from collections.abc import Sequence

import numpy as np

from memstream_workers.domain.feedback import MAX_SIGN_BYTES, Vote, reputation
from memstream_workers.domain.memory import Vectors
from memstream_workers.index.columns import Floats, Ints
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query
from memstream_workers.text.quick import quick_embedder

PRAISE, BLAME = 0.1, 0.6
"""The most of its own score that a memory's reputation adds or takes, for any query."""
SAME_QUERY = 0.25
"""The most that votes on a like query add or take, as a fraction of the best score."""
QUICK_LIKENESS, DEEP_LIKENESS = (0.85, 0.97), (0.8, 0.95)
"""The cosines at which two queries begin to count as alike, and count as the same."""


def feedback_signal(
    pool: Pool, query: Query, judged: Ints, earned: Floats, best: float
) -> dict[int, float]:
    """What to add to the scores that the `judged` memories have `earned` by other signals."""
    if not len(judged):
        return {}
    each = [entry.header.votes for entry in pool.entries(judged)]
    # What helped with one query says nothing of another. What is wrong is so for all.
    general_votes = ([v for v in votes if not v.quick or v.verdict == "wrong"] for votes in each)
    reputations = np.array(list(map(reputation, general_votes)))
    general = np.where(reputations > 0, PRAISE, BLAME) * reputations * np.maximum(earned, 0)

    votes = [vote for own in each for vote in own]
    owners = np.repeat(np.arange(len(each)), list(map(len, each)))
    weights = _likeness(votes, query) * [1 if v.verdict == "helpful" else -1 for v in votes]
    # Only the most alike query on each side counts, so that vague likenesses do not add up.
    helped, failed = np.zeros(len(each)), np.zeros(len(each))
    np.maximum.at(helped, owners, weights)
    np.minimum.at(failed, owners, weights)
    signal = general + SAME_QUERY * best * (helped + failed)
    return dict(zip(judged.tolist(), signal.tolist(), strict=True))


def _likeness(votes: Sequence[Vote], query: Query) -> Floats:
    """How like this query each vote's was, from 0 to 1.

    A vote keeps the sign bits of its query's vectors. If another deep model made those, the
    quick vector alone decides.
    """
    quick = quick_embedder().embed([query.head])[0]
    likeness = np.interp(_cosines([vote.quick for vote in votes], quick), QUICK_LIKENESS, (0, 1))
    if query.deep is not None:
        cosines = _cosines([vote.deep for vote in votes], query.deep)
        likeness = np.maximum(likeness, np.interp(cosines, DEEP_LIKENESS, (0, 1)))
    return np.asarray(likeness)


def _cosines(signs: Sequence[bytes], vector: Vectors) -> Floats:
    """Estimates, and zero for bits of another size."""
    vector = vector[: 8 * MAX_SIGN_BYTES]
    size = -(-len(vector) // 8)
    usable = [number for number, each in enumerate(signs) if len(each) == size]
    packed = np.frombuffer(b"".join(signs[number] for number in usable), np.uint8)
    bits = np.unpackbits(packed.reshape(-1, size), axis=1, count=len(vector))
    cosines = np.zeros(len(signs))
    cosines[usable] = (2 * bits.astype(np.float32) - 1) @ vector
    return cosines / max(float(np.abs(vector).sum()), 1e-9)

"""Search: the best memories of some scopes, in one ranking."""

from collections.abc import Sequence

import numpy as np

from memstream_workers.embedding.chunks import chunk_spans
from memstream_workers.search.index import Index
from memstream_workers.search.pool import Pool
from memstream_workers.search.query import Query, Ranked
from memstream_workers.search.scoring import score

__all__ = ["Ranked", "rank"]


def rank(indexes: Sequence[Index], query: Query) -> list[Ranked]:
    if not indexes:
        return []
    pool = Pool(indexes, query)
    if not len(pool):
        return []
    s = score(pool, query)
    at = np.flatnonzero(pool.wanted(query) & (s.relevance >= (query.min_relevance or 0)))
    at = at[np.argsort(-s.total[at], kind="stable")]
    total = s.total.copy()
    if s.spread:
        seen = {}
        for a in at[:300]:
            k = pool.sessions[a]
            total[a] -= s.spread * seen.get(k, 0) ** 0.5
            seen[k] = seen.get(k, 0) + 1
        at = at[:300]
        at = at[np.argsort(-total[at], kind="stable")]
    out = []
    for a in at[: query.limit]:
        m = pool.memory(a)
        span = None
        if len(m.content.text) > 2000:
            spans = chunk_spans(m.content.text)
            f = pool.first_chunks[a]
            span = spans[int(s.chunks[f : f + len(spans)].argmax())]
        out.append(
            Ranked(
                int(pool.source[a]),
                m,
                float(total[a]),
                float(s.relevance[a]),
                span,
                {k: float(v[a]) for k, v in s.signals.items()},
            )
        )
    return out

"""Search: the best memories of some scopes, in one ranking."""

from collections.abc import Sequence

import numpy as np

from memstream_workers.domain.chunks import Span, chunk_spans
from memstream_workers.index.index import Index
from memstream_workers.index.postings import Ints
from memstream_workers.ranking.echoes import Echoes
from memstream_workers.ranking.feedback import feedback_signal
from memstream_workers.ranking.pool import Floats, Mask, Pool
from memstream_workers.ranking.query import Query, Ranked
from memstream_workers.ranking.rescoring import SIZE, WEIGHTS, Shortlist, Weights
from memstream_workers.ranking.scoring import MAX_QUERY_CHARS, Scores, score, summed
from memstream_workers.ranking.threads import Thread
from memstream_workers.text.identifiers import exact_pattern, identifiers, is_lookup

LONG_TEXT_CHARS = 2000
"""A hit on a longer text names its matching passage."""

_SPREAD_AMONG = 500
_LINKED_RELEVANCE = 0.7


def rank(indexes: Sequence[Index], query: Query) -> list[Ranked]:
    """Up to `query.limit` hits, best first. A blank query gives the newest memories."""
    if not indexes:
        return []
    ranking = Ranking(indexes, query)
    return [ranking.hit(at) for at in ranking.best(ranking.wanted & ranking.relevant, query.limit)]


class Ranking:
    """One query's scores for a pool. Valid until one of the indexes changes."""

    def __init__(self, indexes: Sequence[Index], query: Query, weights: Weights = WEIGHTS) -> None:
        self.query = query
        self.pool = pool = Pool(indexes, query)
        self.wanted = pool.wanted(query)
        self.thread = Thread.of_question(pool, query.text)
        self.relevance = self._earned = self._lead = np.zeros(len(pool))
        self._repeats = np.zeros(len(pool))
        self._signals: dict[str, Floats] = {}
        self._scores = score(pool, query) if query.text.strip() and len(pool) else None
        self.shortlist: Shortlist | None = None
        if self._scores is not None:
            self._add_up(self._scores, weights)
        self.relevant: Mask = self.relevance >= (query.min_relevance or 0)
        if self._scores is not None:
            self.relevant &= (pool.column("size") > 0) | (pool.column("tool") > 0)

    def _add_up(self, scores: Scores, weights: Weights) -> None:
        pool, query, signals = self.pool, self.query, self._signals
        signals |= scores.signals
        first_look = summed(signals)
        listed = self._top(
            np.flatnonzero(self.wanted), first_look + self._lead_of(scores, first_look), SIZE
        )
        if len(listed):
            self.shortlist = Shortlist(pool, query, scores, listed)
            for name, part in self.shortlist.signals(weights).items():
                signals[name] = signals.get(name, 0) + part

        own, linked = summed(signals), self.thread.strengths()
        # What is linked to the subject goes before what only sounds like the query.
        signals["thread"] = linked * (max(own.max(), 1) - np.minimum(own, 0))
        echoes = Echoes(pool, query, scores, listed)
        self.relevance = echoes.relevance(np.maximum(scores.relevance, _LINKED_RELEVANCE * linked))
        earned = own + signals["thread"]
        signals["echo"] = echoes.signal(earned, self.relevance)
        # Last, so that callers can overrule every guess.
        signals["feedback"] = feedback_signal(pool, query, own + signals["echo"])
        self._earned = summed(signals)
        self._lead = signals["identifier"] = echoes.shared(self._lead_of(scores, self._earned))
        signals["spread"] = self._repeats

    def _lead_of(self, scores: Scores, earned: Floats) -> Floats:
        """Wider than the range of all other scores, for each identifier held."""
        if not (exact := scores.exact).any():
            return exact
        steps = 2 * exact / exact[exact > 0].min()
        if is_lookup(self.query.text):
            # What was done with it says more than a mention of it.
            steps += (exact > 0) & self.pool.labelled("kind", ["tool_call"])
        lead: Floats = steps * np.ceil(max(earned.max(), 0) - min(earned.min(), 0) + 1)
        return lead

    def best(self, among: Mask, limit: int) -> list[int]:
        """Places in the pool, best first."""
        total, spread = self._earned + self._lead, self._scores.spread if self._scores else 0
        at = self._top(np.flatnonzero(among), total, max(limit, _SPREAD_AMONG if spread else 0))
        if spread:
            # Each further hit from a session keeps less of its score, so other sessions get a say.
            sessions = self.pool.sessions[at]
            kept = (1.0 + _earlier_alike(sessions) * (sessions > 0)) ** -spread
            self._repeats[at] = (kept - 1) * np.maximum(self._earned[at], 0)
            at = self._top(at, total + self._repeats, limit)
        best: list[int] = at.tolist()
        return best

    def hit(self, at: int) -> Ranked:
        """Of a place that the latest call to `best` gave."""
        memory, link = self.pool.memory(at), self.thread.links.get(at)
        return Ranked(
            index=int(self.pool.source[at]),
            memory=memory,
            score=float(self._earned[at] + self._lead[at] + self._repeats[at]),
            relevance=float(self.relevance[at]),
            span=self.passage(at) if len(memory.content.text) > LONG_TEXT_CHARS else None,
            signals={name: float(part[at]) for name, part in self._signals.items() if part[at]},
            via=link.via if link and len(link.via) > 1 else (),
        )

    def passage(self, at: int) -> Span:
        """The memory's chunk that matches best."""
        text = self.pool.content(at).text
        spans, first = chunk_spans(text), self.pool.first_chunks[at]
        if self._scores is None:
            return spans[0]
        scores = self._scores.chunks[first : first + len(spans)].copy()
        if self._scores.exact[at]:
            for identifier in identifiers(self.query.text[:MAX_QUERY_CHARS]):
                search = exact_pattern(identifier).search
                scores += [10 * bool(search(text, *span)) for span in spans]
        return spans[int(scores.argmax())]

    def _top(self, at: Ints, total: Floats, limit: int) -> Ints:
        """Ties go to the more important memory, then to the newer."""
        times = self.pool.column("time")
        keys = total if self._scores else times
        if 0 < limit < len(at):
            at = at[keys[at] >= np.partition(keys[at], -limit)[-limit]]
        merit = () if self._scores is None else (self.pool.column("importance")[at], total[at])
        order = np.lexsort((at, times[at], *merit))
        return at[order[::-1][: max(limit, 0)]]


def _earlier_alike(groups: Ints) -> Ints:
    """For each value, how many equal ones come before it."""
    order = np.argsort(groups, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return counts

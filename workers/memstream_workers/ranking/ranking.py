"""Search: the best memories of some scopes, in one ranking.

The first stage scores every memory. The best of them are rescored with their texts. Then threads,
echoes and callers' feedback adjust a few scores, and exact identifiers go before everything.
"""

from collections.abc import Sequence

import numpy as np

from memstream_workers.domain.chunks import Span
from memstream_workers.index.columns import Floats, Ints, Mask
from memstream_workers.index.index import Index
from memstream_workers.ranking.echoes import Echoes
from memstream_workers.ranking.feedback import feedback_signal
from memstream_workers.ranking.first_stage import FirstStage, summed
from memstream_workers.ranking.periods import period_signal
from memstream_workers.ranking.pool import Pool, content_filter
from memstream_workers.ranking.query import Query, Ranked
from memstream_workers.ranking.relevance import relevance_of
from memstream_workers.ranking.rescoring import SIZE, WEIGHTS, Shortlist, Weights, brevity
from memstream_workers.ranking.threads import Thread
from memstream_workers.text.identifiers import exact_pattern, identifiers, is_lookup

LONG_TEXT_CHARS = 2000
"""A hit on a longer text names its matching passage."""

_CANDIDATES = 128
"""Where cosines are estimates, this many of the best get exact ones."""
_IN_PERIOD = 32
"""This many of the best from a period that the query names may be lifted."""
_MOST_JUDGED = 1000
_SPREAD_AMONG = 500
_LINKED_RELEVANCE = 0.7
_SAMPLE = 4096


def rank(indexes: Sequence[Index], query: Query) -> list[Ranked]:
    """Up to `query.limit` hits, best first. A blank query gives the newest memories."""
    if not indexes:
        return []
    ranking = Ranking(indexes, query)
    ranking.pool.load(best := ranking.best(ranking.wanted & ranking.relevant, query.limit))
    return list(map(ranking.hit, best))


class Ranking:
    """One query's scores for a pool. It is valid until one of the indexes changes."""

    def __init__(self, indexes: Sequence[Index], query: Query, weights: Weights = WEIGHTS) -> None:
        self.query = query
        self.pool = pool = Pool(indexes, query)
        self.thread = Thread.of_question(pool, query.text)
        self.shortlist: Shortlist | None = None
        self.relevance: Floats = np.zeros(len(pool), np.float32)
        self.margin: Floats = np.full(len(pool), -1, np.float32)
        """What each memory's own text makes of its relevance, before links and echoes."""
        self._first = FirstStage(pool, query) if query.text.strip() and len(pool) else None
        self._earned = self._total = self._first.total if self._first else pool.column("time")
        self._signals: dict[str, dict[int, float]] = {}
        """Those that come after the first stage, each by the places of the few that it touches."""
        self._unlisted = 0.0
        self.wanted = pool.wanted()
        """The memories that pass the filters. In a pool that is not exact, see `admit`."""
        self._unread = np.zeros(len(pool), bool)
        if content_filter(query) is not None:
            self.wanted, self._unread = self._unread, self.wanted
            self._admit_enough()
        if self._first is not None:
            self._add_up(self._first, weights)
        self.relevant: Mask = self.relevance >= (query.min_relevance or 0)
        if self._first is not None:
            self.relevant &= pool.remembered("has_words", lambda: _has_words(pool))

    def admit(self, places: Ints) -> None:
        """Read these memories, and add those that pass the filters on content to `wanted`.

        Reading a huge scope takes long, so at first only its likeliest hits are read.
        """
        places = places[self._unread[places]]
        self.wanted[places], self._unread[places] = self.pool.passing(places), False

    def _admit_enough(self) -> None:
        enough = len(self.pool) if self.pool.is_exact else self._candidates
        merit, passed, count = self._with_lead(self._earned), 0, 2 * enough
        self.admit(np.array(list(self.thread.links), np.intp))
        while self._unread.any() and passed < enough:
            self.admit(run := self._top(self._unread, merit, count))
            passed, count = passed + int(self.wanted[run].sum()), 4 * count

    @property
    def _candidates(self) -> int:
        return max(_CANDIDATES, self.query.limit * 5 // 4)

    def _add_up(self, first: FirstStage, weights: Weights) -> None:
        pool, query, among = self.pool, self.query, self.wanted
        if not pool.is_exact:
            best = self._top(self.wanted, self._with_lead(first.total), self._candidates)
            best = np.r_[best, self._best_in_period(first, self.wanted, first.total)]
            first.sharpen(best)
            among = np.zeros(len(pool), bool)
            among[best] = True
        listed = self._top(among, self._with_lead(first.total), SIZE)
        self._earned = earned = first.total.astype(np.float64)
        if len(listed) and brevity(first):
            self.shortlist = Shortlist(pool, query, first, listed)
            parts = self.shortlist.signals(weights)
            # The rest stay behind all of these, in the order that they had.
            self._unlisted = min(float(summed(parts).min()), 0)
            earned += self._unlisted
            earned[listed] = first.total[listed] + summed(parts)
            for name, part in parts.items():
                self._signals[name] = dict(zip(listed.tolist(), part.tolist(), strict=True))
        if first.in_period is not None:
            inside = self._best_in_period(first, among, earned)
            outside = self._top(among & ~first.in_period, earned, SIZE)
            lifts = period_signal(inside, outside, earned, first.match(), first.speaker)
            self._add("period", lifts)

        self.margin, linked = first.margin(), self.thread.strengths()
        self.relevance = relevance_of(self.margin)
        judged = self._top(pool.column("judged"), earned, _MOST_JUDGED)
        own, best_own = earned[judged], max(float(earned.max()), 1)
        for at, strength in linked.items():
            self.relevance[at] = max(self.relevance[at], _LINKED_RELEVANCE * strength)
        # What is linked to the subject goes before what only sounds like the query.
        self._add("thread", {at: s * (best_own - min(earned[at], 0)) for at, s in linked.items()})
        echoes = Echoes(pool, query, first, listed)
        echoes.lend_relevance(self.relevance)
        self._add("echo", echo := echoes.signal(earned, self.relevance))
        # Feedback comes last, so that callers can overrule every guess.
        own += [echo.get(at, 0) for at in judged.tolist()]
        self._add("feedback", feedback_signal(pool, query, judged, own, best_own))
        self._total = self._with_lead(earned, echoes)

    def _best_in_period(self, first: FirstStage, among: Mask, total: Floats) -> Ints:
        if first.in_period is None:
            return np.zeros(0, np.intp)
        return self._top(among & first.in_period, total, _IN_PERIOD)

    def _add(self, name: str, signal: dict[int, float]) -> None:
        self._signals[name] = signal
        self._earned[list(signal)] += list(signal.values())

    def _with_lead(self, earned: Floats, echoes: Echoes | None = None) -> Floats:
        """Each identifier that a memory holds adds more than the range of all other scores."""
        if self._first is None or not (exact := self._first.exact).any():
            return earned
        steps = exact * (2 / exact[exact > 0].min())
        if is_lookup(self.query.text):
            # What was done with an identifier says more than a mention of it.
            steps += (exact > 0) & self.pool.labelled("kind", ["tool_call"])
        if echoes is not None:
            echoes.lend_identifiers(steps)
        total: Floats = earned + steps * np.ceil(max(earned.max(), 0) - min(earned.min(), 0) + 1)
        return total

    def best(self, among: Mask, limit: int) -> list[int]:
        """Places in the pool, best first."""
        spread = self._first.spread if self._first else 0
        at = self._top(among, self._total, max(limit, _SPREAD_AMONG if spread else 0))
        if spread:
            # Each further hit from a session keeps less of its score, so other sessions get a say.
            sessions = self.pool.sessions[at]
            kept = (1.0 + _earlier_alike(sessions) * (sessions > 0)) ** -spread
            lost = (kept - 1) * np.maximum(self._earned[at], 0)
            self._signals["spread"] = dict(zip(at.tolist(), lost.tolist(), strict=True))
            at = self._ordered(at, self._total[at] + lost)[:limit]
        best: list[int] = at.tolist()
        return best

    def hit(self, at: int) -> Ranked:
        """Of a place that the latest call to `best` gave."""
        memory, link, signals = self.pool.memory(at), self.thread.links.get(at), {}
        if self._first is not None:
            signals = {name: part.item(at) for name, part in self._first.signals.items()}
            for name, part in self._signals.items():
                signals[name] = signals.get(name, 0) + part.get(at, 0)
            signals["unlisted"] = self._unlisted * (at not in self._signals.get("words", ()))
            signals["identifier"] = self._total.item(at) - self._earned.item(at)
        if self.shortlist is not None:
            signals = self.shortlist.credited(at, signals)
        return Ranked(
            index=self.pool.source.item(at),
            memory=memory,
            score=self._total.item(at) + signals.get("spread", 0) if self._first else 0.0,
            relevance=self.relevance.item(at),
            span=self.passage(at) if len(memory.content.text) > LONG_TEXT_CHARS else None,
            signals={name: float(part) for name, part in signals.items() if part},
            via=link.via if link and len(link.via) > 1 else (),
        )

    def meaning(self, chunks: Ints | Sequence[int]) -> Floats:
        """These chunks' calibrated cosines with the query."""
        at = np.asarray(chunks, np.intp)
        return self._first.meaning(at) if self._first else np.zeros(len(at), np.float32)

    def passage(self, at: int) -> Span:
        """The memory's chunk that matches best."""
        _, content, spans = self.pool.entry(at)
        if self._first is None or spans is None:
            return spans[0] if spans else (0, len(content.text))
        scores = self._first.chunk_merit(self.pool.chunks_of(np.array([at])))
        for identifier in identifiers(self.query.head) if self._first.exact[at] else ():
            search = exact_pattern(identifier).search
            scores += [10 * bool(search(content.text, *span)) for span in spans]
        return spans[int(scores.argmax())]

    def _top(self, among: Mask, total: Floats, limit: int) -> Ints:
        """The best `limit` of these memories, best first."""
        # The best of a sample give a floor, which spares partitioning the whole pool.
        step = len(total) // (4 * max(limit, _SAMPLE))
        if step > 1 and len(sample := total[::step][among[::step]]) >= limit > 0:
            among = among & (total >= np.partition(sample, -limit)[-limit])
        own = total[at := np.flatnonzero(among)]
        if 0 < limit < len(at):
            at = at[own >= np.partition(own, -limit)[-limit]]
        return self._ordered(at, total[at])[: max(limit, 0)]

    def _ordered(self, at: Ints, scores: Floats) -> Ints:
        """Ties go to the more important memory, and then to the newer."""
        merit = (self.pool.column("importance")[at], scores) if self._first else ()
        return at[np.lexsort((at, self.pool.column("time")[at], *merit))[::-1]]


def _has_words(pool: Pool) -> Mask:
    return (pool.column("size") > 0) | ~pool.labelled("tool", [None])


def _earlier_alike(groups: Ints) -> Ints:
    """For each value, how many equal ones come before it."""
    order = np.argsort(groups, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return counts

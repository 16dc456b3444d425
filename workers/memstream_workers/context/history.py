"""The order in which past episodes are offered to a context."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from more_itertools import roundrobin

from memstream_workers.index.columns import Mask
from memstream_workers.ranking import vectors
from memstream_workers.ranking.keywords import Keywords
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.ranking import Ranking
from memstream_workers.ranking.threads import HOPS, Thread
from memstream_workers.ranking.turns import Turns, is_spoken
from memstream_workers.text.links import beside
from memstream_workers.text.questions import is_question
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.terms import query_terms, terms

_MAX_CANDIDATES = 2000
_FOLLOWED_HITS = 4
"""This many of the best hits bring their replies, and what later replaced them."""
_LITERAL = 2
_SHORT_SESSION = 60
_SUBJECTS = 3
_THREAD_LENGTH = 24
_ALIKE, _REPEATS, _MAX_REPEATS = 0.6, 2, 60
"""Of texts that share this much of their words, this many go before so many others."""
_DIGITS = re.compile(r"\d+")
_SAME_MATTER = 0.6
"""The cosine from which a later memory may be an update of an earlier one."""


class History:
    def __init__(self, ranking: Ranking, turns: Turns, allowed: Mask, hints: Sequence[int]) -> None:
        """`hints` are the turns that the query follows on from, the nearest first."""
        self._ranking, self._pool, self._turns = ranking, ranking.pool, turns
        self._allowed = allowed
        self._words = np.unique(query_terms(ranking.query.head))
        self._named = thread = ranking.thread
        if not thread.links:
            best = ranking.best(allowed & ranking.relevant, _FOLLOWED_HITS - 1)
            thread = self._thread_from([*hints, *best])
        self.thread = thread.with_exchanges()

    def offers(self, among: Mask) -> Iterator[int]:
        """By turns, the best hits and the latest of the thread. Routine wording waits."""
        allowed, times = self._allowed & among, self._pool.column("time")
        linked = sorted(self.thread.links, key=lambda at: (times[at], at), reverse=True)
        offered: dict[int, set[int]] = {}
        repeats: list[int] = []
        for at in roundrobin(self._hits(allowed), self._story(linked, allowed)):
            if at in offered or self.is_about_another(at):
                continue
            words = set(terms(_DIGITS.sub(" ", self._pool.content(at).text[:400])).tolist())
            latest = islice(reversed(offered.values()), _MAX_REPEATS // 2)
            alike = sum(len(words & own) > _ALIKE * len(words | own) for own in latest)
            if alike < _REPEATS or at in self.thread.links:
                offered[at] = words
                yield at
                continue
            repeats.append(at)
            if len(repeats) > _MAX_REPEATS:
                yield repeats.pop(0)
        yield from repeats

    def _hits(self, allowed: Mask) -> Iterator[int]:
        pool, relevant = self._pool, allowed & self._ranking.relevant
        best = self._ranking.best(relevant, _MAX_CANDIDATES)
        if len(self._words) > 1:
            # Vectors see little in a record of many fields, though it holds every word asked for.
            literal = relevant & Keywords(pool, self._words).holding_all()
            best = list(dict.fromkeys([*best[:1], *self._ranking.best(literal, _LITERAL), *best]))
        for number, at in enumerate(pool.reading(best)):
            yield at
            if number < _FOLLOWED_HITS and is_spoken(content := pool.content(at)):
                update = None if is_question(content.text) else _update(pool, at, allowed)
                outcome = None if number else self._nearby(at, 1, "assistant")
                others = (self._answer(at), update, outcome)
                yield from (other for other in others if other is not None and allowed[other])

    def _story(self, linked: list[int], allowed: Mask) -> Iterator[int]:
        """The latest first. A named subject's sessions also say what the user came for."""
        opened = set()
        for at in filter(allowed.__getitem__, linked):
            yield at
            if at in self._named.links and (session := self._pool.sessions[at]) not in opened:
                opened.add(session)
                if (first := self._nearby(at, -1, "user")) is not None and allowed[first]:
                    yield first

    def _nearby(self, at: int, step: int, role: str) -> int | None:
        """How a short session began, or ended: its furthest turn in a role that says something."""
        turns = self._pool.walk(at, step, _SHORT_SESSION + 1)
        for turn in reversed(turns) if len(turns) <= _SHORT_SESSION else ():
            content = self._pool.content(turn)
            if content.role == role and is_spoken(content) and len(terms(content.text)) > 3:
                return turn
        return None

    def _answer(self, at: int) -> int | None:
        content = self._pool.content(at)
        asks = content.role == "user" or is_question(content.text)
        return self._turns.reply(at) if asks else None

    def _thread_from(self, places: Sequence[int]) -> Thread:
        """The query names nothing, so take what the likeliest turns name."""
        subjects: list[str] = []
        for at in places:
            for turn in (at, self._turns.reply(at)):
                content = None if turn is None else self._pool.content(turn)
                found = beside(content.text, None)[0] if content else []
                subjects += [name for name in found if content and name != content.tool]
        rare = [
            name
            for name in list(dict.fromkeys(subjects))[: 2 * _SUBJECTS]
            if len(Thread(self._pool, [name]).links) <= _THREAD_LENGTH
        ]
        return Thread(self._pool, rare[:_SUBJECTS]).follow(HOPS)

    def is_about_another(self, at: int) -> bool:
        """As a turn about one order is, when the query names a different one."""
        thread = self._named
        if not thread.has_kinds:
            return False
        for turn in (at, *self._pool.walk(at, -1, 4)):
            if turn in thread.links:
                return False
            if thread.strangers(turn):
                return True
        return False


def _update(pool: Pool, at: int, allowed: Mask) -> int | None:
    """The latest of the few later memories that speak of the same matter."""
    memory = pool.memory(at)
    if memory.deep is not None:
        cosines = pool.best_chunk(vectors.cosines(pool, "deep", memory.deep[0]))
        cosines *= vectors.refined(pool, memory.deep[0])
    else:
        (vector,) = quick_embedder().embed([memory.content.text[:800]])
        cosines = pool.best_chunk(vectors.cosines(pool, "quick", vector))
    times = pool.column("time")
    later = np.flatnonzero(allowed & (times > times[at]) & (cosines >= _SAME_MATTER))
    later = later[(pool.sessions[later] != pool.sessions[at]) | (pool.sessions[later] == 0)]
    nearest = later[np.argsort(cosines[later])[-2:]]
    return int(nearest[times[nearest].argmax()]) if len(nearest) else None

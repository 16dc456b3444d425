"""The history: past episodes that bear on the message, and the order in which they are offered."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from more_itertools import flatten, partition, roundrobin

from memstream_workers.context.passages import Passage, passage_at, taken_up_again
from memstream_workers.context.repeats import are_alike, repeats, wording
from memstream_workers.context.work import MIN_ENTRY_TOKENS, Work
from memstream_workers.index.columns import Mask
from memstream_workers.ranking import vectors
from memstream_workers.ranking.keywords import Keywords
from memstream_workers.ranking.people import wanted_role
from memstream_workers.ranking.relevance import FLOOR, relevance_of
from memstream_workers.ranking.threads import HOPS, Thread
from memstream_workers.ranking.tracing import Trace
from memstream_workers.ranking.turns import is_spoken
from memstream_workers.text.links import beside
from memstream_workers.text.questions import is_question
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.sentences import sentences
from memstream_workers.text.terms import query_terms, terms

_MAX_CANDIDATES = 2000
_FOLLOWED_HITS = 4
"""This many of the best hits bring their replies, and what later replaced them."""
_LITERAL = 2
_SHORT_SESSION = 60
_SUBJECTS = 3
_THREAD_LENGTH = 24
_REPEATS, _MAX_REPEATS = 2, 60
"""Of texts with like wording, this many are offered first, and the rest after so many others."""
_SAME_MATTER = 0.6
"""The cosine from which a later memory may be an update of an earlier one."""
_MOST_LIFT = 0.08
_RIVALS = 0.15
"""For a task, other conversations count only if their evidence is this close to the best."""
_CERTAIN = 0.4
_MOST_TOLD = 8
_TERSE_TERMS = 2
_PASSAGES = 3
_RIVALS_SHARE = 0.2
_PASSAGE_SHARES = (0.3, 1.0)
"""The first passage's share of the tokens left: for a question, and for any other message."""
_LENIENCE = 1 / 3
"""In a scope that has a share of the budget, this fraction of `min_relevance` is enough."""


class History:
    def __init__(self, work: Work, turns: Sequence[int], question: Sequence[int]) -> None:
        """The message may follow on from this session's `turns`, or answer an open `question`."""
        self._work, self._ranking, self._pool = work, work.ranking, work.pool
        self._turns = work.entries.turns
        self._named: Thread = work.ranking.thread
        self._words = np.unique(query_terms(work.query.head))
        self.has_subject = bool(self._named.links) and self._named.has_kinds
        """Whether the message names one thing of a kind, such as an order."""
        self._allowed = work.episodes & ~work.over & (not work.message.is_blank)
        work.entries.outcomes, dropped = repeats(work, self._allowed & work.earlier)
        self._allowed &= ~dropped
        self._seeks_a_fact = work.message.asks or work.message.recalls or self.has_subject
        if self._seeks_a_fact:
            self._trust_the_rest()
        self._relevant = self._bearing(work.min_relevance)
        if not self._seeks_a_fact and work.query.min_relevance is None:
            self._relevant &= self._among_the_best()
        thread = self._named
        if self.has_subject:
            thread = self._named = Trace(self._pool, thread.subjects).follow(HOPS)
        if not thread.links and self._allowed.any():
            best = self._ranking.best(self._relevant & work.earlier, _FOLLOWED_HITS - 1)
            hints = turns if best or work.message.follows_on else []
            named = [] if work.message.is_long else best
            thread = self._thread_from([*(hints or question), *named])
        self._thread = thread.with_exchanges()
        links = self._thread.links.values()
        work.entries.excerpts.links = {name for link in links for name in link.via}

    def add(self) -> None:
        """The best hit's passage, then other hits and the thread, and then the passage's rest."""
        work, draft, seeks_a_fact = self._work, self._work.draft, self._seeks_a_fact
        if work.needs_tastes and work.query.min_relevance is None and not self.has_subject:
            work.add_episodes("history", self._told(), floor=0)
            return
        leads = self._leads()
        if seeks_a_fact:
            work.add_episodes("history", leads[:1], floor=0)
        passages = [self._passage(at) for at in leads[: 1 if seeks_a_fact else _PASSAGES]]
        share = _PASSAGE_SHARES[not seeks_a_fact] - _RIVALS_SHARE * (len(passages) - 1)
        for number, turns in enumerate(passages):
            floor = int(draft.left * (1 - share)) if draft.left > 3 * MIN_ENTRY_TOKENS else 0
            self._add_passage(turns[: 4 if seeks_a_fact or number else None], floor * (not number))
        work.add_episodes("history", self._offers(self._allowed, self._relevant), floor=0)
        self._add_passage(passages[0] if passages else [], floor=0)

    def add_from(self, among: Mask, floor: int) -> None:
        """For a scope that has a share of the budget."""
        relevant = self._bearing(_LENIENCE * self._work.min_relevance) & among
        self._work.add_episodes("history", self._offers(self._allowed & among, relevant), floor)

    def _trust_the_rest(self) -> None:
        """One clear match shows that a question is about this scope, so the others need less."""
        work, margin = self._work, self._ranking.margin
        lift = min(float(margin.max(where=self._allowed & work.earlier, initial=0)), _MOST_LIFT)
        lifted = relevance_of(margin[self._allowed] + lift)
        work.relevance[self._allowed] = np.maximum(work.relevance[self._allowed], lifted)

    def _among_the_best(self) -> Mask:
        margin = self._ranking.margin
        best = margin.max(where=self._relevant & self._work.earlier, initial=0)
        near: Mask = margin >= min(best, _CERTAIN) - _RIVALS
        return near

    def _bearing(self, least: float) -> Mask:
        found: Mask = self._allowed & self._ranking.relevant & (self._work.relevance >= least)
        # Two very short texts are alike by their form, so such a turn must match clearly.
        is_terse = self._pool.chunk_lengths[: len(found)] <= _TERSE_TERMS
        found &= ~is_terse | (self._work.relevance >= 2 * least) | (least > FLOOR)
        return found & (not (least and self._work.message.is_small_talk))

    def _told(self) -> Iterator[int]:
        """The turns in which the user spoke of themselves, and which no note that is shown quotes.

        Other talk does not improve advice.
        """
        pool, work = self._pool, self._work
        said = self._relevant & self._work.earlier & pool.labelled("role", ["user", None])
        for at in pool.reading(self._ranking.best(said, _MOST_TOLD)):
            is_noted = not work.draft.places.isdisjoint(work.notes.drawn.get(at, ()))
            if is_noted or (work.notes.are_wanted and work.entries.has_changed(at)):
                continue
            told, asked = map(list, partition(is_question, sentences(pool.content(at).text[:2000])))
            if told and (not asked or "user" in map(wanted_role, told)):
                yield at

    def _leads(self) -> list[int]:
        """The best hit of each of the best few earlier conversations."""
        sessions, leads = self._pool.sessions, dict[int, int]()
        best = self._ranking.best(self._relevant & self._work.earlier, 4 * _PASSAGES)
        if not self._seeks_a_fact:
            # Relevance weighs the whole conversation, where a score weighs mostly one turn.
            best.sort(key=lambda at: -self._ranking.margin[at])
        for at in best:
            if not self.is_about_another(at):
                leads.setdefault(sessions.item(at) or -at - 1, at)
        return list(leads.values())

    def _passage(self, hit: int) -> list[int]:
        """The passage's turns, the most telling first. A later conversation's conclusion leads."""
        work, among = self._work, self._allowed & self._work.earlier
        found = passage_at(work, hit, among)
        conclusion, *others = found.exchanges
        again = taken_up_again(work, found, among)
        amending: Passage | None = None
        if again is not None and not self.is_about_another(again):
            amending = passage_at(work, again, among)
        later = amending.exchanges if amending else []
        exchanges = [*later[:1], conclusion, *roundrobin(others, later[1:2])]
        turns = [at for at in flatten(exchanges) if not self.is_about_another(at)]
        work.entries.excerpts.concluding.update(at for at in turns if at != hit or at in conclusion)
        return turns

    def _add_passage(self, turns: list[int], floor: int) -> None:
        work = self._work
        work.add_episodes("history", turns, floor, work.entry_tokens)

    def _offers(self, allowed: Mask, relevant: Mask) -> Iterator[int]:
        """Alternate the best hits with the thread's latest turns. Routine texts come later."""
        times, links = self._pool.column("time"), self._thread.links
        linked = sorted(links, key=lambda at: (times[at], at), reverse=True)
        offered: dict[int, set[int]] = {}
        waiting: list[int] = []
        for at in roundrobin(self._hits(allowed, relevant), self._story(linked, allowed)):
            if at in offered or self.is_about_another(at):
                continue
            words = wording(self._pool.content(at).text)
            latest = islice(reversed(offered.values()), _MAX_REPEATS // 2)
            if sum(are_alike(words, own) for own in latest) < _REPEATS or at in links:
                offered[at] = words
                yield at
                continue
            waiting.append(at)
            if len(waiting) > _MAX_REPEATS:
                yield waiting.pop(0)
        yield from waiting

    def _hits(self, allowed: Mask, relevant: Mask) -> Iterator[int]:
        pool = self._pool
        best = self._ranking.best(relevant, _MAX_CANDIDATES)
        if len(self._words) > 1:
            # Vectors see little in a record of many fields, though it holds every word asked for.
            literal = relevant & Keywords(pool, self._words).holding_all()
            best = list(dict.fromkeys([*best[:1], *self._ranking.best(literal, _LITERAL), *best]))
        for number, at in enumerate(pool.reading(best)):
            yield at
            if number < _FOLLOWED_HITS and is_spoken(content := pool.content(at)):
                update = None if is_question(content.text) else self._update(at, allowed)
                outcome = None if number else self._nearby(at, 1, "assistant")
                others = (self._answer(at), update, outcome if self._named.links else None)
                yield from (other for other in others if other is not None and allowed[other])

    def _story(self, linked: list[int], allowed: Mask) -> Iterator[int]:
        """The thread's turns, the latest first. A named subject's sessions add their opening."""
        opened = set()
        for at in filter(allowed.__getitem__, linked):
            yield at
            if at in self._named.links and (session := self._pool.sessions[at]) not in opened:
                opened.add(session)
                if (first := self._nearby(at, -1, "user")) is not None and allowed[first]:
                    yield first

    def _nearby(self, at: int, step: int, role: str) -> int | None:
        """The first or last turn of a short session in this role that says something."""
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
        """For a query that names nothing, follow what its best hits name."""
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
        """Whether the turn is about another thing of the query's kind, such as another order."""
        thread = self._named
        if not thread.has_kinds:
            return False
        for turn in (at, *self._pool.walk(at, -1, 4)):
            if turn in thread.links:
                return False
            if thread.strangers(turn):
                return True
        return False

    def _update(self, at: int, allowed: Mask) -> int | None:
        """The latest of the few later memories that speak of the same matter."""
        pool, calibrated = self._pool, self._work.query.calibrated
        memory = pool.memory(at)
        # Without a deep query, the model's calibration may not be known either.
        if memory.deep is not None and self._work.query.deep is not None:
            cosines = pool.best_chunk(vectors.cosines(pool, "deep", memory.deep[0]))
            cosines = calibrated("deep", cosines) * vectors.refined(pool, memory.deep[0])
        else:
            (vector,) = quick_embedder().embed([memory.content.text[:800]])
            cosines = pool.best_chunk(vectors.cosines(pool, "quick", vector))
        times = pool.column("time")
        later = np.flatnonzero(allowed & (times > times[at]) & (cosines >= _SAME_MATTER))
        later = later[(pool.sessions[later] != pool.sessions[at]) | (pool.sessions[later] == 0)]
        nearest = later[np.argsort(cosines[later])[-2:]]
        return int(nearest[times[nearest].argmax()]) if len(nearest) else None

"""Echoes: stored questions that repeat the query. They match best of all, and answer nothing."""

import numpy as np

from memstream_workers.index.columns import Floats, Ints
from memstream_workers.ranking.first_stage import FirstStage
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.turns import is_spoken
from memstream_workers.text.identifiers import is_lookup
from memstream_workers.text.questions import is_question
from memstream_workers.text.sentences import sentences
from memstream_workers.text.words import count_words

_HELD = 0.8
"""The share of the query's keywords that an echo holds,"""
_SAME_MEANING = 0.85
"""or else its cosine with the query."""
_KEPT = 0.7
_FAIR_RELEVANCE = 0.35
_STEP = 0.01


class Echoes:
    """The echoes among some places of the pool, each with the turn that answered it."""

    def __init__(self, pool: Pool, query: Query, first: FirstStage, among: Ints) -> None:
        self._places: list[int] = []
        self._answers: dict[int, int] = {}
        # A word or two is a subject, and whoever looks one up wants the questions about it too.
        if not is_question(query.head) and (count_words(query.head) < 4 or is_lookup(query.head)):
            return
        alike = (first.coverage[among] >= _HELD) | (first.meaning(among) >= _SAME_MEANING)
        no_more = pool.chunk_lengths[among] <= 1.5 * len(first.keywords.terms) + 2
        for at in among[alike & no_more & pool.episodes[among]].tolist():
            content = pool.content(at)
            if is_spoken(content) and is_question(content.text) and not _tells(content.text):
                self._places.append(at)
                if (answer := _answer(pool, at)) is not None:
                    self._answers[at] = answer

    def lend_relevance(self, relevance: Floats) -> None:
        """An answer need share no word with its question, and is still to the point."""
        self._lend(relevance, _KEPT)

    def lend_identifiers(self, held: Floats) -> None:
        """An answer is about the identifiers that its question holds."""
        self._lend(held, 1)

    def signal(self, earned: Floats, relevance: Floats) -> dict[int, float]:
        """Puts each answer above its echo, and every echo below the best other fair match."""
        signal: dict[int, float] = {}
        if not self._places:
            return signal
        for echo, answer in self._answers.items():
            signal[answer] = max(signal.get(answer, 0), earned[echo] + _STEP - earned[answer])
        others = relevance >= _FAIR_RELEVANCE
        others[self._places] = False
        lifted = [earned[at] + part for at, part in signal.items() if others[at]]
        ceiling = max([earned[others].max(), *lifted]) - _STEP if others.any() else np.inf
        for echo in self._places:
            signal[echo] = min(earned[echo], _KEPT * earned[echo], ceiling) - earned[echo]
        return signal

    def _lend(self, values: Floats, share: float) -> None:
        for echo, answer in self._answers.items():
            values[answer] = max(values[answer], share * values[echo])


def _tells(text: str) -> bool:
    """As "It broke on Monday. Any idea why?" does."""
    return any(count_words(said) > 3 for said in sentences(text) if not is_question(said))


def _answer(pool: Pool, at: int) -> int | None:
    """The other side's next words. If it went on to use tools, its first words after the last."""
    asker, answer, after_tools = pool.content(at), None, False
    for other in pool.walk(at, 1, 40):
        content = pool.content(other)
        if not is_spoken(content):
            after_tools = True
        elif (content.role, content.actor) == (asker.role, asker.actor) != (None, None):
            if answer is not None:
                break
        elif answer is None or after_tools:
            answer, after_tools = other, False
    return answer

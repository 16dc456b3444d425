"""A stored question that repeats the query matches it best of all, and answers nothing."""

import numpy as np

from memstream_workers.index.postings import Ints
from memstream_workers.ranking.pool import Floats, Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.scoring import Scores
from memstream_workers.ranking.turns import Turns, is_spoken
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
    """Those among some places of the pool, each with the turn that answered it."""

    def __init__(self, pool: Pool, query: Query, scores: Scores, among: Ints) -> None:
        self._places: list[int] = []
        self._answers: dict[int, int] = {}
        # A word or two is a subject, and whoever looks one up wants the questions about it too.
        if not is_question(query.head) and (count_words(query.head) < 4 or is_lookup(query.head)):
            return
        chunks = pool.first_chunks[among]
        alike = (scores.coverage[chunks] >= _HELD) | (scores.meaning[chunks] >= _SAME_MEANING)
        no_more = pool.chunk_lengths[chunks] <= 1.5 * len(scores.keywords.terms) + 2
        turns = Turns(pool)
        for at in among[alike & no_more & pool.episodes[among]].tolist():
            content = pool.content(at)
            if is_spoken(content) and is_question(content.text) and not _tells(content.text):
                self._places.append(at)
                if (answer := _answer(pool, turns, at)) is not None:
                    self._answers[at] = answer

    def relevance(self, own: Floats) -> Floats:
        """An answer need share no word with its question, and is still to the point."""
        return self._inherited(own, _KEPT)

    def shared(self, lead: Floats) -> Floats:
        """An answer is about the identifiers that its question holds."""
        return self._inherited(lead, 1)

    def signal(self, earned: Floats, relevance: Floats) -> Floats:
        """Puts each answer above its echo, and every echo below the best other fair match."""
        signal, echoes = np.zeros(len(earned)), self._places
        if not echoes:
            return signal
        for echo, answer in self._answers.items():
            signal[answer] = max(signal[answer], earned[echo] + _STEP - earned[answer])
        others = relevance >= _FAIR_RELEVANCE
        others[echoes] = False
        ceiling = (earned + signal)[others].max() - _STEP if others.any() else np.inf
        kept = np.minimum(earned[echoes], _KEPT * earned[echoes])
        signal[echoes] = np.minimum(kept, ceiling) - earned[echoes]
        return signal

    def _inherited(self, values: Floats, share: float) -> Floats:
        values = values.copy()
        for echo, answer in self._answers.items():
            values[answer] = max(values[answer], share * values[echo])
        return values


def _tells(text: str) -> bool:
    """As "It broke on Monday. Any idea why?" does."""
    return any(count_words(said) > 3 for said in sentences(text) if not is_question(said))


def _answer(pool: Pool, turns: Turns, at: int) -> int | None:
    """The other side's next words. If it went on to use tools, its first words after the last."""
    asker, answer, after_tools = pool.content(at), None, False
    for other in turns.walk(at, 1, reach=40):
        content = pool.content(other)
        if not is_spoken(content):
            after_tools = True
        elif (content.role, content.actor) == (asker.role, asker.actor) != (None, None):
            if answer is not None:
                break
        elif answer is None or after_tools:
            answer, after_tools = other, False
    return answer

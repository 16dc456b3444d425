"""Earlier prompts like the message. They match best of all, and by themselves tell nothing."""

import re
from collections.abc import Set

import numpy as np

from memstream_workers.context.work import Work
from memstream_workers.index.columns import Mask
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.turns import is_spoken
from memstream_workers.text.questions import is_question
from memstream_workers.text.terms import terms
from memstream_workers.text.words import count_words, words

_DIGITS = re.compile(r"\d+")
_ALIKE = 0.6
_SAME_MEANING = 0.88
_LONGER = 1.4
_EXAMINED = 300
_EXCHANGE = 60


def wording(text: str) -> set[int]:
    """Equal for routine texts that differ only in their numbers."""
    return set(terms(_DIGITS.sub(" ", text[:400])).tolist())


def are_alike(one: Set[object], other: Set[object]) -> bool:
    return len(one & other) > _ALIKE * len(one | other)


def repeats(work: Work, among: Mask) -> tuple[dict[int, int], Mask]:
    """The one such prompt that is worth showing, with what came of it, and all that is not.

    A prompt about something with another number, such as another task, goes with its replies.
    """
    pool, text = work.pool, work.query.head
    kept: dict[int, int] = {}
    dropped = np.zeros(len(pool), bool)
    # A word or two is a subject, and whoever looks one up wants what was said about it.
    if count_words(text) < 3:
        return kept, dropped
    asked, numbers = _phrasing(text), set(_DIGITS.findall(text))
    prompts = work.ranking.best(among & pool.labelled("role", ["user"]), _EXAMINED)
    pool.load(prompts)
    for at, cosine in zip(prompts, work.ranking.meaning(prompts).tolist(), strict=True):
        said = pool.content(at).text
        is_like = cosine >= _SAME_MEANING or are_alike(asked, _phrasing(said))
        says_more = len(said) > _LONGER * len(text) or at in work.notes.drawn
        if not is_like or says_more or is_question(said) != is_question(text):
            continue
        replies = _exchange(pool, at)
        own = set(_DIGITS.findall(said))
        is_another = bool(numbers and own and numbers.isdisjoint(own))
        outcome = None if kept or is_another else _outcome(pool, replies, among)
        if outcome is not None:
            kept[at] = outcome
        else:
            dropped[at] = True
            dropped[replies] = is_another
    return kept, dropped


def _phrasing(text: str) -> set[str]:
    """Its words, even stop words, since those tell a repeat from a remark on the same things."""
    return set(words(_DIGITS.sub(" ", text[:400])))


def _exchange(pool: Pool, at: int) -> list[int]:
    """What followed a prompt, up to the next."""
    turns = pool.walk(at, 1, _EXCHANGE)
    users = pool.labelled("role", ["user"])[turns]
    return turns[: int(users.argmax())] if users.any() else turns


def _outcome(pool: Pool, replies: list[int], among: Mask) -> int | None:
    """The last reply in words, or else the last result of a tool."""
    shown = [at for at in reversed(replies) if among[at]]
    spoken = (at for at in shown if is_spoken(pool.content(at)))
    return next(spoken, shown[0] if shown else None)

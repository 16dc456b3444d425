"""What the form of the user's message says about the memory that it needs."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from memstream_workers.ranking.first_stage import QUESTION_WORDS
from memstream_workers.ranking.people import named_actors
from memstream_workers.ranking.query import Query
from memstream_workers.text import cues
from memstream_workers.text.questions import is_question
from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.terms import query_terms
from memstream_workers.text.timephrases import Period, periods
from memstream_workers.text.words import count_words, fold, words

_POINTS_BACK = re.compile(
    r"\b(?:it|its|that|this|they|them|those|these|he|she|him|her|one|there|again|status"
    r"|isso|isto|el[ae]s?|es[eoa]|est[oa]|ca|cela|das|dies\w*|это\w*|он[аио]?|его)\b|[它这那他她]"
)
_SUM = re.compile(
    r"(?:what(?:['’]?s| is)|how much is|calculate)?[\s(]{0,9}\d[\d.,]{0,20}"
    r"(?:[\s)%]{0,9}(?:[-+*/x×÷^]|(?:percent )?of|plus|minus|times|divided by)(?=[\s(])[\s(]{1,9}"
    r"\d[\d.,]{0,20}){1,9}[\s)%=?]{0,9}",
    re.IGNORECASE,
)
_SMALL_TALK_WORDS = """
ok okay yes yeah yep sure fine no nope please thanks thank great good perfect nice cool lovely right
hi hello hey bye morning go ahead carry continue proceed try again now got works worked looks sounds
done lol sorry let's much lot gracias vale hola obrigado obrigada olá merci bonjour danke hallo
спасибо привет хорошо 谢谢 好的 你好 继续 ありがとう
"""
_SMALL_TALK = frozenset(words(_SMALL_TALK_WORDS)) - STOP_WORDS


@dataclass(frozen=True, slots=True)
class Message:
    is_blank: bool
    is_small_talk: bool
    """Such as "ok, go ahead". It has no subject, so it would match any other small talk."""
    is_long: bool
    """Such as a bug report. It states a task, and seldom asks for one fact."""
    asks: bool
    """It is a short question."""
    seeks_advice: bool
    recalls: bool
    """It asks about the past, or about one of the scope's speakers."""
    follows_on: bool
    """It may make sense only with the turns before it."""
    periods: list[Period]

    @classmethod
    def of(cls, query: Query, actors: Collection[str]) -> "Message":
        text = query.head.strip()
        is_long = count_words(text) > QUESTION_WORDS
        asks = not is_long and is_question(text)
        named = periods(text, query.now, query.zone)
        is_past = cues.asks_of_the_past(text) or any(end <= query.now for _, end in named)
        seeks_advice = cues.asks_for_advice(text)
        is_about_someone = not is_long and bool(named_actors(actors, text))
        return cls(
            is_blank=not text,
            is_small_talk=(not asks and _is_small_talk(text)) or bool(_SUM.fullmatch(text)),
            is_long=is_long,
            asks=asks,
            seeks_advice=seeks_advice,
            recalls=not seeks_advice and (is_about_someone or (asks and is_past)),
            follows_on=len(query_terms(text)) < 2 or bool(_POINTS_BACK.search(fold(text))),
            periods=named,
        )


def _is_small_talk(text: str) -> bool:
    said = set(words(text)) - STOP_WORDS
    return bool(text) and said <= _SMALL_TALK

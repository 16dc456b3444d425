"""What the form of a turn or a query says, apart from its subject."""

import re

import numpy as np

from memstream_workers.text.terms import query_terms

# Words that mean something else in another of these languages are left out.
_TIME_WORDS = """
yesterday today tonight tomorrow ago recently last next week weekend month year
monday tuesday wednesday thursday friday saturday sunday
january february april june july august september october november december
ontem hoje amanhã semana mês ano passado ayer hoy mañana pasado
hier aujourd demain semaine mois année dernier dernière gestern heute morgen woche monat jahr
вчера сегодня завтра назад недавно неделя месяц год
昨天 今天 明天 上周 下周 周末 去年 今年 明年 最近 星期 昨日 今日 明日 先週 来週
"""
TIME_TERMS = np.unique(
    # The last term of an unspaced word is its pair of characters.
    [query_terms(word)[-1] for word in (*_TIME_WORDS.split(), *map(str, range(1970, 2050)))]
)
"""A text that holds one of these speaks of a time."""

_WHEN = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:year|month|week|day|date|time)"
    r"|quando|cu[aá]ndo|quand|wann|когда)\b|什么时候|何时|哪天|いつ",
    re.IGNORECASE,
)
_PAST = re.compile(r"\b(?:did|was|were|had|has|have|first)\b", re.IGNORECASE)
_PRESENT = re.compile(
    r"\b(?:now|current(?:ly)?|still|latest|last time|most recent(?:ly)?|changed?"
    r"|(?:do|does) .{0,200} have)\b",
    re.IGNORECASE,
)


def asks_when(query: str) -> bool:
    return bool(_WHEN.search(query))


def asks_of_the_past(query: str) -> bool:
    """Whether it plainly does. For a question about the present, the latest mention matters."""
    return bool(_PAST.search(query)) and not _PRESENT.search(query)

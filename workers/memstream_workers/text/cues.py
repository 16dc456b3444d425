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
_RECALLING = re.compile(
    r"\b(?:(?:wh\w+|how)\b[^.?!]{0,60}\b(?:my|our|(?:did|was|were|have|had) (?:i|we|you))"
    r"|(?<!how )(?:do|am|are) (?:i|we)|(?:did|have) (?:i|we)|remind me|about me"
    r"|(?:i|we|you) (?:told|said|gave|mentioned|suggested|recommended|discussed|decided|agreed))\b",
    re.IGNORECASE,
)
_ADVICE = re.compile(
    r"\b(?:should|recommend\w*|suggest(?:ions?)?|advi[cs]e|ideas|tips|best|(?:can|could) i"
    r"|recom[ie]+nd\w+|sug[ei]+r\w+|conseill\w+|empf[ei]+h?l\w+|посовету\w+)\b|推荐|建议|おすすめ",
    re.IGNORECASE,
)
_WAS = re.compile(r"\b(?:did|was|were)\b", re.IGNORECASE)
_SETTLES = re.compile(
    r"\b(?:decid\w+|decision|settled?|agreed?|go(?:ing)? with|let's (?:say|use|keep|do)|from now on"
    r"|going forward|rule|policy|convention|principle|always|never|must|only|instead|final(?:ly)?"
    r"|turn(?:s|ed) out|root cause|the fix|in short|to (?:sum|recap)\w*|so we|we want|i want"
    r"|siempre|nunca|sempre|acord\w+|toujours|jamais|décid\w+|immer|nie(?:mals)?|entschied\w*"
    r"|всегда|никогда|решили|договорились)\b|决定|以后|一律|必须|就用|決め|必ず",
    re.IGNORECASE,
)


def settles(text: str) -> float:
    """From 0 to 1, how much the text is worded like a decision or a finding."""
    return min(1.0, len({word.lower() for word in _SETTLES.findall(text)}) / 2)


def asks_to_recall(query: str) -> bool:
    """As "Where do I work?" and "What did you suggest?" do, unlike "How do I boil an egg?"."""
    return bool(_RECALLING.search(query))


def asks_for_advice(query: str) -> bool:
    return bool(_ADVICE.search(query)) and not _WAS.search(query)


def asks_when(query: str) -> bool:
    return bool(_WHEN.search(query))


def asks_of_the_past(query: str) -> bool:
    """Whether it plainly does. For a question about the present, the latest mention matters."""
    return bool(_PAST.search(query)) and not _PRESENT.search(query)

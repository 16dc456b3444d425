"""Picking up from an earlier session: its recap, or the question that it left open."""

import re
from collections import Counter

import numpy as np

from memstream_workers.domain.memory import Vectors
from memstream_workers.index.columns import Mask
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.turns import is_spoken
from memstream_workers.text.questions import holds_question
from memstream_workers.text.terms import terms
from memstream_workers.text.words import count_words, fold

EXAMPLES = (
    "What did we talk about last time?",
    "Where did we leave off?",
    "What were we working on?",
    "Remind me what we discussed in our previous conversation.",
    "Give me a summary of our last session.",
    "Let's continue where we stopped.",
)
"""A multilingual model matches these in languages that the patterns below do not cover."""

GREETING_CHARS = 120
"""A session that is no longer than this is not worth picking up from."""

_SURE, _LIKELY = 0.72, 0.6
_SHORT_WORDS, _ANSWER_WORDS = 12, 7
_SESSIONS_BACK = 8
_OPEN_QUESTIONS = 2
_TAIL = 3
_MAX_TURNS = 400

# Both see folded text.
_LAST_TIME = re.compile(
    r"\b(?:(?:last|previous) (?:time|session|chat|conversation|call)|le(?:ft|ave) off"
    r"|where were we|(?:ultima|otra|outra) (?:vez|sess?(?:ao|ion)|conversa\w*)|vez pass?ada"
    r"|(?:conversa\w*|sess?(?:ao|ion)) anterior|onde (?:e que )?(?:paramos|ficamos)"
    r"|donde (?:lo dejamos|nos quedamos)|derniere (?:fois|conversation|session|discussion)"
    r"|ou en etions|letzte[nms]? (?:mal|gesprach|sitzung)|stehen ?geblieben"
    r"|(?:прошл|последн|предыдущ)\w+ (?:раз|разговор|сесси|бесед)|чем мы остановились)"
    r"|上一?[次回]|前回"
)
_WE_TALKED = re.compile(
    r"\b(?:we|our|recap|summar\w+|\w{3,}mos|nous|on a|notre|wir|unser\w*"
    r"|мы|наш\w*)\b|我们|咱们|聊|話"
)
_TALKED = re.compile(
    r"\b(?:we (?:talk|discuss|sp(?:ea|o)k|work)|(?:fal|habl|convers)amos|parle|gesprochen"
    r"|besprochen|говорили|обсуждали)|聊了|讨论了|谈了"
)
_ANSWER = re.compile(
    r"^\W*(?:(?:yes|yeah|yep|no|nope|ok|okay|sure|fine|go|do|let'?s|the|both|neither|option"
    r"|sim|nao|pode|prefiro|[oa]|si|vale|dale|el|l[ae]|oui|non|d'accord|ja|nein|gerne?|d(?:ie|e[rn]|as)"
    r"|да|нет|давай\w*|ладно|хорошо|перв\w+|втор\w+)\b|[好是对要不行选就]|可以|第)"
)


def recap_share(query: Query, examples: Vectors | None) -> float:
    """How much of a context should go to the last session, from 0 to 1."""
    words, text = count_words(query.head), fold(query.head)
    if words > 3 * _SHORT_WORDS:
        return 0
    likeness = 0.0
    if examples is not None and query.deep is not None:
        likeness = float(query.calibrated("deep", examples @ query.deep).max())
    names_it = bool(_LAST_TIME.search(text))
    if likeness >= _SURE or (names_it and words <= _SHORT_WORDS and _WE_TALKED.search(text)):
        return 0.7
    return 0.35 if names_it or likeness >= _LIKELY else 0


def asks_what_was_said(text: str) -> bool:
    return count_words(text) <= _SHORT_WORDS and bool(_TALKED.search(fold(text)))


def latest_sessions(pool: Pool, among: Mask, count: int) -> list[list[int]]:
    """The turns of each recent session, oldest first. The latest session comes first."""
    left, found = np.flatnonzero(among), list[list[int]]()
    left = left[np.argsort(pool.column("time")[left], kind="stable")]
    while len(left) and len(found) < count:
        inside = pool.sessions[left] == pool.sessions[left[-1]]
        found.append(left[inside].tolist())
        left = left[~inside]
    return found


def telling_first(pool: Pool, turns: list[int]) -> list[int]:
    """How a session began and ended, then the turns that add most, and its tools last."""
    turns = turns[: _MAX_TURNS // 4] + turns[_MAX_TURNS // 4 :][-_MAX_TURNS:]
    pool.load(turns)
    words = {
        at: set(terms(content.text[:600]).tolist())
        for at in turns
        if is_spoken(content := pool.content(at)) and content.role != "system"
    }
    weights = {
        term: np.log1p(n) for term, n in Counter(t for w in words.values() for t in w).items()
    }
    full = [at for at, own in words.items() if len(own) > 3]
    order = list(dict.fromkeys(full[:1] + full[:-3:-1]))
    seen = set().union(*(words[at] for at in order))
    left = {at: own for at, own in words.items() if at not in order}
    while left and len(order) < 40:
        best = max(
            left,
            key=lambda at: sum(map(weights.__getitem__, left[at] - seen)) / (len(left[at]) + 8),
        )
        seen |= left.pop(best)
        order.append(best)
    return order + list(left) + [at for at in reversed(turns) if at not in words]


def open_questions(pool: Pool, among: Mask, query: Query) -> list[list[int]]:
    """For a short reply, the last turns of the sessions that it may answer, the last turn first."""
    text = query.head.strip()
    if not 0 < count_words(text) <= _SHORT_WORDS or holds_question(text[-1]):
        return []
    is_answer = count_words(text) <= _ANSWER_WORDS and bool(_ANSWER.search(fold(text)))
    said = set(terms(text).tolist())
    found = []
    for age, turns in enumerate(latest_sessions(pool, among, _SESSIONS_BACK)):
        tail = [at for at in turns[:-30:-1] if is_spoken(pool.content(at))][: _TAIL + 1]
        contents = list(map(pool.content, tail))
        theirs = [n for n, content in enumerate(contents[:_TAIL]) if content.role != "user"]
        asked = [n for n in theirs if holds_question(contents[n].text[-300:])]
        shared = sum(len(said.intersection(terms(contents[n].text).tolist())) for n in asked)
        # "Anything else?" asks nothing, and a question with a reply may have been settled.
        is_open = asked[:1] == [0] and len(terms(contents[0].text)) > 3
        takes_it_up = shared > 0 and (is_answer or 2 * shared >= len(said))
        if takes_it_up or (is_answer and bool(asked) and (is_open or not age)):
            found.append((min(shared, 2) + is_open - age / 4, tail))
    return [tail for _, tail in sorted(found, reverse=True)[:_OPEN_QUESTIONS]]

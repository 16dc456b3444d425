"""A session's title and summary, in its own sentences: what was asked, done and left open."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from memstream_workers.domain.memory import Memory
from memstream_workers.domain.speech import is_users
from memstream_workers.extraction import clauses
from memstream_workers.extraction.backend import Summary
from memstream_workers.extraction.words import pattern, terms
from memstream_workers.text.questions import is_question

MAX_TITLE_CHARS = 70
MAX_SUMMARY_CHARS = 600
_FULL_CHARS = 400
"""Up to this length, further sentences of the user's fill a summary out."""
_MAX_SENTENCES = 4
_MAX_SENTENCE_CHARS = 180
_MAX_MESSAGES = 200
"""Of a longer session, the start and the end are read."""

_CHATTER = frozenset(
    terms(
        """thanks thank great good awesome amazing wow cool nice glad hey hi hello okay ok yes yeah
        oh sounds sound totally absolutely definitely perfect love feel think know see hear bye talk
        soon sorry help helpful appreciate right sense actually super happy exactly time well
        wonderful fantastic excited alright back one something anything lately"""
    )
)
_LEANS_BACK = pattern(r"^(?:it|that|this|they|those|these|he|she|you|your|thanks?|glad|wow)\b")
_REQUEST = pattern(
    r"^(?:(?:please|can you|could you|would you|help me(?: to| with)?|let's"
    r"|I(?: want| need|'d like| would like)(?: you)? to),? )+"
)
_STOPS = tuple("?？؟.!…。！।")
_UNFINISHED = pattern(
    r"\b(?:still (?:to|needs?|open|fail\w*|missing|broken|pending|has to|have to)|not yet|yet to"
    r"|remains? (?:to|open)|remaining (?:work|issue|step|task)s?|unresolved|next steps?|left to"
    r"|(?:have|has|did|could)(?: not|n't)(?! (?:change|touch|modif|break))|you(?:'ll| will) need to"
    r"|noch (?:nicht|offen)|fehl(?:t|en) noch|reste|pas encore|todavía|aún no|falta|pendiente"
    r"|ainda|non ancora|manca|resta da|nog niet|остал[оа]сь|ещ[её] не|пока не|belum)\b"
    r"|まだ|残って|未対応|还没|还需|尚未|아직"
)


@dataclass(frozen=True, slots=True)
class _Line:
    order: int
    text: str
    terms: frozenset[str]
    episode: Memory
    is_users: bool


def is_conversation(episode: Memory) -> bool:
    content = episode.content
    return is_users(content) or (content.role == "assistant" and content.kind == "message")


def summarise(episodes: Sequence[Memory]) -> Summary | None:
    talk = [episode for episode in episodes if is_conversation(episode)]
    if len(talk) > _MAX_MESSAGES:
        talk = talk[: _MAX_MESSAGES // 2] + talk[-_MAX_MESSAGES // 2 :]
    lines = _lines(talk)
    theirs = [line for line in lines if line.is_users] or lines
    if not theirs:
        return None
    spread = Counter(term for e in talk for term in terms(e.content.text[:2000]))
    weights = {term: math.log1p(count) for term, count in spread.items()}
    asked = max(theirs[:6], key=lambda line: _worth(line, weights))
    replies = _replies(episodes, lines)
    still_open = _still_open(lines, replies, spread)
    done = _done(
        [[line for line in reply if line is not still_open] for reply in replies], theirs, weights
    )
    chosen = {line.order: line for line in (asked, done, still_open) if line}
    while len(chosen) < _MAX_SENTENCES:
        weights.update((term, 0.0) for line in chosen.values() for term in line.terms)
        room = _FULL_CHARS - len(_spoken(chosen.values()))
        fitting = [line for line in theirs if len(_spoken([line])) < room]
        best = max(fitting, key=lambda line: _worth(line, weights), default=None)
        if best is None or not _worth(best, weights):
            break
        chosen[best.order] = best
    heading = _REQUEST.sub("", asked.text).rstrip(".!?。 ") or asked.text
    sources = {line.episode.header.key: line.episode for _, line in sorted(chosen.items())}
    return Summary(
        title=shorten(heading[0].upper() + heading[1:], MAX_TITLE_CHARS),
        text=shorten(_spoken(chosen.values()), MAX_SUMMARY_CHARS),
        sources=tuple(sources.values()),
    )


def _replies(episodes: Sequence[Memory], lines: list[_Line]) -> list[list[_Line]]:
    """The assistant's last word on each request. Before a tool call it only says what it plans."""
    steps = [e for e in episodes if is_conversation(e) or e.content.kind == "tool_call"]
    last_words = {
        episode.header.key
        for episode, following in pairwise([*steps, None])
        if episode and (following is None or is_users(following.content))
    }
    said = (line for line in lines if not line.is_users and line.episode.header.key in last_words)
    return [list(reply) for _, reply in groupby(said, lambda line: line.episode.header.key)]


def _done(
    replies: list[list[_Line]], theirs: list[_Line], weights: dict[str, float]
) -> _Line | None:
    """A late reply's early sentence, since an answer leads with its result."""
    heard = frozenset().union(*(line.terms for line in theirs))

    def doubt(line: _Line) -> int:
        """A pleasantry has none of the user's words, and a heading has no full stop."""
        return (1 if line.terms & heard else 4) * (1 if line.text.endswith(_STOPS) else 3)

    scored = [
        (_worth(line, weights) / (1 + age) / (1 + place / 2) / doubt(line), line)
        for age, reply in enumerate(reversed(replies))
        for place, line in enumerate(reply)
        # "Noted: locker 88" does nothing but repeat.
        if len(line.terms - heard) > 1 and not (is_question(line.text) or line.text[-1] in ":：")
    ]
    return max(scored, key=lambda each: each[0])[1] if scored else None


def _still_open(
    lines: list[_Line], replies: list[list[_Line]], spread: Counter[str]
) -> _Line | None:
    """What the last exchange calls unfinished, asks without an answer, or had only begun."""
    if all(line.is_users for line in lines):
        return None
    last = replies[-1] if replies else []
    after = lines[last[-1].order + 1 :] if last else lines
    # "Anything else?" shares no word with the session.
    relevant = [
        line
        for line in (*last, *after)
        if len(line.terms) > 1 and any(spread[term] > 1 for term in line.terms)
    ]
    found = [line for line in (*last, *after[-3:]) if _UNFINISHED.search(line.text)]
    found = found or [line for line in relevant if is_question(line.text)]
    found = found or [line for line in after if line.is_users and line in relevant]
    return found[-1] if found else None


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    cut = text[: limit - 1]
    return (cut.rpartition(" ")[0] or cut).rstrip(",;: ") + "…"


def _lines(episodes: Sequence[Memory]) -> list[_Line]:
    lines: list[_Line] = []
    for episode in episodes:
        users = is_users(episode.content)
        for sentence in clauses.sentences(episode.content.text[:4000]):
            text = shorten(clauses.unglued(clauses.without_filler(sentence)), _MAX_SENTENCE_CHARS)
            if found := frozenset(terms(text)) - _CHATTER:
                lines.append(_Line(len(lines), text, found, episode, users))
    return lines


def _worth(line: _Line, weights: dict[str, float]) -> float:
    """The weight of its terms, discounted for length and for needing what came before."""
    total = sum(weights.get(term, 0.0) for term in sorted(line.terms))
    worth = total / math.sqrt(len(line.text) + 60)
    asides = bool(_LEANS_BACK.match(line.text)) or (line.order > 0 and is_question(line.text))
    return worth / 2 if asides else worth


def _spoken(lines: Iterable[_Line]) -> str:
    """In their order, with a name wherever the speaker changes."""
    said, last = [], "User"
    for line in sorted(lines, key=lambda line: line.order):
        speaker = (line.episode.content.actor or "User") if line.is_users else "Assistant"
        text = line.text if line.text.endswith(_STOPS) else line.text + "."
        said.append(text if speaker == last else f"{shorten(speaker, 60)}: {text}")
        last = speaker
    return " ".join(said)

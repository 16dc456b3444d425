"""A session as exchanges: what the user said, and all that the agent then said and did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from memstream.records import Quote
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.speech import is_users
from memstream_workers.extraction import clauses
from memstream_workers.extraction.words import pattern, shorten, terms
from memstream_workers.text.questions import is_question

QUOTE_CHARS = 280
STOPS = tuple("?？؟.!…。！।")
_READ_CHARS = 4000

_CHATTER = frozenset(
    terms(
        """thanks thank great good awesome amazing wow cool nice glad hey hi hello okay ok yes yeah
        oh sounds sound totally absolutely definitely perfect love feel think know see hear bye talk
        soon sorry help helpful appreciate right sense actually super happy exactly time well
        wonderful fantastic excited alright back one something anything lately sure course welcome
        assist assistance further else free question day goodbye understand problem worries hope
        much certainly today let"""
    )
)
_COURTESY = pattern(
    r"^\W*(?:thank(?:s| you)|you're welcome"
    r"|I (?:really |do )?(?:appreciate|understand|apologi[sz]e)"
    r"|I'm (?:\w+ )?(?:sorry|glad|happy)|I'd be (?:happy|glad)|have a \w+ |safe travels|good luck"
    r"|take (?:care|your time)|I hope|this will help"
    r"|(?:great|good|excellent) (?:question|choice|point|idea))"
    r"|\b(?:feel free|let me know|hesitate|anything else"
    r"|(?:further|other|more) (?:assist|question))"
)
_BUT = pattern(r"\b(?:but|however|unfortunately|though)\b")
# A rule, a table's row, a list's number, a program's marker, and sympathy before a refusal.
_NO_WORDS = pattern(
    r"^(?:-{3}.*|\|.*|\d\d?\.)$|#{3}\w{1,20}#{3}|^I (?:understand|apologi[sz]e)[^,]{0,80}, but "
)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    terms: frozenset[str]
    episode: Memory


@dataclass
class Exchange:
    asked: list[Memory] = field(default_factory=list)
    rest: list[Memory] = field(default_factory=list)
    """The assistant's messages and its calls."""

    @cached_property
    def request(self) -> list[Sentence]:
        return [sentence for message in self.asked for sentence in sentences(message)]

    @cached_property
    def reply(self) -> list[Sentence]:
        """The assistant's last word. Before a call, it mostly says what it is about to do."""
        return sentences(self.rest[-1]) if self.is_answered else []

    @cached_property
    def asides(self) -> list[Sentence]:
        """What the assistant said on the way."""
        before = self.rest[:-1] if self.is_answered else self.rest
        return [s for each in before if each.content.kind == "message" for s in sentences(each)]

    @property
    def is_answered(self) -> bool:
        return bool(self.rest) and self.rest[-1].content.kind == "message"

    @property
    def calls(self) -> list[Memory]:
        return [each for each in self.rest if each.content.kind == "tool_call"]


def is_conversation(episode: Memory) -> bool:
    content = episode.content
    return is_users(content) or (content.role == "assistant" and content.kind == "message")


def exchanges(episodes: Iterable[Memory]) -> list[Exchange]:
    found = [Exchange()]
    for episode in episodes:
        content = episode.content
        if is_users(content):
            if found[-1].rest:
                found.append(Exchange())
            found[-1].asked.append(episode)
        elif content.kind == "tool_call" or (
            is_conversation(episode) and not (content.agent or "").endswith("/subagent")
        ):
            found[-1].rest.append(episode)
    return found


def sentences(message: Memory) -> list[Sentence]:
    """Without greetings, thanks and offers of more help. Of a long message, its start and end."""
    text, found = message.content.text, []
    if len(text) > 2 * _READ_CHARS:
        text = text[:_READ_CHARS] + "…\n" + text[-_READ_CHARS:].partition("\n")[2]
    for sentence in clauses.sentences(text):
        said = clauses.unglued(clauses.without_filler(_NO_WORDS.sub("", sentence))).strip()
        said = shorten(said, QUOTE_CHARS)
        about = frozenset(terms(said)) - _CHATTER
        # "Who are you?" has no word that counts, and is a request all the same.
        if (about or is_question(said)) and (not _COURTESY.search(said) or _BUT.search(said)):
            found.append(Sentence(said, about, message))
    return found


def quote(run: Sequence[Sentence]) -> Quote:
    """Sentences of one message, on one line. A dot stands between the items of a list."""
    joined = "".join(s.text + (" " if s.text.endswith((*STOPS, ":", "：")) else " · ") for s in run)
    text = shorten(joined.removesuffix(" · ").rstrip(" :："), QUOTE_CHARS)
    return Quote(text=text, source=run[0].episode.content.id)


def fitting(run: Sequence[Sentence], chars: int) -> Sequence[Sentence]:
    """Its first sentences, up to the one that reaches this length or ends a whole thought."""
    size = 0
    for count, sentence in enumerate(run):
        if count and (
            sentence.episode is not run[0].episode or size + len(sentence.text) > QUOTE_CHARS + 40
        ):
            return run[:count]
        size += len(sentence.text) + 1
        if size >= chars and sentence.text.endswith(STOPS):
            return run[: count + 1]
    return run

"""What is asked about sentences, of the note model or of the rules that stand in for it."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, Protocol

from memstream_workers.domain.note import Sense, Verdict
from memstream_workers.extraction import clauses

_DOUBT = 1.5
"""How far below the bar a sentence may fall, and still be kept with the help of its context."""
_SHORT_MESSAGE = 6
"""In sentences."""
_REMEMBERED = 20_000


@dataclass(frozen=True, slots=True)
class Reading:
    score: float = -2 * _DOUBT
    """The log-odds that it lasts, less the bar for a note."""
    kind: str = "fact"
    sense: Sense = field(default_factory=Sense)
    leans: bool = False
    """It cannot be understood without the sentence before it."""
    hands_over: bool = False
    """It asks for work on a text that comes with it, or sets up a role or a supposition."""
    wish: Literal["forget", "optout"] | None = None
    """It asks to forget the things of its sense, or not to remember its own message."""
    joints: tuple[tuple[int, int], ...] = ()
    """Where the words lie that join two clauses, each of which can stand alone."""

    def among(self, sentences: int) -> "Reading":
        """As one of a message of so many sentences."""
        return replace(self, score=self.score - discount(sentences))

    @property
    def lasts(self) -> bool:
        return self.score >= 0

    @property
    def may_last(self) -> bool:
        return self.score >= -_DOUBT

    def uncut(self) -> "Reading":
        """For a text that says several things, which no one change may retire."""
        return replace(self, sense=self.sense.of_several())


def discount(sentences: int) -> float:
    """Each sentence of a long message is another chance to be wrong, so each must score higher."""
    return min(math.log(max(1, sentences / _SHORT_MESSAGE)), _DOUBT)


class Reader(Protocol):
    """Each method blocks while a model runs, and is thread-safe."""

    trained: bool
    """False for the rules, whose readings and verdicts are not stored."""

    def read(self, sentence: str) -> Reading: ...

    def relate(self, earlier: str, later: str) -> Verdict:
        """What the later statement does to the earlier one, if one person said both."""

    def meaning(self, text: str) -> bytes:
        """A short code. Texts about like things have many of its bits in common."""


class Remembering:
    """Reads each sentence once. It holds their text, so it must not outlive its pass."""

    def __init__(self, reader: Reader) -> None:
        self.trained = reader.trained
        self._read = lru_cache(_REMEMBERED)(reader.read)
        self._reader = reader

    def read(self, sentence: str) -> Reading:
        return self._read(sentence)

    def relate(self, earlier: str, later: str) -> Verdict:
        return self._reader.relate(earlier, later)

    def meaning(self, text: str) -> bytes:
        return self._reader.meaning(text)


def read_whole(reader: Reader, text: str) -> Reading:
    """For a text that is kept uncut."""
    reading = reader.read(text[: clauses.MAX_SENTENCE_CHARS])
    several = reading.joints or len(clauses.sentences(text)) > 1
    return reading.uncut() if several else reading

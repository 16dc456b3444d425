"""What a dreaming back end reads and returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from memstream.errors import Unavailable
from memstream.records import SessionRecord
from memstream_workers.domain.categories import Category
from memstream_workers.domain.memory import Memory
from memstream_workers.extraction.reading import Reader, Reading

Nature = Literal["lasting", "rule", "safety", "past", "temporary"]


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that was said."""

    text: str
    kind: str
    sources: tuple[Memory, ...]
    """In order. The last one gives the time."""
    speaker: str | None = None
    subject: str | None = None
    """A later finding with the same subject replaces this one."""
    corrects: bool = False
    reading: Reading | None = None
    """If it has been read already."""
    path: str | None = None
    """That of its category. Empty if it is known to have none."""
    asked: bool = False
    weak: bool = False
    """These two are as in `Statement`."""
    nature: Nature = "lasting"
    """What a language model took it for. It adds to what the reader finds."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A session's episodes in order: those to be read, and the ones just around them."""

    episodes: Sequence[Memory]
    new: frozenset[str]
    """The keys of those to be read. Every finding must draw on one of them."""


@dataclass(frozen=True, slots=True)
class Guidance:
    subjects: Sequence[str] = ()
    """Those that earlier findings gave."""
    categories: Sequence[Category] = ()
    insist: bool = False
    """Reading has failed before, so get round whichever episodes make it fail."""


@dataclass(slots=True)
class Extraction:
    reader: Reader
    """Gives topics and senses to the findings, and to stored notes that have none."""
    findings: list[Finding] = field(default_factory=list)
    unreadable: int = 0
    provisional: bool = False
    """Only the fallback read the episodes, so they are to be read again."""
    handed_over: int = 0
    """Episodes that the language model failed on, and the default back end read."""


@dataclass(frozen=True, slots=True)
class Summary:
    record: SessionRecord
    sources: tuple[Memory, ...]
    """Every episode that it drew on."""


class ModelFailed(Unavailable):
    """A model gave no usable answer. A pass keeps its checkpoint, and reads the same next time."""


class Backend(Protocol):
    batch: int
    """How many episodes to read between two checkpoints."""
    is_free: bool
    """Whether it may read a scope again unasked, because doing so runs up no bill."""

    async def prepared(self) -> bool:
        """Whether it now reads with a model. It may wait a while for one to load."""

    async def read(self, excerpts: Sequence[Excerpt], guidance: Guidance) -> Extraction:
        """Raises ModelFailed."""

    async def summarise(self, episodes: Sequence[Memory]) -> Summary | None:
        """None if the session holds nothing to tell."""

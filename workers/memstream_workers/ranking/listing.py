"""The memories that pass a search's filters, in order of time and without ranking."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from memstream_workers.domain.memory import Memory, Place
from memstream_workers.index.index import Index
from memstream_workers.ranking.pool import Pool, content_filter
from memstream_workers.ranking.query import Query
from memstream_workers.text.escapes import unescaped


@dataclass(frozen=True, slots=True)
class ListQuery:
    query: Query
    containing: str | None = None
    newest_first: bool = False
    start: Place | None = None
    past_start: bool = False
    """Leave out the memory at `start` itself."""
    limit: int | None = None

    def of(self, index: Index) -> list[Memory]:
        pool = Pool([index], self.query)
        rows = pool.row[pool.wanted()]
        if self.start is not None:
            bisect = bisect_left if self.newest_first == self.past_start else bisect_right
            cut = bisect(rows, self.start, key=index.place)
            rows = rows[:cut] if self.newest_first else rows[cut:]
        found = index.bodies.scan(rows[::-1] if self.newest_first else rows)
        if (holds := content_filter(self.query)) is not None:
            found = filter(holds, found)
        if self.containing is not None:
            phrase = Phrase(self.containing)
            found = (memory for memory in found if phrase.is_in(memory))
        return list(islice(found, self.limit))


class Phrase:
    """Matches whatever the case, spacing and Unicode form, and through JSON's escapes."""

    def __init__(self, text: str) -> None:
        self._folded = _fold(text)

    def is_in(self, memory: Memory) -> bool:
        # Only an episode's metadata is the user's.
        metadata = memory.content.metadata if memory.header.layer == "episode" else {}
        return any(self._is_in(text) for text in (memory.content.text, *_values(metadata)))

    def _is_in(self, text: str) -> bool:
        return self._folded in _fold(text) or (
            "\\" in text and self._folded in _fold(unescaped(text))
        )


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _values(member)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)

"""The current notes of a context's scopes: which stand, which are over, and where each was said."""

import numpy as np
from more_itertools import roundrobin

from memstream_workers.domain.note import Statement
from memstream_workers.domain.standing import profile
from memstream_workers.index.segment import keys_of
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.query import Query


class Notes:
    """Notes and episodes are given by their places in the pool."""

    def __init__(self, pool: Pool, query: Query, *, are_wanted: bool) -> None:
        self._pool, self.are_wanted = pool, are_wanted
        self._now = query.now if query.until is None else min(query.now, query.until)
        self._until = np.inf if query.until is None else query.until
        places = np.flatnonzero(~pool.episodes)
        entries = zip(places.tolist(), pool.entries(places), strict=True)
        self.statements = {at: Statement.of(entry.content) for at, entry in entries}
        self._places = {(pool.source.item(at), s.id): at for at, s in self.statements.items()}
        self.sources: dict[int, list[int]] = {}
        """For each note, the episodes that it was drawn from."""
        self.drawn: dict[int, list[int]] = {}
        """For each episode, the notes that were drawn from it."""
        profiles = []
        for number in range(len(pool.indexes)):
            own = {at: s for at, s in self.statements.items() if pool.source[at] == number}
            self._find_sources(number, own)
            profiles.append([self._places[number, s.id] for s in profile(own.values(), self._now)])
        self.standing: list[int] = list(roundrobin(*profiles)) if are_wanted else []
        """The standing notes by rank, taking one from each scope in turn."""

    def _find_sources(self, number: int, notes: dict[int, Statement]) -> None:
        pool = self._pool
        places = pool.places_of(number, {c.key for s in notes.values() for c in s.sources})
        keys = keys_of(pool.indexes[number].rows, pool.row[places])
        known = dict(zip(keys, places.tolist(), strict=True))
        for at, note in notes.items():
            self.sources[at] = [known[c.key] for c in note.sources if c.key in known]
            for episode in self.sources[at]:
                self.drawn.setdefault(episode, []).append(at)

    def later(self, at: int) -> list[int]:
        """The notes that may have ended this one, and those that may have ended them."""
        found = [at]
        for each in found:
            for id_ in self.statements[each].later:
                other = self._places.get((self._pool.source.item(at), id_))
                if other is not None and other not in found:
                    found.append(other)
        return [other for other in found[1:] if self.statements[other].time <= self._until]

    def over(self) -> list[int]:
        """The notes that are over, the episodes that say nothing else, and the replies to those."""
        pool = self._pool
        notes = {at for at, note in self.statements.items() if note.is_over(self._now)}
        told = [at for at, drawn in self.drawn.items() if notes.issuperset(drawn)]
        assistants = pool.labelled("role", ["assistant"])
        return [*notes, *told, *(r for at in told for r in pool.walk(at, 1, 1) if assistants[r])]

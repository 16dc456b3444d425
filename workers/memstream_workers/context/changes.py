"""Facts that changed: what each note replaced, and which episodes told the old value."""

from typing import NamedTuple

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.note import Statement
from memstream_workers.index.index import Index
from memstream_workers.index.segment import UNSEARCHED
from memstream_workers.ranking.pool import Pool
from memstream_workers.text.terms import terms


class Change(NamedTuple):
    old: Statement
    time: float
    """When it ceased to hold."""
    note: int | None
    """The place in the pool of the note that holds now. None if it was withdrawn."""
    dropped: frozenset[int]
    """The keywords that only the old text has."""


class Changes:
    def __init__(self, pool: Pool, clock: float) -> None:
        self._pool = pool
        self._by_episode: dict[tuple[int, str], Change] = {}
        self._by_note: dict[int, list[Change]] = {}
        self.past: list[tuple[int, Statement]] = []
        """The statements that are not current notes, each with the number of its index."""
        for number, index in enumerate(pool.indexes):
            if retired := _retired(index, clock):
                self.past += [(number, statement) for statement in retired.values()]
                keys = [memory_key(old.successor) for old in retired.values() if old.successor]
                pool.load(notes := pool.places_of(number, keys))
                places = {pool.content(at).id: at for at in notes[~pool.episodes[notes]].tolist()}
                for old in retired.values():
                    self._add(number, old, retired, places)

    def replaced_by(self, note: int) -> list[Change]:
        return self._by_note.get(note, [])

    def of_episode(self, at: int) -> Change | None:
        """The change that ended something which this episode stated, if there is one."""
        return self._by_episode.get((int(self._pool.source[at]), self._pool.content(at).id))

    def echoed_in(self, at: int) -> list[Change]:
        """The changes whose old value the episode seems to repeat, as a reply often does."""
        if not self._by_note:
            return []
        held = set(terms(self._pool.content(at).text[:2000]).tolist())
        return [
            change
            for note, changes in self._by_note.items()
            if self._pool.source[note] == self._pool.source[at]
            for change in changes
            if change.dropped and 2 * len(change.dropped & held) >= len(change.dropped)
        ]

    def _add(
        self, number: int, old: Statement, retired: dict[str, Statement], places: dict[str, int]
    ) -> None:
        chain = [old]
        while (following := retired.get(chain[-1].successor or "")) and following not in chain:
            chain.append(following)
        note = places.get(chain[-1].successor or "")
        if note is not None:
            chain.append(Statement.of(self._pool.content(note)))
        # One that was only merged into another holds for as long as that one does.
        ends = [n for n, each in enumerate(chain[:-1]) if each.status in ("superseded", "edited")]
        if not ends or old.text == chain[-1].text:
            return
        dropped = frozenset(terms(old.text).tolist()).difference(terms(chain[-1].text).tolist())
        change = Change(old, chain[ends[0] + 1].time, note, dropped)
        standing = {source.id for source in chain[-1].sources if chain[-1].origin == "dreamt"}
        for source in old.sources:
            if source.id not in standing:
                self._by_episode[number, source.id] = change
        if note is not None and old.status == "superseded":
            self._by_note.setdefault(note, []).append(change)


def _retired(index: Index, clock: float) -> dict[str, Statement]:
    table = index.rows
    mask = index.shown(clock) & (table["layer"] == UNSEARCHED)
    rows = index.in_order(mask & (table["session"] == 0) & (table["size"] > 0))
    contents = (memory.content for memory in index.bodies.scan(rows))
    return {c.id: Statement.of(c) for c in contents if "internal" in c.metadata}

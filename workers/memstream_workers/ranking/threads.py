"""Threads: memories linked by the rare identifiers and names that they share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from memstream_workers.ranking.keywords import Keywords, holders
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.turns import Turns
from memstream_workers.text.identifiers import identifiers, is_lookup
from memstream_workers.text.links import Kind, beside, full_names, has_namesake, id_fields
from memstream_workers.text.terms import query_terms
from memstream_workers.text.words import words

HOPS = 2
_FADE = 0.85
"""What is left of a link's strength after each further hop."""
_NAME_STRENGTH = 0.5
_RARE, _RARE_NAME = 16, 6
"""The most memories outside the thread that may hold a link, or a name that serves as one."""
_SEEDS = 24
_LINKS = 16
"""For each hop. With `_SEEDS`, it bounds the work of a query."""
_QUESTION_CHARS = 300
_MOST_READ = 256
"""A name whose words are in more memories than this is too common to be worth checking."""


@dataclass(frozen=True, slots=True)
class Link:
    via: tuple[str, ...]
    """The subject, then what was followed."""
    strength: float = 1


def subjects_of(text: str) -> list[str]:
    """What a question is about: its identifiers, or else its names."""
    several_words = f"{text} ."
    return identifiers(text if is_lookup(text) else several_words) or full_names(text)


class Thread:
    """All that is linked to some subjects, by place in the pool."""

    def __init__(self, pool: Pool, subjects: Sequence[str] = (), *, whole: bool = False) -> None:
        """With `whole`, every memory that may hold a subject is read, however many there are."""
        self._pool, self._turns = pool, Turns(pool)
        self.links: dict[int, Link] = {}
        self.subjects: list[str] = []
        """Those that some memory holds."""
        self.tried: dict[str, str] = {subject.casefold(): subject for subject in subjects}
        """Every identifier met, whether or not it led anywhere."""
        self._own = set(self.tried)
        self._kinds = [Kind(subject) for subject in subjects]
        self._frontier: list[int] = []
        for subject in subjects:
            if found := self._holders(subject, None if whole else _MOST_READ):
                self.subjects.append(subject)
                self.join(found, Link((subject,)))
        self._keys: set[str] = set()
        """Under which tools give a subject, and so the others of its kind."""
        spelt = [words(subject) for subject in self.subjects if " " in subject]
        pool.load(self._frontier[-_SEEDS:])
        for at in self._frontier[-_SEEDS:]:
            for key, value in id_fields(pool.content(at).text):
                # A person's id often spells their name.
                if value in self._own or any(own == words(value)[: len(own)] for own in spelt):
                    self._keys.add(key)
                    self._own.add(value)
        self.has_kinds = bool(self._keys) or any(kind.exists for kind in self._kinds)
        """Whether a subject is of a kind that has others, such as an order's number."""

    @classmethod
    def of_question(cls, pool: Pool, text: str) -> "Thread":
        """Empty for a long message, and for a subject that is all over the scope."""
        named = subjects_of(text) if len(text) <= _QUESTION_CHARS else []
        # A speaker's name stands for a side of the conversation, which is no thread.
        named = [name for name in named if pool.actors.isdisjoint([name, *name.split()])]
        if not named:
            return cls(pool)
        thread = cls(pool, named)
        is_common = len(thread.links) > max(2 * _SEEDS, len(pool) // 20)
        return cls(pool) if is_common else thread.follow(HOPS)

    def join(self, places: Iterable[int], link: Link) -> None:
        for at in places:
            if at not in self.links:
                self.links[at] = link
                self._frontier.append(at)

    def follow(self, hops: int) -> "Thread":
        for _ in range(hops):
            # A call and its result are one step, and either may name the next.
            for at in self._frontier[-_SEEDS:]:
                if (other := self._turns.partner(at)) is not None and not self.strangers(other):
                    self.join([other], self.links[at])
            for name, link, is_name in self._offers()[:_LINKS]:
                self.tried[name.casefold()] = name
                reached = [at for at in self._holders(name) if at not in self.links]
                if len(reached) > (_RARE_NAME if is_name else _RARE) or self._is_hub(name, reached):
                    continue
                self._own.add(name.casefold())
                strength = link.strength * (_NAME_STRENGTH if is_name else _FADE)
                self.join(reached, Link((*link.via, name), strength))
        return self

    def with_exchanges(self) -> "Thread":
        """Adds the turns that name nothing themselves: a call's result, a reply, its prompt."""
        turns = self._turns
        for at in self._pool.reading(list(self.links)):
            link = self.links[at]
            role = self._pool.content(at).role
            other = turns.partner(at)
            if other is None:
                other = turns.prompt(at) if role == "assistant" else turns.reply(at)
            if other is not None and other not in self.links and not self.strangers(other):
                self.links[other] = Link(link.via, link.strength * _FADE)
        return self

    def strangers(self, at: int) -> set[str]:
        """The identifiers in a memory that are of a subject's kind, and not of this thread."""
        text = self._pool.content(at).text
        found = {value for key, value in id_fields(text) if key in self._keys} if self._keys else ()
        return set(found).union(*(kind.among(text) for kind in self._kinds)) - self._own

    def strengths(self) -> dict[int, float]:
        """For each memory that was reached, and does not itself name a subject."""
        return {at: link.strength for at, link in self.links.items() if len(link.via) > 1}

    def _offers(self) -> list[tuple[str, Link, bool]]:
        """What the latest members point to, the likeliest links first."""
        frontier, self._frontier = self._frontier, []
        frontier = [at for at in frontier if self.links[at].strength > _NAME_STRENGTH]
        if len(frontier) > _SEEDS:
            frontier = frontier[: _SEEDS // 2] + frontier[-_SEEDS // 2 :]
        self._pool.load(frontier)
        offers: dict[str, tuple[str, Link, bool]] = {}
        for at in frontier:
            link, content = self.links[at], self._pool.content(at)
            found, names = beside(content.text, link.via[-1] if link.via else None)
            if not (link.via and link.via[-1] in identifiers(f"{link.via[-1]} .")):
                names = []  # A name leads on to no other name: everyone knows someone.
            for name in (*found, *names):
                if name.casefold() not in self.tried and name != content.tool:
                    offers.setdefault(name.casefold(), (name, link, name in names))
        return sorted(offers.values(), key=lambda o: (o[2], not any(map(str.isdigit, o[0]))))

    def _is_hub(self, name: str, reached: list[int]) -> bool:
        """As a customer's number or a product's is, which other orders share."""
        if any(kind.holds(name) for kind in self._kinds):
            return False
        self._pool.load(reached)
        strangers = [found for at in reached if (found := self.strangers(at))]
        return 2 * len(strangers) > len(reached) or len(set().union(*strangers)) > 1

    def _holders(self, name: str, most_read: int | None = _MOST_READ) -> list[int]:
        return self._bearers(name) if " " in name else holders(self._pool, name, most_read).tolist()

    def _bearers(self, name: str) -> list[int]:
        """Those with all of a name's words, and those with a word that no other name shares."""
        pool, parts = self._pool, np.unique(query_terms(name))
        whole = set(np.flatnonzero(Keywords(pool, parts).holding_all()).tolist())
        found = set(whole)
        for word in name.split():
            others = [at for at in self._holders(word) if at not in whole]
            texts = (pool.content(at).text[:_QUESTION_CHARS] for at in others)
            if len(others) <= _RARE and not any(has_namesake(text, word) for text in texts):
                found.update(others)
        return sorted(found)

"""Threads: memories linked by the rare identifiers and names that they share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from more_itertools import unique_everseen

from memstream_workers.ranking.keywords import Keywords, holders, is_common
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.turns import Turns
from memstream_workers.text.identifiers import identifiers, is_lookup
from memstream_workers.text.links import Kind, beside, full_names, has_namesake, id_fields
from memstream_workers.text.metadata import linking_ids
from memstream_workers.text.terms import query_terms
from memstream_workers.text.words import words

HOPS = 2
_FADE = 0.85
"""What is left of a link's strength after each further hop."""
_NAME_STRENGTH = 0.5
_RARE, _RARE_NAME = 16, 6
"""The most memories outside the thread that may hold a link, or a name that serves as one."""
_SAMPLE = 24
_QUESTION_CHARS = 300
_MOST_READ = 256
"""A name whose words are in more memories than this is too common to be worth checking."""


@dataclass(frozen=True, slots=True)
class Link:
    via: tuple[str, ...]
    """The subject, then what was followed."""
    strength: float = 1


Reason = Literal["hops", "shared", "common", "listed", "aside"]
"""Why a link is not followed. `wire.Unfollowed` explains each."""


class Offer(NamedTuple):
    """An identifier or a name that a member of a thread points to."""

    name: str
    link: Link
    """The member's."""
    is_name: bool = False
    objection: Reason | None = None
    """If the text itself speaks against following it."""


def subjects_of(text: str) -> list[str]:
    """What a question is about: its identifiers, or else its names."""
    several_words = f"{text} ."
    return identifiers(text if is_lookup(text) else several_words) or full_names(text)


class Thread:
    """All that is linked to some subjects, by place in the pool."""

    MOST_SEEDS, MOST_LINKS = 24, 16
    """How many members are read for each hop, and how many of their links are looked up."""

    def __init__(self, pool: Pool, subjects: Sequence[str] = ()) -> None:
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
            if found := self._subject_holders(subject):
                self.subjects.append(subject)
                self.join(found, Link((subject,)))
        self._keys: set[str] = set()
        """Under which tools give a subject, and so the others of its kind."""
        spelt = [words(subject) for subject in self.subjects if " " in subject]
        pool.load(self._frontier[-_SAMPLE:])
        for at in self._frontier[-_SAMPLE:]:
            for key, value in self._id_fields(at):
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
        return cls(pool) if is_common(len(thread.links), pool) else thread.follow(HOPS)

    def join(self, places: Iterable[int], link: Link) -> None:
        for at in places:
            if at not in self.links:
                self.links[at] = link
                self._frontier.append(at)

    def follow(self, hops: int) -> Self:
        for _ in range(hops):
            for offer in self._offers():
                if offer.objection is None:
                    self._try(offer)
        return self

    def with_exchanges(self) -> Self:
        """Adds the turns that name nothing themselves: a call's result, a reply, its prompt."""
        for at in self._pool.reading(list(self.links)):
            if (other := self._exchange(at)) is not None:
                self.links[other] = Link(self.links[at].via, self.links[at].strength * _FADE)
        return self

    def strangers(self, at: int) -> set[str]:
        """The identifiers in a memory that are of a subject's kind, and not of this thread."""
        carried = (value for _, value in self._carried(at))
        texts = [self._pool.content(at).text, *carried]
        fields = self._id_fields(at) if self._keys else ()
        found = {value for key, value in fields if key in self._keys}
        return found.union(*(k.among(text) for k in self._kinds for text in texts)) - self._own

    def strengths(self) -> dict[int, float]:
        """For each memory that was reached, and does not itself name a subject."""
        return {at: link.strength for at, link in self.links.items() if len(link.via) > 1}

    def _try(self, offer: Offer) -> tuple[list[int], Reason | None]:
        """The memories that a link would add, and why it did not add them, if it did not."""
        name, link, is_name, objection = offer
        self.tried[name.casefold()] = name
        reached = [at for at in self._holders(name) if at not in self.links]
        if len(reached) > _RARE_NAME if is_name else self._is_too_common(name, reached):
            return reached, "common"
        if objection := "shared" if self._is_hub(name, reached) else objection:
            return reached, objection
        self._own.add(name.casefold())
        strength = link.strength * (_NAME_STRENGTH if is_name else _FADE)
        self.join(reached, Link((*link.via, name), strength))
        return reached, None

    def _exchange(self, at: int) -> int | None:
        """The turn that goes with this one, if it is new to the thread and about nothing else."""
        turns = self._turns
        if (other := turns.partner(at)) is None:
            is_reply = self._pool.content(at).role == "assistant"
            other = turns.prompt(at) if is_reply else turns.reply(at)
        return None if other is None or other in self.links or self.strangers(other) else other

    def _offers(self) -> list[Offer]:
        """What the latest members point to, the likeliest links first."""
        # A call and its result are one step, and either may name the next.
        for at in self._frontier[-self.MOST_SEEDS :]:
            if (other := self._turns.partner(at)) is not None and not self.strangers(other):
                self.join([other], self.links[at])
        offers = [offer for at in self._seeds() for offer in self._offers_of(at, self.links[at])]
        return self._untried(offers)[: self.MOST_LINKS]

    def _seeds(self) -> list[int]:
        """Empties the frontier. What was reached by a name leads no further."""
        frontier, self._frontier, most = self._frontier, [], self.MOST_SEEDS
        seeds = [at for at in frontier if self.links[at].strength > _NAME_STRENGTH]
        if len(seeds) > most:
            seeds = seeds[: most // 2] + seeds[-most // 2 :]
        self._pool.load(seeds)
        return seeds

    def _offers_of(self, at: int, link: Link, *, whole: bool = False) -> list[Offer]:
        content, subject = self._pool.content(at), link.via[-1] if link.via else None
        found, names, listed = beside(content.text, subject, whole=whole)
        if not (link.via and link.via[-1] in identifiers(f"{link.via[-1]} .")):
            names = []  # A name leads on to no other name: everyone knows someone.
        # A short number, such as a shop's, would be met in texts that have nothing to do with it.
        found += [value for _, value in self._carried(at) if identifiers(f"{value} .")]
        offers = [
            *(Offer(name, link) for name in found),
            *(Offer(name, link, is_name=True) for name in names),
            *(Offer(name, link, objection="listed") for name in listed),
        ]
        return [offer for offer in offers if offer.name != content.tool]

    def _untried(self, offers: list[Offer]) -> list[Offer]:
        def doubt(offer: Offer) -> tuple[bool, ...]:
            return bool(offer.objection), offer.is_name, not any(map(str.isdigit, offer.name))

        distinct = unique_everseen(sorted(offers, key=doubt), lambda offer: offer.name.casefold())
        return [offer for offer in distinct if offer.name.casefold() not in self.tried]

    def _carried(self, at: int) -> list[tuple[str, str]]:
        return linking_ids(self._pool.content(at).metadata) if self._pool.episodes[at] else []

    def _id_fields(self, at: int) -> list[tuple[str, str]]:
        carried = [(key, value.casefold()) for key, value in self._carried(at)]
        return id_fields(self._pool.content(at).text) + carried

    def _is_too_common(self, identifier: str, reached: list[int]) -> bool:
        return len(reached) > _RARE

    def _is_hub(self, name: str, reached: list[int]) -> bool:
        """As a customer's number or a product's is, which other orders share."""
        if any(kind.holds(name) for kind in self._kinds):
            return False
        self._pool.load(reached)
        strangers = [found for at in reached if (found := self.strangers(at))]
        return 2 * len(strangers) > len(reached) or len(set().union(*strangers)) > 1

    def _subject_holders(self, name: str) -> list[int]:
        return self._holders(name)

    def _holders(self, name: str) -> list[int]:
        return (
            self._bearers(name) if " " in name else holders(self._pool, name, _MOST_READ).tolist()
        )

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

"""A trace: a thread for a timeline, which has to be whole or to say what it left out.

A search's thread only adjusts scores, so it reads little and drops a doubtful link in silence.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from memstream_workers.domain.memory import Content
from memstream_workers.ranking.keywords import holders
from memstream_workers.ranking.pool import Pool
from memstream_workers.ranking.threads import Link, Offer, Reason, Thread
from memstream_workers.ranking.turns import is_result, is_spoken
from memstream_workers.text.links import Kind
from memstream_workers.text.questions import holds_question

_BUSY = 200
"""The most memories that a link may add, where others of the subject's kind would expose a hub."""
_REACH = 30
"""For how many turns a conversation is taken to stay on a subject that it does not name again."""
_EXCHANGE_STRENGTH = 0.99


class Unfollowed(NamedTuple):
    via: tuple[str, ...]
    """The subject, what was followed from it, and last the link that was not."""
    reason: Reason
    memories: int
    """How many it leads to that are not in the timeline."""


class Trace(Thread):
    MOST_SEEDS, MOST_LINKS = 1000, 200

    def __init__(self, pool: Pool, subjects: Sequence[str]) -> None:
        super().__init__(pool, subjects)
        self.unexamined = 0
        """How many members and links were beyond those limits."""
        self._refused: list[tuple[Offer, Reason, list[int]]] = []
        self._exchanges: set[int] = set()
        """The members that name nothing of the thread themselves."""

    def follow(self, hops: int) -> Self:
        """One more round than `hops` is looked at, to learn which links lead further."""
        for hop in range(hops + 1):
            for offer in self._all_offers(with_exchanges=hops > 0):
                too_far: Reason | None = "hops" if hop == hops else None
                reached, reason = self._try(offer._replace(objection=offer.objection or too_far))
                if reason is not None:
                    self._refused.append((offer, reason, reached))
        return self

    def unfollowed(self) -> list[Unfollowed]:
        """The links that would have added something."""
        found = [
            Unfollowed((*offer.link.via, offer.name), reason, len(set(reached) - self.links.keys()))
            for offer, reason, reached in self._refused
        ]
        return [each for each in found if each.memories]

    def _all_offers(self, *, with_exchanges: bool) -> list[Offer]:
        members = self._frontier.copy()
        for at in self._pool.reading(members if with_exchanges else []):
            if (other := self._exchange(at)) is not None:
                link = self.links[at]
                self.join([other], Link(link.via, link.strength * _EXCHANGE_STRENGTH))
                self._exchanges.add(other)
        self.unexamined += max(len(self._frontier) - self.MOST_SEEDS, 0)
        offers = []
        for at in self._seeds():
            whole = self.has_kinds and not self.strangers(at)
            offers += self._offers_of(at, self.links[at], whole=whole)
            if whole and self._names_own(at):
                offers += self._later_offers(at)
        offers = self._untried(offers)
        self.unexamined += max(len(offers) - self.MOST_LINKS, 0)
        return offers[: self.MOST_LINKS]

    def _later_offers(self, start: int) -> Iterator[Offer]:
        """The numbers that a conversation comes up with while it stays on the subject.

        It leaves the subject by naming another of its kind. It may also have left it once the user
        brings up a number unasked, or after the subject was dealt with.
        """
        pool, link = self._pool, self.links[start]
        is_asked = holds_question(pool.content(start).text) and not _is_users(pool.content(start))
        is_dealt_with = has_left = False
        for at in pool.walk(start, 1, _REACH):
            content, is_about_others = pool.content(at), bool(self.strangers(at))
            if is_about_others and is_result(content):
                continue  # A tool may list every order of a customer.
            if is_about_others or self._names_own(at):
                return
            offers = self._untried(self._offers_of(at, link, whole=True))
            offers = [offer for offer in offers if any(map(str.isdigit, offer.name))]
            if offers and _is_users(content):
                has_left |= is_dealt_with or not is_asked
            elif offers:
                is_dealt_with |= is_spoken(content)
            is_asked = holds_question(content.text) and not _is_users(content)
            yield from (o._replace(objection="aside") if has_left else o for o in offers)

    def _is_too_common(self, identifier: str, reached: list[int]) -> bool:
        """A busy link passes if its memories are about it alone, as timetables are not."""
        if not super()._is_too_common(identifier, reached):
            return False
        if not self.has_kinds or len(reached) > _BUSY:
            return True
        kind, entries = Kind(identifier), self._pool.entries(np.array(reached))
        return 4 * sum(len(kind.among(each.content.text)) > 1 for each in entries) > len(reached)

    def _names_own(self, at: int) -> bool:
        return at in self.links and at not in self._exchanges

    def _subject_holders(self, name: str) -> list[int]:
        if " " in name:
            return self._holders(name)
        found: list[int] = holders(self._pool, name, None, labels=True).tolist()
        return found


def _is_users(content: Content) -> bool:
    return content.role == "user"

"""Which dead letters still wait, and what became of the others.

A replay or a dismissal leaves a receipt among the letters. So every API copy learns of it, in the
same order, and it lasts a little longer than the letter that it answers.
"""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

from memstream_workers.domain.identity import DEFAULT_TENANT
from memstream_workers.domain.log import Address, DeadLetter, Target
from memstream_workers.stores.log.base import Log
from memstream_workers.support.refreshing import Refresher

WAITING, PENDING, STORED, DISMISSED = "waiting", "pending", "stored", "dismissed"
READ_WAIT_S = 10
_WINDOW = 2000


class Receipt(NamedTuple):
    tenant: str
    outcome: str
    target: Target | None = None

    @property
    def binds(self) -> bool:
        """Whether the letter is, or may be about to become, a memory."""
        return self.outcome in (PENDING, STORED)

    def yields_to(self, later: "Receipt") -> bool:
        return not self.binds or (self.outcome == PENDING and later.target == self.target)


class Claim(NamedTuple):
    tenant: str
    target: Target
    time: float


class Replays:
    """Reads each letter once. Its answers date from the last `refresh` that finished."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.refresh = Refresher(self._look).refresh
        self.pending: dict[Address, Claim] = {}
        self._letters: dict[int, OrderedDict[int, Receipt]] = {}
        self._reached: dict[int, int] = {}
        self._waiting: Counter[str] = Counter()
        self._shared: dict[Receipt, Receipt] = {}

    def waiting(self, tenant: str) -> int:
        return self._waiting[tenant]

    def receipt(self, place: Address) -> Receipt | None:
        """The one in force. None for a letter that has not been read yet."""
        return self._letters.get(place.partition, OrderedDict()).get(place.offset)

    async def record(self, receipts: Mapping[Address, Receipt]) -> None:
        """Leaves out those that are known to change nothing, and reads the others back."""
        now = time.time()
        letters = [
            DeadLetter(
                "replay", 0, 0, now, new.outcome, b"", new.tenant, answers=at, target=new.target
            )
            for at, new in receipts.items()
            if (old := self.receipt(at)) is None
            or (old.yields_to(new) and (old != new or new.binds))
        ]
        if letters:
            await self._log.bury(letters)
            await self.refresh(READ_WAIT_S)

    async def _look(self) -> None:
        for partition, span in (await self._log.letter_spans()).items():
            letters = self._letters.setdefault(partition, OrderedDict())
            made_anew = self._reached.get(partition, 0) > span.stop
            while letters and (made_anew or next(iter(letters)) < span.start):
                offset, expired = letters.popitem(last=False)
                self._waiting[expired.tenant] -= expired.outcome == WAITING
                self.pending.pop(Address(partition, offset), None)
            start = span.start if made_anew else max(span.start, self._reached.get(partition, 0))
            self._reached[partition] = start
            for first in range(start, span.stop, _WINDOW):
                window = range(first, min(first + _WINDOW, span.stop))
                async for place, letter in self._log.letters(partition, window):
                    self._take(place, letter)
                    self._reached[partition] = place.offset + 1
                self._reached[partition] = window.stop
                await asyncio.sleep(0)

    def _take(self, place: Address, letter: DeadLetter) -> None:
        tenant = letter.tenant or DEFAULT_TENANT
        if letter.answers is None:
            self._set(place, Receipt(tenant, WAITING))
            return
        answered, new = Address(*letter.answers), Receipt(tenant, letter.reason, letter.target)
        if (old := self.receipt(answered)) is None or not old.yields_to(new):
            return
        self._waiting[tenant] -= old.outcome == WAITING
        self._set(answered, new)
        if new.outcome == PENDING and new.target:
            self.pending[answered] = Claim(tenant, new.target, letter.time)
        else:
            self.pending.pop(answered, None)

    def _set(self, place: Address, receipt: Receipt) -> None:
        if not receipt.binds:
            # There may be millions of letters but few such receipts, so equal ones share an object.
            receipt = receipt._replace(target=None)
            receipt = self._shared.setdefault(receipt, receipt)
        self._letters[place.partition][place.offset] = receipt
        self._waiting[receipt.tenant] += receipt.outcome == WAITING

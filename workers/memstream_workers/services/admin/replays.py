"""Which dead letters still wait, and what became of the others.

A replay leaves a receipt among the letters. So every API copy learns of it, and it lasts a little
longer than the letter that it answers.
"""

import asyncio
from collections import Counter, OrderedDict
from typing import NamedTuple

from memstream_workers.domain.identity import DEFAULT_TENANT
from memstream_workers.domain.log import Address, DeadLetter
from memstream_workers.stores.log.base import Log
from memstream_workers.support.refreshing import Refresher

_WINDOW = 2000


class _Status(NamedTuple):
    tenant: str
    outcome: str | None


class Replays:
    """Reads each letter once. Its answers date from the last `refresh` that finished."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.refresh = Refresher(self._look).refresh
        self._letters: dict[int, OrderedDict[int, _Status]] = {}
        self._reached: dict[int, int] = {}
        self._waiting: Counter[str] = Counter()
        self._statuses: dict[_Status, _Status] = {}

    def waiting(self, tenant: str) -> int:
        return self._waiting[tenant]

    def outcome(self, place: Address) -> str | None:
        found = self._letters.get(place.partition, OrderedDict()).get(place.offset)
        return found and found.outcome

    async def _look(self) -> None:
        for partition, span in (await self._log.letter_spans()).items():
            letters = self._letters.setdefault(partition, OrderedDict())
            made_anew = self._reached.get(partition, 0) > span.stop
            while letters and (made_anew or next(iter(letters)) < span.start):
                _, expired = letters.popitem(last=False)
                self._waiting[expired.tenant] -= expired.outcome is None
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
            self._set(place, _Status(tenant, None))
            self._waiting[tenant] += 1
        elif (answered := Address(*letter.answers)).offset in self._letters.get(answered[0], ()):
            self._waiting[tenant] -= self.outcome(answered) is None
            self._set(answered, _Status(tenant, letter.reason))

    def _set(self, place: Address, status: _Status) -> None:
        # There may be millions of letters but only a few statuses, so equal ones share an object.
        shared = self._statuses.setdefault(status, status)
        self._letters[place.partition][place.offset] = shared

"""Which of a scope's memories a refine worker has taken up already."""

import time

from memstream_workers.domain.policy import in_runs
from memstream_workers.domain.priority import MAX_FRESH
from memstream_workers.domain.rows import parse_key
from memstream_workers.domain.state import ScopeState, Stored

BATCH_CHARS = 40_000
_BATCH_MEMORIES = 124
"""Four full requests to an endpoint, at the default size and less their probes."""
_PROPOSAL_LIFE_S = 60
_MAX_RETRY_S = 3600

Claim = tuple[str, int]
"""A memory's key, and the position of its row."""


def claim_of(row: str) -> Claim:
    return parse_key(row)[1:]


class Claims:
    """`take` runs in a thread, while the event loop may call the others."""

    def __init__(self) -> None:
        self.recounted = False
        self._until: dict[Claim, float] = {}
        """When each may be taken up again."""
        self._failures: dict[Claim, int] = {}
        self._fresh: list[str] = []
        self._offered = 0

    def offer_fresh(self, rows: list[str]) -> bool:
        """False once more have come than a scope may have waiting. That is a flood, so all of
        them are left to `take`, and the scope's next turn among the fresh delays no other."""
        self._offered += len(rows)
        if self._offered > 2 * MAX_FRESH:
            for row in self._fresh:
                self._until.pop(claim_of(row), None)
            self._fresh = []
            return False
        self._fresh += rows
        self._until.update(dict.fromkeys(map(claim_of, rows), time.monotonic() + _PROPOSAL_LIFE_S))
        return True

    def take_fresh(self) -> list[str]:
        rows, self._fresh, self._offered = self._fresh, [], 0
        return rows

    def take(self, state: ScopeState, *, long: bool) -> list[Stored]:
        """The newest that are free. With `long`, one text that is more than a batch by itself,
        and otherwise none of those."""
        now, until = time.monotonic(), self._until
        for claim, at in until.copy().items():
            # The state may not have reached a fresh row yet.
            if at <= now or (claim[0] not in state.unrefined and claim[1] <= state.highest):
                until.pop(claim, None)
        stored = (state.memories[key] for key in reversed(state.unrefined))
        unrefined = (s for s in stored if (s.header.size > BATCH_CHARS) == long)
        free = (s for s in unrefined if (s.header.key, s.header.position) not in until)
        taken = next(in_runs(free, _BATCH_MEMORIES, BATCH_CHARS), [])
        until.update({(s.header.key, s.header.position): now + _PROPOSAL_LIFE_S for s in taken})
        return taken

    def release(self, claim: Claim, *, failed: bool) -> None:
        failures = self._failures[claim] = self._failures.get(claim, 0) + failed
        self._until[claim] = time.monotonic() + min(0.25 * 2 ** min(failures, 20), _MAX_RETRY_S)

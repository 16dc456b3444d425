"""Reading a scope's new tool events for noise, such as retry loops, and marking it."""

import asyncio
import time
from itertools import islice

from memstream_workers.domain import importance
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.noise import find_noise
from memstream_workers.domain.policy import REVIEWED, in_segments
from memstream_workers.domain.records import Reviewed
from memstream_workers.domain.state import Stored
from memstream_workers.scopes.cache import ScopeCache, View
from memstream_workers.scopes.submitter import Submitter

# A run of noise may have begun before the last review, so this many episodes are read again.
_LOOK_BACK = 200


async def new_noise(scopes: ScopeCache, scope: Scope) -> tuple[list[Memory], int]:
    """The noise that is not yet marked, and the position up to which the scope was read."""
    wanted, through = await scopes.views([scope], _unreviewed)

    def read() -> list[Memory]:
        found: dict[str, Memory] = {}
        before: list[Memory] = []
        for run in in_segments(wanted):
            memories = before + scopes.store.memories(scope, run)
            found |= {memory.header.key: memory for memory in find_noise(memories)}
            before = memories[-_LOOK_BACK:]
        return [memory for memory in found.values() if memory.header.importance > importance.NOISE]

    return await asyncio.to_thread(read), through


async def review(scopes: ScopeCache, log: Submitter, scope: Scope) -> int:
    """Returns how many memories were marked, once that is applied."""
    found, through = await new_noise(scopes, scope)
    # Ingest loads all the texts that a record names, so a record names a segment's worth at most.
    runs = in_segments(Stored(memory.header) for memory in found)
    noise = [[(stored.header.key, stored.header.version) for stored in run] for run in runs]
    now = time.time()
    await log.submit(
        *(Reviewed.of(scope, now, through=0, noise=some) for some in noise),
        Reviewed.of(scope, now, through=through, noise=[]),
    )
    return len(found)


def _unreviewed(views: list[View]) -> tuple[list[Stored], int]:
    state = views[0].state
    through = state.value_of(REVIEWED, 0)
    seen, new = state.episodes.before(through + 1), state.episodes.after(through)
    last_seen = [stored for stored in islice(seen, _LOOK_BACK) if stored.tier == "hot"]
    return last_seen[::-1] + [stored for stored in new if stored.tier == "hot"], views[0].position

"""Acting on the requests to forget among a pass's new episodes.

A *straggler* is an episode that a request should cover, but that arrives after the request has
acted. The agent's reply to the request is one.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
from more_itertools import chunked

from memstream_workers.domain.identity import Scope, memory_key, part_id
from memstream_workers.domain.memory import Header, Memory
from memstream_workers.domain.note import Statement
from memstream_workers.domain.policy import in_segments
from memstream_workers.domain.records import Hide, Taken
from memstream_workers.domain.speech import is_users
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.extraction.forgetting.choosing import Choice, Chooser
from memstream_workers.extraction.forgetting.requests import Request, request_in
from memstream_workers.extraction.forgetting.stored_wishes import wishes_among
from memstream_workers.extraction.reading import Reader, Remembering
from memstream_workers.models.readers import Readers
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.backup.export import require_whole
from memstream_workers.services.notes.dreaming.episodes import unexpired
from memstream_workers.services.notes.snapshot import Moved, NoteSnapshot, read_all

_PER_RECORD = 500
_DELAYED_S = 86_400
"""An episode that arrives this long after it was said is imported history, not a straggler."""
_RECALLED = 200
"""How many of the episodes that a request hid are read, to judge a straggler by."""


@dataclass(frozen=True)
class Heeding:
    scopes: ScopeCache
    log: Submitter
    readers: Readers

    async def heed(self, scope: Scope, snapshot: NoteSnapshot, episodes: Sequence[Memory]) -> int:
        """How many memories it hid. If any, the snapshot and the episodes are out of date.

        It acts on one request, so it must be called until it hides nothing. Raises Moved.
        """
        heeded = {c.key for s in wishes_among(snapshot.statements.values()) for c in s.sources}
        # A request acts once. Neither reading it again nor bringing it back makes it new.
        new = [
            episode
            for episode in episodes
            if episode.header.version > snapshot.checkpoint.again
            if episode.header.hiding is None and episode.header.key not in heeded
        ]
        said = sorted((e for e in new if is_users(e.content)), key=lambda episode: episode.place)
        if said and (request := await self.readers.run(partial(_first_request, said))):
            return await self._act(scope, request, list(snapshot.statements.values()))
        for name in await self.scopes.state(scope, partial(_in_reach, new)):
            if hidden := await self._follow_up(scope, name, new):
                return hidden
        return 0

    async def _act(self, scope: Scope, request: Request, notes: list[Statement]) -> int:
        def shown(state: ScopeState) -> list[Stored]:
            require_whole(state)
            return list(unexpired(state.episodes.after(-1)))

        own = request.episode.header
        others = [e for e in await self._read(scope, shown) if e.header.key != own.key]
        episodes = [*others, request.episode]
        choice = await self.readers.run(lambda r: self._chooser(request, r).choose(episodes, notes))
        name = memory_key(part_id(own.key, own.digest)) if choice[own.key] else own.key
        return await self._hide(scope, name, choice, episodes, last=own.key)

    async def _follow_up(self, scope: Scope, name: str, new: list[Memory]) -> int:
        """Hides the stragglers of the request `name` among the new episodes."""
        around = await self._read(scope, partial(_around, name, new))
        held = {episode.header.key: episode for episode in (*around, *new)}
        if (asking := held.get(name)) is None:
            return 0
        for part in [each for each in around if each.header.request == name]:
            cut = part.header.cut
            if cut and (rest := held.get(cut.key)) and rest.header.digest == cut.digest:
                text = cut.joined(part.content.text, rest.content.text)
                whole = replace(rest, content=msgspec.structs.replace(rest.content, text=text))
                held[cut.key], asking = whole, whole if part is asking else asking
                del held[part.header.key]

        def choose(reader: Reader) -> Choice:
            if (request := request_in(asking, reader)) is None:
                return {}
            return self._chooser(request, reader).choose([*held.values()], [], guess=False)

        choice, keys = await self.readers.run(choose), {e.header.key for e in new}
        late = {key: spans for key, spans in choice.items() if key in keys}
        return await self._hide(scope, name, late, new) if late else 0

    def _chooser(self, request: Request, reader: Reader) -> Chooser:
        encode = self.readers.meaning if reader.trained else None
        return Chooser(request, Remembering(reader), encode)

    async def _read(self, scope: Scope, pick: Callable[[ScopeState], list[Stored]]) -> list[Memory]:
        runs = in_segments(await self.scopes.state(scope, pick))
        return [memory for run in runs for memory in await read_all(self.scopes, scope, run)]

    async def _hide(
        self, scope: Scope, name: str, choice: Choice, read: Sequence[Memory], last: str = ""
    ) -> int:
        """The request itself is hidden `last`, so that it is read again after an interruption."""

        def digests(state: ScopeState) -> dict[str, str]:
            return {k: state.memories[k].header.digest for k in choice if k in state.memories}

        known = await self.scopes.state(scope, digests)
        known |= {each.header.key: each.header.digest for each in read}
        keys = sorted(choice.keys() & known.keys(), key=lambda key: (key == last, key))
        taken = (Taken(key, known[key], choice[key]) for key in keys)
        runs = chunked(taken, _PER_RECORD)
        await self.log.submit(*(Hide.of(scope, time.time(), request=name, taken=r) for r in runs))

        def done(state: ScopeState) -> set[str]:
            found = filter(None, map(state.memories.get, keys))
            return {stored.header.key for stored in found if stored.header.request == name}

        hidden = await self.scopes.state(scope, done)
        if not hidden or (last and last not in hidden):
            raise Moved("what a request named changed while it was being hidden")
        return len(hidden)


def _first_request(episodes: Sequence[Memory], reader: Reader) -> Request | None:
    return next(filter(None, (request_in(episode, reader) for episode in episodes)), None)


def _in_reach(new: Sequence[Memory], state: ScopeState) -> list[str]:
    """The requests in force that a new episode may answer, or may have been said before."""
    requests = [state.memories[key].header for key, name in state.hidden.items() if key == name]
    if not requests:
        return []
    followed = {header.request for header in _just_before(new, state)}
    timely = [each for each in new if each.header.accepted - each.time < _DELAYED_S]
    return [
        request.key
        for request in requests
        if request.key in followed
        or any(e.time < request.accepted and e.header.version > request.version for e in timely)
    ]


def _just_before(new: Sequence[Memory], state: ScopeState) -> Iterator[Header]:
    for episode in new:
        yield from state.just_before(episode.header.version, episode.header.tags)


def _around(name: str, new: Sequence[Memory], state: ScopeState) -> list[Stored]:
    hidden = [key for key, request in state.hidden.items() if request == name]
    keys = {name, *hidden[-_RECALLED:], *(header.key for header in _just_before(new, state))}
    cuts = (state.memories[key].header.cut for key in keys if key in state.memories)
    keys |= {cut.key for cut in cuts if cut}
    found = filter(None, map(state.memories.get, keys))
    return [stored for stored in found if stored.header.layer == "episode"]

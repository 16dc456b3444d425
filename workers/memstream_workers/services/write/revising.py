"""Editing an episode in place."""

import time

from msgspec.structs import replace

from memstream.curating import EditRequest
from memstream.errors import Conflict, InvalidInput, NotFound, Unavailable
from memstream.events import Event
from memstream_workers.domain.identity import Scope, memory_key
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.records import Revise
from memstream_workers.services.read.recall import Recall
from memstream_workers.services.write.writing import Writing


async def edit(recall: Recall, writing: Writing, scope: Scope, request: EditRequest) -> Memory:
    """Returns the episode once the edit is searchable."""
    given = request.model_dump(include={"text", "metadata"}, exclude_none=True)
    masked = writing.masked(Event.model_validate({"scope": scope.name, "text": "", **given}))
    changes = {name: getattr(masked, name) for name in given}

    def is_edited(episode: Memory) -> bool:
        return replace(episode.content, **changes) == episode.content

    episode = await _episode(recall, scope, request.id)
    if request.text not in (None, episode.content.text) and not masked.text.strip():
        raise InvalidInput("text: has nothing to store; to remove the memory, forget it")
    if episode.header.digest == request.version and not is_edited(episode):
        # An episode without a time of its own is dated by its acceptance, which an edit renews.
        content = replace(episode.content, time=episode.time, **changes)
        await writing.submitter.submit(
            Revise.of(scope, time.time(), content=content, expects=request.version)
        )
        episode = await _episode(recall, scope, request.id)
    # This succeeds whichever request made the edit, since a client repeats one whose reply is lost.
    if is_edited(episode):
        return episode
    if episode.header.digest == request.version:
        raise Unavailable("a cold segment that may hold a later version cannot be read")
    raise Conflict(f"the episode has changed since version {request.version}; read it again")


async def _episode(recall: Recall, scope: Scope, memory_id: str) -> Memory:
    found, status = await recall.by_keys(scope, [memory_key(memory_id)])
    if not found:
        if status.partial:
            raise Unavailable(status.warnings[0])
        raise NotFound("the scope has no episode with this id")
    if found[0].header.layer != "episode":
        raise InvalidInput("id: is a note's; change it with POST /v1/notes/update")
    return found[0]

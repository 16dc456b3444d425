"""Taking a caller's later word on how a session went."""

import time

from memstream import wire
from memstream.errors import InvalidInput, NotFound, Unavailable
from memstream.events import Event
from memstream.times import from_epoch
from memstream_workers.domain import identity
from memstream_workers.index.sessions import last_time
from memstream_workers.services.caller import Caller
from memstream_workers.services.read.recall import Recall
from memstream_workers.services.write.writing import Writing


async def give_outcome(
    recall: Recall, writing: Writing, caller: Caller, request: wire.FeedbackRequest
) -> wire.Receipt:
    """It is stored as one more `session_end` event, dated so that the session keeps its place."""
    scope, session = caller.scope(request.scope, "write"), request.session or ""
    last, status = await recall.read(
        [scope], request.after, lambda indexes: last_time(indexes[0], session, time.time())
    )
    if status.partial:
        raise Unavailable(f"the session cannot be read now: {status.warnings[0]}")
    if last is None:
        raise NotFound("session: the scope has no such session")
    end = Event(
        scope=scope.name,
        id=f"outcome-{identity.tags(session, None, {})[0]}",
        session=session,
        kind="session_end",
        text="",
        # Times are kept to the microsecond, and this must not round to before the last turn.
        time=from_epoch(last + 0.001),
        outcome=request.outcome,
    )
    sent = await writing.send(caller, [end], wait="searchable")
    if sent.rejected:
        raise InvalidInput(sent.rejected[0].error)
    return sent

"""The route of the change feed."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from memstream.changes import MAX_CHANGES, MAX_WAIT_S, ChangePage
from memstream.events import Name
from memstream_workers.api.dependencies import Api, Who, reply

router = APIRouter(prefix="/v1")

_AFTER = "A page's `next`, or `now`. Default: from the oldest change that is kept."
_WAIT = "Seconds to wait for a change, if there is none."


@router.get("/changes", response_model=ChangePage)
async def changes(
    api: Api,
    caller: Who,
    scope: Name | None = None,
    after: Annotated[str | None, Query(description=_AFTER)] = None,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_S, description=_WAIT)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_CHANGES)] = MAX_CHANGES,
) -> Response:
    """The changes to one scope, or to all that the caller may read. 410 if `after` is too old."""
    return reply(await api.changes.page(caller, scope, after, wait, limit))

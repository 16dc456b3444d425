"""The routes by which a person reviews what spoken requests to forget have hidden."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from memstream import wire
from memstream.events import Name
from memstream.hidden import MAX_LISTED, BroughtBack, HiddenPage, ReviewRequest
from memstream_workers.api.dependencies import Api, Who, reply
from memstream_workers.services.write import hidden as reviewing

router = APIRouter(prefix="/v1")


@router.get("/hidden")
async def hidden(
    api: Api,
    caller: Who,
    scope: Name,
    limit: Annotated[int, Query(ge=1, le=MAX_LISTED)] = 20,
    page: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> HiddenPage:
    """Page through the spoken requests to forget that hide anything, with what each hides."""
    return await reviewing.list_hidden(api.scopes, caller.scope(scope, "read"), limit, page)


@router.post("/hidden/bring-back")
async def bring_back(request: ReviewRequest, api: Api, caller: Who) -> BroughtBack:
    """Show again what a spoken request hid. That request never acts again."""
    scope = caller.scope(request.scope, "write")
    return await reviewing.bring_back(api.scopes, api.submitter, scope, request.id)


@router.post("/hidden/erase", response_model=wire.Forgotten)
async def erase_hidden(request: ReviewRequest, api: Api, caller: Who) -> Response:
    """Forget for good what a spoken request hid."""
    return reply(await reviewing.erase(api.recall, api.scopes, caller, request))

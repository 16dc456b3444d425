"""The route that runs a tiering pass."""

import time

from fastapi import APIRouter

from memstream import wire
from memstream_workers.api.access import Who
from memstream_workers.api.services import Api
from memstream_workers.tiering.worker import Tiering

router = APIRouter(prefix="/v1")


@router.post("/tier")
async def tier(api: Api, caller: Who, request: wire.PassRequest | None = None) -> wire.TierResult:
    """Run one tiering pass, and return once it is applied."""
    caller.require("admin")
    await api.settle()
    tiering, now = Tiering(api.runtime), time.time()
    heads = await api.heads(caller, request.scope if request else None)
    due = [scope for scope, head in heads if tiering.is_due(head, now)]
    return wire.TierResult(**await tiering.run_pass(due))

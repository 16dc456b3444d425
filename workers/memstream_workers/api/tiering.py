"""The routes that run a tiering pass, and that check the tiers against each other."""

import time

from fastapi import APIRouter

from memstream.lifecycle import TierReport, TierRequest, VerifyRequest, VerifyResult
from memstream_workers.api.access import Who
from memstream_workers.api.services import Api
from memstream_workers.tiering.preview import preview
from memstream_workers.tiering.verify import verify_scopes
from memstream_workers.tiering.worker import Tiering

router = APIRouter(prefix="/v1")


@router.post("/tier", response_model_exclude_none=True)
async def tier(api: Api, caller: Who, request: TierRequest | None = None) -> TierReport:
    """Run one tiering pass, and return once it is applied."""
    caller.require("admin")
    request = request or TierRequest()
    await api.settle()
    tiering, now = Tiering(api.runtime), time.time()
    named = request.scope is not None
    heads = await api.heads(caller, request.scope)
    due = [scope for scope, head in heads if named or tiering.is_due(head, now)]
    if request.dry_run:
        report = await preview(
            api.runtime, [pair for pair in heads if tiering.is_due(pair[1], now)]
        )
    else:
        report = TierReport.model_validate(await tiering.run_pass(due, thorough=named))
        heads = await api.heads(caller, request.scope)
    report.hot_bytes = sum(head.hot_bytes for _, head in heads)
    report.cold_bytes = sum(head.cold_bytes for _, head in heads)
    return report


@router.post("/verify")
async def verify(api: Api, caller: Who, request: VerifyRequest | None = None) -> VerifyResult:
    """Read every cold segment that Milvus lists, and name what is missing or damaged."""
    caller.require("admin")
    request = request or VerifyRequest()
    await api.settle()
    scopes = [scope for scope, _ in await api.heads(caller, request.scope)]
    return await verify_scopes(api.runtime, scopes, abandon=request.abandon)

"""The routes that run a tiering pass, and that check the tiers against each other."""

import time

from fastapi import APIRouter

from memstream.lifecycle import TierReport, TierRequest, VerifyRequest, VerifyResult
from memstream_workers.api.dependencies import Api, Who
from memstream_workers.domain.identity import Scope
from memstream_workers.services.tiering.preview import preview
from memstream_workers.services.tiering.verify import verify_scopes
from memstream_workers.stores.hot.selections import to_visit

router = APIRouter(prefix="/v1")


@router.post("/tier", response_model_exclude_none=True)
async def tier(api: Api, caller: Who, request: TierRequest | None = None) -> TierReport:
    """Run one tiering pass, and return once it is applied."""
    caller.require("admin")
    request = request or TierRequest()
    await api.settle()
    tiering, now = api.tiering, time.time()
    if request.dry_run:
        where = to_visit(tiering.policy.fingerprint, now)
        found = await api.scope_stats.scope_metas(caller, request.scope, where)
        due = [(scope, each) for scope, each in found if tiering.is_due(each, now)]
        report = await preview(api.scopes, tiering.policy, due)
    elif request.scope is None:
        counts = await tiering.run_due(lambda _, each: caller.sees(each.tenant, each.scope))
        report = TierReport.model_validate(counts)
    else:
        scopes = [scope for scope, _ in await api.scope_stats.scope_metas(caller, request.scope)]
        report = TierReport.model_validate(await tiering.run_pass(scopes, thorough=True))
    tally = await api.scope_stats.tally(caller, request.scope)
    report.hot_bytes, report.cold_bytes = tally.hot_bytes, tally.cold_bytes
    return report


@router.post("/verify")
async def verify(api: Api, caller: Who, request: VerifyRequest | None = None) -> VerifyResult:
    """Read the cold segments and the archive, name what is missing, and mend the archive."""
    caller.require("admin")
    request = request or VerifyRequest()
    await api.settle()
    scopes = [
        Scope(caller.tenant, name) if (name := request.scope or each.scope) else Scope.nameless(key)
        async for key, each in api.scope_stats.walk(caller, request.scope)
    ]
    archiver = api.tiering.archiver
    return await verify_scopes(api.scopes, api.submitter, archiver, scopes, abandon=request.abandon)

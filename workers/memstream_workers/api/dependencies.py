"""What routes work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import BaseModel

from memstream import wire
from memstream_workers.models.loader import ModelLoader
from memstream_workers.models.readers import Readers
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.activity import Activity
from memstream_workers.services.admin.dead_letters import Letters
from memstream_workers.services.admin.erasure import Erasures
from memstream_workers.services.admin.stats import ScopeStats
from memstream_workers.services.admin.waiting import WaitingEvents
from memstream_workers.services.caller import Caller
from memstream_workers.services.changes.reading import ChangeReading
from memstream_workers.services.notes.dreaming.dreamer import Dreamer
from memstream_workers.services.read.recall import Recall
from memstream_workers.services.tiering.passes import Tiering
from memstream_workers.services.write.writing import Writing


@dataclass(frozen=True)
class Services:
    writing: Writing
    recall: Recall
    scope_stats: ScopeStats
    dreamer: Dreamer
    readers: Readers
    tiering: Tiering
    activity: Activity
    letters: Callable[[str], Letters]
    """By tenant."""
    topic_tenants: Mapping[str, str]
    """Whom each source topic feeds."""
    waiting: WaitingEvents
    erasures: Erasures
    changes: ChangeReading
    scopes: ScopeCache
    submitter: Submitter
    model: ModelLoader

    async def settle(self) -> None:
        """Wait until everything acknowledged so far is applied, so that a pass sees it."""
        await self.recall.touches.drain()
        await self.submitter.caught_up()


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Api = Annotated[Services, Depends(_services)]
Who = Annotated[Caller, Depends(_caller)]


def reply(result: BaseModel, status: int = 200) -> Response:
    """202 if the result's wait timed out. Encoding here spares FastAPI a second validation."""
    timed_out = (isinstance(result, wire.Receipt) and result.pending) or (
        isinstance(result, wire.Read) and result.cursor is not None
    )
    return Response(
        result.model_dump_json(), 202 if timed_out else status, None, "application/json"
    )

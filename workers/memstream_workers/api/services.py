"""What routes work with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import BaseModel

from memstream import wire
from memstream_workers.api.access import Caller
from memstream_workers.api.reading import Reading
from memstream_workers.api.writing import Writing
from memstream_workers.keys import Scope
from memstream_workers.runtime import Runtime
from memstream_workers.storage.rows import Head


@dataclass(frozen=True)
class Services:
    runtime: Runtime
    reading: Reading
    writing: Writing

    async def heads(self, caller: Caller, name: str | None) -> list[tuple[Scope, Head]]:
        """The scope named, if it exists, or else all that the caller may see."""
        if name is not None:
            scope = caller.scope(name, "read")
            head = await self.runtime.directory.head(scope)
            return [] if head is None else [(scope, head)]
        heads = (await self.runtime.directory.heads()).values()
        return [(Scope(h.tenant, h.scope), h) for h in heads if caller.sees(h.tenant, h.scope)]

    async def settle(self) -> None:
        """Wait until everything acknowledged so far is applied, so that a pass sees it."""
        await self.reading.touches.drain()
        await self.runtime.applied(await self.runtime.log.ends())


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Api = Annotated[Services, Depends(_services)]


def reply(result: BaseModel, status: int = 200) -> Response:
    """202 if the result's wait timed out. Encoding here spares FastAPI a second validation."""
    timed_out = (isinstance(result, wire.Receipt) and result.pending) or (
        isinstance(result, wire.Read) and result.cursor is not None
    )
    return Response(
        result.model_dump_json(), 202 if timed_out else status, None, "application/json"
    )

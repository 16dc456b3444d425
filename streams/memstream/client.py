"""The HTTP clients. Every method may raise InvalidInput, Denied or Unavailable."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, TypedDict, Unpack

from memstream import wire
from memstream._sending import EventLike, Sending
from memstream._transport import Call, get, post
from memstream.events import Role
from memstream.notes import AsyncNoteMethods, NoteMethods

Moment = datetime | str | float
Scopes = str | Sequence[str]


class ReadOptions(TypedDict, total=False):
    session: str | None
    now: Moment | None
    after: str | None
    layers: Sequence[wire.Layer] | None


class SearchOptions(ReadOptions, total=False):
    limit: int
    since: Moment | None
    until: Moment | None
    kinds: Sequence[str] | None
    roles: Sequence[Role] | None
    actor: str | None
    agent: str | None
    tool: str | None
    metadata: Mapping[str, Any] | None
    min_relevance: float | None
    half_life: timedelta | str | None
    explain: bool


class ContextOptions(ReadOptions, total=False):
    max_tokens: int
    environment: Mapping[str, Any] | None


class FetchOptions(TypedDict, total=False):
    start: int
    end: int | None
    after: str | None


class Selection(TypedDict, total=False):
    ids: Sequence[str] | None
    session: str | None
    actor: str | None
    metadata: Mapping[str, Any] | None
    all: bool


class PageOptions(TypedDict, total=False):
    limit: int
    page: str | None
    after: str | None


def _scopes(scope: Scopes) -> dict[str, Any]:
    return {"scope": scope} if isinstance(scope, str) else {"scopes": list(scope)}


def _search(scope: Scopes, query: str, options: SearchOptions) -> Call[wire.SearchResult]:
    return post("/v1/search", wire.SearchResult, query=query, **_scopes(scope), **options)


def _context(scope: Scopes, query: str, options: ContextOptions) -> Call[wire.Context]:
    return post("/v1/context", wire.Context, query=query, **_scopes(scope), **options)


class Client(NoteMethods):
    """A client that blocks. One may be shared between threads."""

    def send(
        self,
        events: EventLike | Iterable[EventLike],
        *,
        wait: wire.Wait | None = None,
        revive: bool = True,
    ) -> wire.SendResult:
        """Returns once the events are durable, or once they are as `wait` asks.

        A bad event among many is listed in `rejected`; a single one raises InvalidInput.
        With `revive=False`, as in an import, an id that was forgotten stays forgotten.
        """
        sending = Sending(events, wait, revive)
        for call in sending.calls():
            sending.record(self._run(call))
        return sending.result()

    def search(
        self, scope: Scopes, query: str, **options: Unpack[SearchOptions]
    ) -> wire.SearchResult:
        """The best memories of one scope, or of several in one ranking."""
        return self._run(_search(scope, query, options))

    def context(
        self, scope: Scopes, query: str = "", **options: Unpack[ContextOptions]
    ) -> wire.Context:
        """The block to put before the user's message."""
        return self._run(_context(scope, query, options))

    def fetch(
        self, scope: str, ids: Sequence[str], **options: Unpack[FetchOptions]
    ) -> wire.FetchResult:
        return self._run(post("/v1/fetch", wire.FetchResult, scope=scope, ids=ids, **options))

    def forget(self, scope: str, **selection: Unpack[Selection]) -> wire.Receipt:
        """Returns once it is in effect, unless the receipt says `pending`."""
        return self._run(post("/v1/forget", wire.Receipt, scope=scope, **selection))

    def pin(self, scope: str, ids: Sequence[str]) -> wire.Receipt:
        """Keep these memories hot."""
        return self._run(post("/v1/pin", wire.Receipt, scope=scope, ids=ids))

    def unpin(self, scope: str, ids: Sequence[str]) -> wire.Receipt:
        return self._run(post("/v1/unpin", wire.Receipt, scope=scope, ids=ids))

    def sessions(self, scope: str, **options: Unpack[PageOptions]) -> wire.SessionList:
        """Newest first. Pass a reply's `next` as `page` for more."""
        return self._run(get("/v1/sessions", wire.SessionList, scope=scope, **options))

    def session(self, scope: str, session: str, **options: Unpack[PageOptions]) -> wire.SessionPage:
        """One session's episodes, oldest first."""
        return self._run(
            get("/v1/session", wire.SessionPage, scope=scope, session=session, **options)
        )

    def stats(self, scope: str | None = None) -> wire.Stats:
        return self._run(get("/v1/stats", wire.Stats, scope=scope))

    def tier(self, scope: str | None = None) -> wire.TierResult:
        """Run one tiering pass now."""
        return self._run(post("/v1/tier", wire.TierResult, scope=scope).slowly())


class AsyncClient(AsyncNoteMethods):
    """`Client`, for asyncio."""

    async def send(
        self,
        events: EventLike | Iterable[EventLike],
        *,
        wait: wire.Wait | None = None,
        revive: bool = True,
    ) -> wire.SendResult:
        sending = Sending(events, wait, revive)
        for call in sending.calls():
            sending.record(await self._run(call))
        return sending.result()

    async def search(
        self, scope: Scopes, query: str, **options: Unpack[SearchOptions]
    ) -> wire.SearchResult:
        return await self._run(_search(scope, query, options))

    async def context(
        self, scope: Scopes, query: str = "", **options: Unpack[ContextOptions]
    ) -> wire.Context:
        return await self._run(_context(scope, query, options))

    async def fetch(
        self, scope: str, ids: Sequence[str], **options: Unpack[FetchOptions]
    ) -> wire.FetchResult:
        return await self._run(post("/v1/fetch", wire.FetchResult, scope=scope, ids=ids, **options))

    async def forget(self, scope: str, **selection: Unpack[Selection]) -> wire.Receipt:
        return await self._run(post("/v1/forget", wire.Receipt, scope=scope, **selection))

    async def pin(self, scope: str, ids: Sequence[str]) -> wire.Receipt:
        return await self._run(post("/v1/pin", wire.Receipt, scope=scope, ids=ids))

    async def unpin(self, scope: str, ids: Sequence[str]) -> wire.Receipt:
        return await self._run(post("/v1/unpin", wire.Receipt, scope=scope, ids=ids))

    async def sessions(self, scope: str, **options: Unpack[PageOptions]) -> wire.SessionList:
        return await self._run(get("/v1/sessions", wire.SessionList, scope=scope, **options))

    async def session(
        self, scope: str, session: str, **options: Unpack[PageOptions]
    ) -> wire.SessionPage:
        call = get("/v1/session", wire.SessionPage, scope=scope, session=session, **options)
        return await self._run(call)

    async def stats(self, scope: str | None = None) -> wire.Stats:
        return await self._run(get("/v1/stats", wire.Stats, scope=scope))

    async def tier(self, scope: str | None = None) -> wire.TierResult:
        return await self._run(post("/v1/tier", wire.TierResult, scope=scope).slowly())

"""The HTTP clients. Every method may raise InvalidInput, Denied or Unavailable."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict, Unpack

from memstream import wire
from memstream._sending import EventLike, Sending
from memstream._transport import AsyncTransport, Call, SyncTransport, endpoint, get, post
from memstream.categories import CategoryMethods
from memstream.changes import ChangeMethods
from memstream.curating import CuratingMethods, FilterOptions
from memstream.hidden import HiddenMethods
from memstream.notes import NoteMethods
from memstream.work import WorkMethods

Scopes = str | Sequence[str]


class ReadOptions(FilterOptions, total=False):
    after: str | None
    min_relevance: float | None


class SearchOptions(ReadOptions, total=False):
    limit: int
    half_life: timedelta | str | None
    explain: bool


class ContextOptions(ReadOptions, total=False):
    max_tokens: int
    environment: Mapping[str, Any] | None
    shares: Mapping[str, float] | None
    user: str | None
    omit: Sequence[wire.Omissible]
    seen: Sequence[str]
    explain: bool


class FeedbackOptions(TypedDict, total=False):
    helpful: Sequence[str]
    useless: Sequence[str]
    wrong: Sequence[str]
    session: str | None
    outcome: float | None
    query: str
    after: str | None


class TimelineOptions(FilterOptions, total=False):
    hops: int
    limit: int
    after: str | None


class FetchOptions(TypedDict, total=False):
    start: int
    end: int | None
    around: int
    after: str | None


class PageOptions(TypedDict, total=False):
    limit: int
    page: str | None
    after: str | None


def _scopes(scope: Scopes) -> dict[str, Any]:
    return {"scope": scope} if isinstance(scope, str) else {"scopes": list(scope)}


class Methods(
    CuratingMethods, HiddenMethods, NoteMethods, CategoryMethods, WorkMethods, ChangeMethods
):
    """What both clients can do. A feature's methods are a mixin, listed among these bases."""

    @endpoint
    def search(
        self, scope: Scopes, query: str, **options: Unpack[SearchOptions]
    ) -> Call[wire.SearchResult]:
        """The best memories of one scope, or of several in one ranking."""
        return post("/v1/search", wire.SearchResult, query=query, **_scopes(scope), **options)

    @endpoint
    def context(
        self, scope: Scopes, query: str = "", **options: Unpack[ContextOptions]
    ) -> Call[wire.Context]:
        """The block to put before the user's message."""
        return post("/v1/context", wire.Context, query=query, **_scopes(scope), **options)

    @endpoint
    def timeline(
        self, scope: Scopes, query: str, **options: Unpack[TimelineOptions]
    ) -> Call[wire.Timeline]:
        """Everything about one order, person, file or error, oldest first."""
        return post("/v1/timeline", wire.Timeline, query=query, **_scopes(scope), **options)

    @endpoint
    def feedback(
        self, scope: str, **options: Unpack[FeedbackOptions]
    ) -> Call[wire.FeedbackReceipt]:
        """Say which memories helped, perhaps for one `query`, or how a `session` went."""
        return post("/v1/feedback", wire.FeedbackReceipt, scope=scope, **options)

    @endpoint
    def fetch(
        self, scope: str, ids: Sequence[str], **options: Unpack[FetchOptions]
    ) -> Call[wire.FetchResult]:
        return post("/v1/fetch", wire.FetchResult, scope=scope, ids=ids, **options)

    @endpoint
    def pin(self, scope: str, ids: Sequence[str]) -> Call[wire.Receipt]:
        """Keep these memories hot."""
        return post("/v1/pin", wire.Receipt, scope=scope, ids=ids)

    @endpoint
    def unpin(self, scope: str, ids: Sequence[str]) -> Call[wire.Receipt]:
        return post("/v1/unpin", wire.Receipt, scope=scope, ids=ids)

    @endpoint
    def sessions(self, scope: str, **options: Unpack[PageOptions]) -> Call[wire.SessionList]:
        """Newest first. Pass a reply's `next` as `page` for more."""
        return get("/v1/sessions", wire.SessionList, scope=scope, **options)

    @endpoint
    def session(
        self, scope: str, session: str, **options: Unpack[PageOptions]
    ) -> Call[wire.SessionPage]:
        """One session's record, and its episodes, oldest first."""
        return get("/v1/session", wire.SessionPage, scope=scope, session=session, **options)

    @endpoint
    def stats(self, scope: str | None = None) -> Call[wire.Stats]:
        return get("/v1/stats", wire.Stats, scope=scope)

    @endpoint
    def tier(self, scope: str | None = None) -> Call[wire.TierResult]:
        """Run one tiering pass now."""
        return post("/v1/tier", wire.TierResult, scope=scope).slowly()


class Client(Methods, SyncTransport):
    """A client that blocks. One may be shared between threads."""

    def send(
        self,
        events: EventLike | Iterable[EventLike],
        *,
        wait: wire.Wait | None = None,
        revive: bool = True,
        exact: bool = False,
    ) -> wire.SendResult:
        """Returns once the events are durable, or once they are as `wait` asks.

        A bad event among many is listed in `rejected`; a single one raises InvalidInput.
        With `revive=False`, as in an import, an id that was forgotten stays forgotten.
        With `exact`, an event that would be masked or cut is rejected instead.
        """
        return Sending(events, wait, revive, exact).run(self)


class AsyncClient(Methods, AsyncTransport):
    """`Client`, for asyncio."""

    async def send(
        self,
        events: EventLike | Iterable[EventLike],
        *,
        wait: wire.Wait | None = None,
        revive: bool = True,
        exact: bool = False,
    ) -> wire.SendResult:
        sending = Sending(events, wait, revive, exact)
        for call in sending.calls():
            sending.record(await self._run(call))
        return sending.result()

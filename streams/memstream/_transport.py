"""How both clients reach the server, and how its refusals become errors."""

import asyncio
import inspect
import os
from collections.abc import Callable, Coroutine, Generator, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import httpx
import orjson
from pydantic import BaseModel, ValidationError
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from memstream import owner
from memstream.errors import (
    Conflict,
    CursorExpired,
    Denied,
    InvalidInput,
    MemstreamError,
    NotFound,
    Unavailable,
)
from memstream.times import format_duration, retry_after_s

T = TypeVar("T", bound=BaseModel)
P = ParamSpec("P")

_ERRORS = {
    401: Denied,
    403: Denied,
    404: NotFound,
    409: Conflict,
    410: CursorExpired,
    429: Unavailable,
}
_LONGEST_WAIT_S = 60


@dataclass(frozen=True)
class Call(Generic[T]):
    """One request, which is safe to repeat. `body` is encoded JSON, or None for a GET."""

    path: str
    reply: type[T]
    body: bytes | None = None
    params: dict[str, Any] = field(default_factory=dict)
    slow: bool = False
    first: Callable[[str, str | None], None] | None = None
    """Blocking work that must precede each attempt, given the client's URL and key."""

    def slowly(self) -> Self:
        """Without a time-out, for what takes as long as a pass over the store."""
        return replace(self, slow=True)


def post(path: str, reply: type[T], /, **fields: Any) -> Call[T]:
    given = {name: value for name, value in fields.items() if value is not None}
    return Call(path, reply, encode(given))


def get(path: str, reply: type[T], /, **params: Any) -> Call[T]:
    return Call(path, reply, params=params)


def encode(value: object) -> bytes:
    try:
        return orjson.dumps(value, default=_plain)
    except TypeError as error:
        raise InvalidInput(f"cannot be sent as JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError


class endpoint(Generic[P, T]):
    """Declares a method of both clients: it builds a `Call`, which each runs in its own way."""

    def __init__(self, build: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self.build = build

    def method(self, *, is_async: bool) -> Any:
        def blocking(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return client._run(self.build(client, *args, **kwargs))

        async def awaiting(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return await blocking(client, *args, **kwargs)

        method: Any = wraps(self.build)(awaiting if is_async else blocking)
        declared = inspect.signature(self.build)
        (reply,) = declared.return_annotation.__args__
        method.__signature__ = declared.replace(return_annotation=reply)
        return method

    if TYPE_CHECKING:

        @overload
        def __get__(self, client: "SyncTransport", owner: Any) -> Callable[P, T]: ...
        @overload
        def __get__(
            self, client: "AsyncTransport", owner: Any
        ) -> Callable[P, Coroutine[Any, Any, T]]: ...
        @overload
        def __get__(self, client: None, owner: Any) -> Callable[..., Any]: ...
        def __get__(self, client: Any, owner: Any) -> Any: ...


class _AsOwner(httpx.Auth):
    """Answers a refusal as `memstream.owner` describes, and keeps the token for later requests."""

    def __init__(self, address: owner.Address) -> None:
        self._address = address
        self._token: str | None = None

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        response = yield self._signed(request)
        if token := owner.token_for(self._address, response.headers.get(owner.RUN_HEADER)):
            self._token = token
            yield self._signed(request)

    def _signed(self, request: httpx.Request) -> httpx.Request:
        if self._token is not None:
            request.url = request.url.copy_with(host=self._address[0])
            request.headers["authorization"] = f"Bearer {self._token}"
        return request


class _Base:
    _is_async = False

    def __init_subclass__(cls) -> None:
        """Endpoints become plain functions, as `help` and `mock.create_autospec` expect."""
        super().__init_subclass__()
        for name, member in inspect.getmembers_static(cls):
            if isinstance(member, endpoint):
                setattr(cls, name, member.method(is_async=cls._is_async))

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout_s: float = 60,
        retries: int = 3,
    ) -> None:
        """`url` and `api_key` default to MEMSTREAM_URL and MEMSTREAM_API_KEY.

        Without a key, a server on this machine that admits only its owner is shown the owner's.
        """
        self.url = (url or os.environ.get("MEMSTREAM_URL") or owner.local_url()).rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise InvalidInput(f"the server's URL must start with http:// or https://: {self.url}")
        self._api_key = api_key = api_key or os.environ.get("MEMSTREAM_API_KEY")
        headers = {"content-type": "application/json"}
        if api_key:
            headers["authorization"] = f"Bearer {api_key}"
        local = owner.local_address(self.url)
        connect: Any = httpx.AsyncClient if self._is_async else httpx.Client
        self._http: Any = connect(
            base_url=self.url,
            headers=headers,
            auth=_AsOwner(local) if local and not api_key else None,
            # A proxy from the environment must not see what is meant for this machine.
            trust_env=local is None,
            # Loading the CA bundle takes longer than a search, and plain HTTP has no use for it.
            verify=self.url.startswith("https://"),
            timeout=httpx.Timeout(timeout_s, connect=min(5, timeout_s)),
        )
        self._retry: dict[str, Any] = {
            "retry": retry_if_exception(_is_worth_waiting),
            "stop": stop_after_attempt(retries + 1),
            "wait": _WaitAsAsked(multiplier=0.25, min=0.1, max=5),
            "reraise": True,
        }

    def _request(self, call: Call[T]) -> dict[str, Any]:
        return {
            "method": "GET" if call.body is None else "POST",
            "url": call.path,
            "content": call.body,
            "params": {name: value for name, value in call.params.items() if value is not None},
            "timeout": httpx.Timeout(None, connect=5) if call.slow else httpx.USE_CLIENT_DEFAULT,
        }

    def _unreachable(self, error: httpx.RequestError) -> Unavailable:
        cause = str(error) or type(error).__name__
        return Unavailable(f"cannot reach memstream at {self.url} ({cause}); is it running?")

    def _read(self, call: Call[T], response: httpx.Response) -> T:
        status = response.status_code
        # A send of which nothing was accepted is a 422 with the usual reply.
        if status < 300 or status == 422:
            try:
                return call.reply.model_validate_json(response.content)
            except ValidationError:
                if status < 300:
                    raise MemstreamError(f"{self.url} did not answer as memstream does") from None
        try:
            message = response.json()["error"]
        except (ValueError, KeyError, TypeError):
            message = f"{self.url} answered {status} {response.reason_phrase}"
        error = _ERRORS.get(status, Unavailable if status >= 500 else InvalidInput)(message)
        if isinstance(error, Unavailable):
            error.retry_after_s = retry_after_s(response.headers.get("retry-after", ""))
        raise error


def _is_worth_waiting(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and (error.retry_after_s or 0) <= _LONGEST_WAIT_S


class _WaitAsAsked(wait_random_exponential):
    """The random part stays, so that callers who were refused together do not return together."""

    def __call__(self, retry_state: RetryCallState) -> float:
        error = retry_state.outcome.exception() if retry_state.outcome else None
        asked_s = error.retry_after_s if isinstance(error, Unavailable) else 0
        return (asked_s or 0) + super().__call__(retry_state)


class SyncTransport(_Base):
    _http: httpx.Client

    def _run(self, call: Call[T]) -> T:
        reply: T = Retrying(**self._retry)(self._attempt, call)
        return reply

    def _attempt(self, call: Call[T]) -> T:
        if call.first is not None:
            call.first(self.url, self._api_key)
        try:
            return self._read(call, self._http.request(**self._request(call)))
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    def _stream(self, call: Call[T]) -> Iterator[bytes]:
        """The body as it arrives. There is no retry, since a part may have been used."""
        try:
            with self._http.stream(**self._request(call)) as response:
                if response.status_code != 200:
                    response.read()
                    self._read(call, response)
                yield from response.iter_bytes()
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTransport(_Base):
    _http: httpx.AsyncClient
    _is_async = True

    async def _run(self, call: Call[T]) -> T:
        reply: T = await AsyncRetrying(**self._retry)(self._attempt, call)
        return reply

    async def _attempt(self, call: Call[T]) -> T:
        if call.first is not None:
            await asyncio.to_thread(call.first, self.url, self._api_key)
        try:
            return self._read(call, await self._http.request(**self._request(call)))
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

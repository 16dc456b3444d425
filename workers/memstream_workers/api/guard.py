"""What every request passes before it reaches a route.

A route needs a key unless it is listed here, so a new one cannot be left open by mistake.
"""

import asyncio
import codecs
import re
import time

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memstream.errors import Unavailable
from memstream.owner import RUN_HEADER
from memstream.wire import MAX_BODY_BYTES
from memstream_workers.api.auth import nesting
from memstream_workers.api.auth.access import Access
from memstream_workers.api.auth.keyring import Keyring
from memstream_workers.api.auth.owner import Owner
from memstream_workers.api.auth.rates import Rates
from memstream_workers.api.auth.sites import Sites
from memstream_workers.api.errors import TooLarge, check_values, refusal
from memstream_workers.services.caller import Caller
from memstream_workers.support.metrics import REFUSED

PROBES = frozenset({"/healthz", "/readyz", "/metrics"})
# The console's own files. They hold no data, and are where a key is entered.
_PAGES = re.compile(r"/(console(/[\w.-]*)?)?")

# What curl and scripts send when they were not told that the body is JSON.
_UNSTATED_TYPES = (b"", b"application/x-www-form-urlencoded")
_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")
_INLINE_BYTES = 1 << 18
_SILENCE_S = 20
_UPLOAD_S = 600
_ANYONE = Caller()
_OWNER = Caller(key_id="owner")
_OWNER_ONLY = (
    "this server admits only the user who started it: `memstream console` prints their key. "
    "memstream's own clients find it by themselves, unless MEMSTREAM_API_KEY names another"
)
_ADVICE = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}

Headers = dict[bytes, bytes]


class _Refused(HTTPException):
    def __init__(
        self, reason: str, status: int, message: str, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(status, message, _ADVICE.get(status, {}) | (headers or {}))
        self.reason = reason


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._keyring = Keyring(access)
        self._owner = Owner() if access.owner_only else None
        self._sites = Sites(access)
        self._rates = Rates()
        self._rate_limit = access.rate_limit
        self._keyless_limit = access.keyless_rate_limit
        # Exposure was allowed on the strength of keys, so they must not turn out to be optional.
        self._keyring.required |= not (self._sites.loopback or access.allow_no_auth)
        self._keyring.refresh()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        headers: Headers = dict(scope["headers"])
        try:
            if (caller := self._admit(scope, headers)) is not None:
                scope.setdefault("state", {})["caller"] = caller
                if (body := await _read(headers, receive)) is None:
                    return
                _default_to_json(scope, headers)
                receive = _replaying(await _shallow(body, scope["path"], headers), receive)
        except (_Refused, TooLarge) as error:
            REFUSED.labels(error.reason if isinstance(error, _Refused) else "size").inc()
            await refusal(error)(scope, receive, send)
            return
        await self._answer(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A request that a stop cuts short is told to try again."""
        has_begun = False

        async def sending(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except asyncio.CancelledError:
            if has_begun:
                raise
            await refusal(Unavailable("the server is stopping; try again"))(scope, receive, send)

    def _admit(self, scope: Scope, headers: Headers) -> Caller | None:
        """None for a route that is open to all."""
        self._keyring.refresh()
        path = scope["path"]
        # With one user, the totals in the metrics are that user's own figures.
        probe = path in PROBES and not (self._owner and path == "/metrics")
        if self._sites.apply(keyed=self._keyring.required, probe=probe) and (
            objection := self._sites.objection(headers.get(b"host"), headers.get(b"origin"))
        ):
            raise _Refused("site", 403, objection)
        if probe or _PAGES.fullmatch(path):
            return None
        if not (self._keyring.required or self._owner):
            self._spend("", self._keyless_limit)
            return _ANYONE

        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        is_sent = scheme.lower() in (b"bearer", b"token")  # The second is Mem0's.
        if self._owner is not None:
            if is_sent and self._owner.admits(secret.strip(), scope):
                self._spend("", self._keyless_limit)
                return _OWNER
            if not (is_sent and (self._keyring.problem or self._keyring.find(secret.strip()))):
                self._refuse_if_revoked(secret)
                raise _Refused("key", 401, _OWNER_ONLY, {RUN_HEADER: self._owner.run})
        if not is_sent:
            raise _Refused(
                "key",
                401,
                "this server needs an API key: send `Authorization: Bearer KEY`, "
                "or set MEMSTREAM_API_KEY for memstream's own clients",
            )
        if self._keyring.problem is not None:
            # The key may well be good, so its client should try again, not give up.
            raise _Refused("keys_file", 503, "the server cannot read its API keys; see its log")
        if (key := self._keyring.find(secret.strip())) is None:
            self._refuse_if_revoked(secret)
            raise _Refused("key", 401, "the API key is unknown, or has been revoked")
        self._spend(key.id, self._rate_limit if key.rate_limit is None else key.rate_limit)
        return Caller(key.tenant, key.level, key.scopes, key.id)

    def _refuse_if_revoked(self, secret: bytes) -> None:
        if self._keyring.is_revoked(secret.strip()):
            raise _Refused("key", 401, "the API key has been revoked")

    def _spend(self, key_id: str, per_s: int) -> None:
        if per_s and not self._rates.admit(key_id, per_s, time.monotonic()):
            raise _Refused("rate", 429, f"too many requests; the limit is {per_s:,} a second")


async def _read(headers: Headers, receive: Receive) -> bytes | None:
    """The whole body, or None if the client left before it was complete."""
    if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
        raise TooLarge
    chunks, size = [], 0
    deadline = time.monotonic() + _UPLOAD_S
    while (message := await _next(receive, deadline))["type"] == "http.request":
        chunks.append(message.get("body", b""))
        if (size := size + len(chunks[-1])) > MAX_BODY_BYTES:
            raise TooLarge
        if not message.get("more_body"):
            return b"".join(chunks)
    return None


async def _next(receive: Receive, deadline: float) -> Message:
    try:
        async with asyncio.timeout(min(_SILENCE_S, deadline - time.monotonic())):
            return await receive()
    except TimeoutError:
        limits = f"{_SILENCE_S} s of silence, and {_UPLOAD_S} s in all"
        raise _Refused("stalled", 408, f"the upload has stalled; the limits are {limits}") from None


def _default_to_json(scope: Scope, headers: Headers) -> None:
    if headers.get(b"content-type", b"") in _UNSTATED_TYPES:
        headers[b"content-type"] = b"application/json"
        others = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]


async def _shallow(body: bytes, path: str, headers: Headers) -> bytes:
    """Refuses JSON that is nested too deeply, unless only one event of a batch need suffer."""
    if path == "/v1/traces":  # It refuses spans one by one.
        return body
    if path == "/v1/events":
        # Lines and single events are refused one by one already, and a CloudEvent's data is text.
        if b"ce-specversion" in headers and b"json" not in headers[b"content-type"].lower():
            return body
        check = check_values if b"ce-specversion" in headers else _events_apart
    elif b"json" in headers[b"content-type"].lower() and b"content-encoding" not in headers:
        check = _whole
    else:
        return body
    return check(body) if len(body) <= _INLINE_BYTES else await asyncio.to_thread(check, body)


def _events_apart(body: bytes) -> bytes:
    if not (_ARRAY.match(check_values(body)) and nesting.too_deep(body)):
        return body
    return nesting.array_as_lines(body.removeprefix(codecs.BOM_UTF8))


def _whole(body: bytes) -> bytes:
    if nesting.too_deep(check_values(body)):
        message = f"the body is nested too deeply; the limit is {nesting.MAX_DEPTH} levels"
        raise _Refused("nesting", 422, message)
    return body


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay

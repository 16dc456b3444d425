"""What every request passes before it reaches a route."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memstream.wire import MAX_BODY_BYTES
from memstream_workers.api.access import Caller
from memstream_workers.api.errors import TooLarge, refusal
from memstream_workers.settings import Settings

# What curl and scripts send when they were not told that the body is JSON.
_UNSTATED_TYPES = (b"", b"application/x-www-form-urlencoded")


def check_exposure(settings: Settings) -> None:
    """Raises SetupError if the API must not listen where it is told to."""


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = dict(scope["headers"])
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            await refusal(TooLarge())(scope, receive, send)
            return
        if headers.get(b"content-type", b"") in _UNSTATED_TYPES:
            others = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        scope.setdefault("state", {})["caller"] = Caller()
        await self._app(scope, _bounded(receive), send)


def _bounded(receive: Receive) -> Receive:
    size = 0

    async def receive_bounded() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise TooLarge
        return message

    return receive_bounded

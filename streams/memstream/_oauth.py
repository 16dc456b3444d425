"""Bearer tokens for Kafka's SASL OAUTHBEARER."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote_plus

import httpx
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from memstream.errors import MemstreamError, SetupError, Unavailable, needs_extra

Source = Callable[[], tuple[str, float]]
"""Gives a token, and the seconds for which it holds. Raises Unavailable or SetupError."""

_TIMEOUT_S = 5


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """A broker ends a connection when its token expires, and each new one asks here."""

    def __init__(self, source: Source, extensions: Mapping[str, str]) -> None:
        self._source = source
        self._extensions = extensions
        self._held = "", -math.inf

    async def current(self) -> str:
        if time.monotonic() >= self._held[1]:
            token, life_s = await asyncio.to_thread(self._source)
            self._held = token, time.monotonic() + life_s / 2
        return self._held[0]

    def extensions(self) -> Mapping[str, str]:
        return self._extensions

    async def token(self) -> str:
        try:
            return await self.current()
        except MemstreamError as error:
            # aiokafka tries again after this error, and would not survive another.
            raise KafkaConnectionError(str(error)) from None


def from_file(path: Path) -> tuple[str, float]:
    """Read each time, since whoever writes it replaces it."""
    try:
        token = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise SetupError(f"cannot read MEMSTREAM_KAFKA_TOKEN_FILE: {error.strerror}") from None
    if len(token.split()) != 1:
        raise SetupError("MEMSTREAM_KAFKA_TOKEN_FILE must hold one token and nothing else")
    return token, 0


def from_endpoint(url: str, client: str, secret: str, scope: str | None) -> tuple[str, float]:
    """OAuth's client credentials grant."""
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    try:
        credentials = quote_plus(client), quote_plus(secret)
        reply = httpx.post(url, data=form, auth=credentials, timeout=_TIMEOUT_S)
    except httpx.TransportError as error:
        raise Unavailable(f"MEMSTREAM_KAFKA_TOKEN_URL does not answer: {error}") from None
    if reply.is_server_error or reply.status_code == httpx.codes.TOO_MANY_REQUESTS:
        raise Unavailable(f"MEMSTREAM_KAFKA_TOKEN_URL answers {reply.status_code}")
    try:
        granted = reply.raise_for_status().json()
        return str(granted["access_token"]), float(granted.get("expires_in", 60))
    except (httpx.HTTPStatusError, ValueError, KeyError, TypeError):
        raise SetupError(
            f"MEMSTREAM_KAFKA_TOKEN_URL answers {reply.status_code} and gives no token: "
            "check it, the username, the password and MEMSTREAM_KAFKA_TOKEN_SCOPE"
        ) from None


def from_aws(region: str) -> tuple[str, float]:
    """MSK's IAM access, with credentials from the standard AWS chain."""
    if not find_spec("aws_msk_iam_sasl_signer"):
        raise SetupError(f"MSK IAM: {needs_extra('msk')}")
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    try:
        token, _ = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # It has no errors of its own, even for missing credentials.
        raise SetupError(f"cannot sign in to MSK with these AWS credentials: {error}") from None
    return token, 120  # The credentials may end sooner than the token says.

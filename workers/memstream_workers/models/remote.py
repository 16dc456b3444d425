"""Requests to an OpenAI-compatible endpoint: the key, the deadline, `Retry-After` and retries."""

import asyncio
import time
from typing import Any

import httpx
import orjson
import tenacity

from memstream.times import retry_after_s
from memstream_workers.models.refusals import (
    Advice,
    Crashed,
    RateLimited,
    TimedOut,
    Transient,
    Unusable,
    failure_of,
)

PATIENCE_S = 30
"""A request waits this long for the end of a pause. During a longer one, it fails at once."""
_LONGEST_PAUSE_S = 3600
_KEEP_ALIVE_S = 60


class Remote:
    """A `Retry-After` pauses all of this process's requests to the endpoint."""

    def __init__(
        self, url: str, key: str | None, timeout_s: float, advice: Advice, *, keep_alive: bool
    ) -> None:
        """With `keep_alive`, it belongs to one event loop, and must be closed."""
        headers = {"content-type": "application/json"}
        headers |= {"authorization": f"Bearer {key}"} if key else {}
        idle = None if keep_alive else 0
        limits = httpx.Limits(max_keepalive_connections=idle, keepalive_expiry=_KEEP_ALIVE_S)
        self._http = httpx.AsyncClient(base_url=url, headers=headers, limits=limits, timeout=None)
        self._timeout_s = timeout_s
        self._advice = advice
        self._resume_at = 0.0

    async def close(self) -> None:
        await self._http.aclose()

    @property
    def pause_s(self) -> float:
        """How much longer the endpoint has asked to be left alone."""
        return max(0, self._resume_at - time.monotonic())

    def check_pause(self, patience_s: float) -> None:
        if (left_s := self.pause_s) > patience_s:
            error = RateLimited(f"{self._advice.endpoint} has asked for a pause of {left_s:.0f} s")
            error.retry_after_s = left_s
            raise error

    async def post(self, path: str, body: dict[str, Any], max_mib: int) -> bytes:
        """The reply, of at most `max_mib`. Raises ModelFailed."""
        while self.pause_s:
            self.check_pause(PATIENCE_S)
            await asyncio.sleep(self.pause_s)
        response, data = await self._exchange(path, body, max_mib)
        if response.status_code == 200:
            return data
        failure = failure_of(response.status_code, data, self._advice)
        asked_s = retry_after_s(response.headers.get("retry-after", ""))
        if isinstance(failure, Transient) and asked_s is not None:
            failure.retry_after_s = min(asked_s, _LONGEST_PAUSE_S)
            self._resume_at = max(self._resume_at, time.monotonic() + failure.retry_after_s)
        raise failure

    async def _exchange(
        self, path: str, body: dict[str, Any], max_mib: int
    ) -> tuple[httpx.Response, bytes]:
        advice, data = self._advice, bytearray()
        try:
            # httpx's own time-outs start again with each byte, so a trickle would never end.
            async with (
                asyncio.timeout(self._timeout_s),
                self._http.stream("POST", path, content=orjson.dumps(body)) as response,
            ):
                async for piece in response.aiter_bytes():
                    data += piece
                    if len(data) > max_mib << 20:
                        raise Unusable(f"the reply of {advice.endpoint} is over {max_mib} MiB")
        except TimeoutError:
            raise TimedOut(
                f"{advice.endpoint} did not answer within {self._timeout_s:g} s ({advice.timeout})"
            ) from None
        except httpx.HTTPError as error:
            raise Crashed(
                f"{advice.endpoint} cannot be reached ({type(error).__name__}); check {advice.url}"
            ) from None
        return response, bytes(data)


def retrying(kind: type[Transient], attempts: int) -> tenacity.AsyncRetrying:
    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(kind),
        stop=tenacity.stop_after_attempt(attempts),
        wait=_back_off_s,
        reraise=True,
    )


def _back_off_s(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, Transient) and error.retry_after_s is not None:
        return 0  # `post` sees to the pause.
    return tenacity.wait_random_exponential(multiplier=0.5, max=8)(state)

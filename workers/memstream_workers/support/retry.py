"""Waiting out outages."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import RetryCallState, retry, retry_if_exception_type, wait_exponential

from memstream.errors import Unavailable
from memstream_workers.support import metrics
from memstream_workers.support.faults import is_fault

logger = logging.getLogger(__name__)

T = TypeVar("T")


async def until_available(task: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeat `attempt` for as long as it raises Unavailable."""

    def report(call: RetryCallState) -> None:
        logger.warning("%s will retry: %s", task, call.outcome and call.outcome.exception())

    @retry(
        retry=retry_if_exception_type(Unavailable),
        wait=wait_exponential(multiplier=0.1, max=3),
        before_sleep=report,
    )
    async def run() -> T:
        return await attempt()

    return await run()


async def every(pause_s: float, task: str, step: Callable[[], Awaitable[object]]) -> None:
    """Run `step` for ever, with a pause before each run. An outage or a fault costs one run."""
    while True:
        await asyncio.sleep(pause_s)
        try:
            await step()
        except Exception as error:
            if not (fault := is_fault(error)) and not isinstance(error, Unavailable):
                raise
            metrics.ERRORS.labels(task).inc()
            logger.warning("%s failed: %s", task, error, exc_info=fault)
        else:
            metrics.LAST_SUCCESS.labels(task).set_to_current_time()

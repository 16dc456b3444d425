"""One process: its roles, its HTTP server, and an orderly start and stop."""

import asyncio
import ctypes
import gc
import logging
import os
import platform
import signal
import socket
import sys
from collections.abc import Callable, Collection, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
import uvloop

from memstream.errors import SetupError
from memstream_workers.api.app import api_app, worker_app
from memstream_workers.api.auth.sites import check_exposure
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import Parts, open_parts
from memstream_workers.models.rerank import load_reranker
from memstream_workers.roles import dreaming as dreaming
from memstream_workers.roles.monitor import Monitor
from memstream_workers.stores.log.base import LogReplaced
from memstream_workers.support.logging import configure_logging
from memstream_workers.text.quick import quick_embedder

logger = logging.getLogger(__name__)


ROLES: dict[str, Callable[[Parts], Coroutine[Any, Any, None]]] = {
    "ingest": Parts.run_ingest,
    "refine": Parts.run_refine,
    "tiering": Parts.run_tiering,
    "dreaming": Parts.run_dreaming,
}

_THREADS = 32
_M_ARENA_MAX = -8
_MODEL_WAIT_S = 15
_STOP_DEADLINE_S = 40


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are ours, since they may come before the server has started."""
        yield


def run_process(settings: Settings, roles: Collection[str], *, api: bool) -> None:
    """Returns after SIGINT or SIGTERM. An unexpected error ends the process."""
    configure_logging(settings.log_level, settings.secrets)
    if api:
        check_exposure(settings.access)
    # A search would otherwise wait 5 ms for the GIL each time that ingest has it.
    sys.setswitchinterval(0.001)
    # At the default of 700, a batch's objects are walked in every generation before they die.
    gc.set_threshold(20_000)
    if platform.libc_ver()[0] == "glibc":
        # With an arena for each thread, what one thread frees is of no use to the next.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
    with _bind(settings.host, settings.port if api else settings.metrics_port) as listener:
        try:
            runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
            with runner, suppress(asyncio.CancelledError):
                runner.run(_loudly(_run(settings, roles, listener, api=api)))
        except* SetupError as group:
            if (replaced := group.subgroup(LogReplaced)) is None:
                raise _first(group) from None
            logger.warning("%s; starting again", _first(replaced))
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


async def _loudly(job: Coroutine[Any, Any, None]) -> None:
    """A library's stray cancellation would otherwise end a role, or the process, unnoticed."""
    try:
        await job
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            raise
        raise RuntimeError("cancelled, though nothing asked it to stop") from error


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _bind(host: str, port: int) -> socket.socket:
    """Bound but not listening, so that callers are refused, not kept waiting, until we serve."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise SetupError(
            f"cannot listen on {host}:{port}: {error.strerror}. Is memstream already running?"
        ) from None
    return listener


def _on_signal(stop: Callable[[], object]) -> None:
    def handler() -> None:
        # A hung service must not keep us alive. Nothing unwritten has been acked.
        signal.alarm(_STOP_DEADLINE_S)
        stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, handler)


async def _run(
    settings: Settings, roles: Collection[str], listener: socket.socket, *, api: bool
) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    main = asyncio.current_task()
    assert main is not None
    _on_signal(main.cancel)
    async with open_parts(settings) as parts, asyncio.TaskGroup() as group:
        jobs = [parts.log.follow(parts.feed), _watch_lite(parts)]
        jobs += [parts.run_ingest()] if "ingest" in roles else []
        jobs += [Monitor(parts.log, parts.feed, parts.store, parts.archiver).run()] if api else []
        jobs += [parts.model.run()] if api or "refine" in roles else []
        tasks = [group.create_task(_loudly(job)) for job in jobs]

        await asyncio.to_thread(quick_embedder)
        if "ingest" in roles and parts.folder is not None:
            # Until the log is replayed, Milvus may lack writes and forgets that were acknowledged.
            await parts.ingest.replayed()
        tasks += [group.create_task(_loudly(ROLES[r](parts))) for r in roles if r != "ingest"]
        if api:
            await parts.model.tried(_MODEL_WAIT_S)
            services = parts.services
            services.recall.reranker = await asyncio.to_thread(load_reranker, settings.rerank)
            tasks.append(group.create_task(_loudly(services.activity.run(parts.feed))))
            app = api_app(services, settings.access, parts.check_ready)
        else:
            app = worker_app(parts.check_ready)
        server = _Server(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                timeout_graceful_shutdown=5,
                timeout_keep_alive=75,
            )
        )
        # What is loaded by now lives for good, and the collector need not walk it again.
        gc.freeze()
        _on_signal(lambda: setattr(server, "should_exit", True))
        listener.listen(2048)
        host, port = listener.getsockname()[:2]
        running = ", ".join(["api"] * api + list(roles))
        logger.info(
            "running %s on http://%s:%d", running, f"[{host}]" if ":" in host else host, port
        )
        try:
            await server.serve([listener])
        except asyncio.CancelledError:
            # A role has failed, so the requests that wait for it get little time.
            if server.started:
                server.config.timeout_graceful_shutdown = 1
                await server.shutdown([listener])
            raise
        gc.unfreeze()  # Or PyTorch's extensions report leaks at exit.
        for task in tasks:
            task.cancel()


async def _watch_lite(parts: Parts) -> None:
    while parts.lite is not None:
        if not parts.lite.alive:
            raise SetupError("Milvus Lite has stopped. Start memstream again: nothing is lost.")
        await asyncio.sleep(0.5)

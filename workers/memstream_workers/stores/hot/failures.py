"""Milvus' errors, sorted into outages, which pass, and refusals, which need an operator."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import grpc
from pymilvus import MilvusException
from pymilvus.exceptions import ParamError

from memstream.errors import SetupError, Unavailable
from memstream_workers.support import metrics
from memstream_workers.support.faults import Rejected

# pymilvus logs a traceback, with the request's rows, for each error that it also raises.
for _logger in ("pymilvus", "pymilvus.milvus_client"):
    logging.getLogger(_logger).setLevel(logging.CRITICAL)

_Status = grpc.StatusCode
# Not ready, unreachable, out of memory, busy, rate-limited, over its quota, or still loading.
_OUTAGES = {1, 2, 3, 4, 8, 9, 101, 103, 106, _Status.UNAVAILABLE, _Status.DEADLINE_EXCEEDED}
# Not implemented, too many collections, or no privilege.
_REFUSALS = {10, 102, 1400, 1401, _Status.UNIMPLEMENTED}
_REFUSALS |= {_Status.PERMISSION_DENIED, _Status.UNAUTHENTICATED}
_BAD_PARAMETERS = {1100, 1101, 1102, _Status.INVALID_ARGUMENT}
_LEAST_TRIES = 5
# From gRPC, from reading one segment, and from joining the segments' results. Their codes vary.
_TOO_LARGE = ("larger than max", "exceed the limit size", "exceed the maxOutputSize")


class TooLarge(Rejected):
    """A message is over the server's limit in bytes."""


class Failures:
    """Milvus gives one code to many errors of both kinds. Those are refusals if they persist."""

    def __init__(self) -> None:
        self._streaks: dict[str, tuple[float, int]] = {}

    @contextmanager
    def translated(self, action: str, patience_s: float = 300) -> Iterator[None]:
        try:
            yield
        except (MilvusException, grpc.RpcError) as error:
            if isinstance(error, MilvusException):
                code, message = error.code, str(error.message)
            else:
                code, message = error.code(), f"{error.code().name}: {error.details()}"
            # Each node that passes an error on puts its own words in front, so search all of it.
            cause = message[:200]
            if any(wording in message for wording in _TOO_LARGE):
                raise TooLarge(f"Milvus refuses to {action}: {cause}") from error
            metrics.ERRORS.labels("milvus").inc()
            since, tries = self._streaks.pop(action, (time.monotonic(), 1))
            persists = tries >= _LEAST_TRIES and time.monotonic() - since > patience_s
            if code in _BAD_PARAMETERS or isinstance(error, ParamError):
                raise Rejected(f"Milvus refuses to {action}: {cause}") from error
            if code in _REFUSALS:
                raise SetupError(f"Milvus refuses to {action}: {cause}") from error
            if code not in _OUTAGES and not getattr(error, "retriable", False):
                if persists:
                    raise SetupError(f"Milvus keeps refusing to {action}: {cause}") from error
                self._streaks[action] = since, tries + 1
            raise Unavailable(f"Milvus failed: {cause}") from error
        self._streaks.pop(action, None)


@contextmanager
def unless(exists: Callable[[], object]) -> Iterator[None]:
    """Another process may have been quicker. Lite's error for that gives only the name."""
    try:
        yield
    except MilvusException:
        if not exists():
            raise


@contextmanager
def checking_credentials() -> Iterator[None]:
    """pymilvus words every failure to connect alike, but gRPC's own error lies behind it."""
    try:
        yield
    except OSError as error:
        raise SetupError(f"cannot read MEMSTREAM_MILVUS_CA: {error.strerror}") from None
    except (MilvusException, grpc.RpcError) as error:
        # This follows the chain of causes, in which pymilvus leaves loops.
        told = "".join(traceback.format_exception(error, limit=0))
        if "UNAUTHENTICATED" in told:
            raise SetupError("Milvus refuses the token: check MEMSTREAM_MILVUS_TOKEN") from None
        if "handshake failed" in told.lower():
            raise SetupError(
                "TLS to Milvus fails: check MEMSTREAM_MILVUS_CA, and the scheme of its URI"
            ) from None
        raise

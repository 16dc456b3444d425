"""A library's interface has no way to say "in part" or "later", so such replies become errors."""

from typing import TypeVar

from memstream import wire
from memstream.errors import InvalidInput, Unavailable

R = TypeVar("R", bound=wire.Read)


def applied(receipt: wire.Receipt) -> None:
    if isinstance(receipt, wire.SendResult) and receipt.rejected:
        raise InvalidInput(receipt.rejected[0].error)
    if receipt.pending:
        raise Unavailable("the write is durable, but memstream has not applied it yet")


def whole(reply: R) -> R:
    if reply.partial:
        raise Unavailable(f"some memories could not be read: {'; '.join(reply.warnings)}")
    return reply

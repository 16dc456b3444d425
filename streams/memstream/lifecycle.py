"""The requests and replies of tiering, backup and verification."""

from typing import Literal

from pydantic import BaseModel, Field

from memstream.wire import PassRequest, TierResult

MAX_MOVES = 1000


class TierRequest(PassRequest):
    dry_run: bool = Field(False, description="Change nothing, and list what would move.")


class Move(BaseModel):
    scope: str
    id: str
    to: Literal["cold", "removed"]
    reason: str
    """`unused`, `unimportant`, `noise`, `over the cap` or `expired`."""


class TierReport(TierResult):
    noise: int = 0
    """Tool events that were found to be noise."""
    hot_bytes: int = 0
    cold_bytes: int = 0
    moves: list[Move] | None = None
    """Only in a dry run: the first thousand."""


class RestoreResult(BaseModel):
    restored: int = 0
    unchanged: int = 0
    """Already there, or there in a later version."""
    forgotten: int = 0
    """Left out because this store has forgotten them, or their sources."""
    expired: int = 0


class VerifyRequest(PassRequest):
    abandon: bool = Field(
        False, description="Give up on missing and corrupt segments. Their memories are lost."
    )


class Problem(BaseModel):
    scope: str
    kind: Literal[
        "missing", "corrupt", "newer", "rows", "orphan", "unlisted", "leftover", "archive"
    ]
    """An `orphan` is harmless. `rows` and `unlisted` mean that Milvus has lost something, and
    `leftover` that it still holds rows of what was forgotten or replaced. An `archive` problem
    has been mended from Milvus."""
    path: str | None = None
    """The object's, within the cold store."""
    detail: str
    abandoned: bool = False


class VerifyResult(BaseModel):
    ok: bool
    """Nothing is missing or damaged, apart from what has been abandoned."""
    scopes: int
    segments: int
    problems: list[Problem]

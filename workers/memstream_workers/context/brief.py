"""What a caller asks of a context, beside the message and its filters."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from memstream_workers.domain.memory import Vectors


@dataclass(frozen=True, slots=True, kw_only=True)
class Brief:
    """`wire.ContextRequest` describes the fields that have no remark here."""

    max_tokens: int
    session: str | None = None
    user: str | None = None
    environment: Mapping[str, object] = field(default_factory=dict)
    shares: Mapping[int, float] = field(default_factory=dict)
    """Each scope's share of the budget, by the number of its index."""
    omit: Collection[str] = ()
    seen: Collection[str] = ()
    recap_examples: Vectors | None = None
    """The deep vectors of `recap.EXAMPLES`."""
    domains: Vectors | None = None
    """The deep vectors of `domains.DOMAINS`."""

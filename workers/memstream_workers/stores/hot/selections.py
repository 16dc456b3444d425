"""The numbers that are stored beside each scope's metadata, and the filters that select by them.

The numbers are a stored format. Times are whole milliseconds and names are short hashes, so a
filter may select a little more than it says.
"""

import math
from functools import lru_cache
from typing import NamedTuple, NewType

from memstream_workers.domain.due import awaits_review, is_named, undreamt
from memstream_workers.domain.identity import digest, slot
from memstream_workers.domain.positions import offset_of
from memstream_workers.domain.rows import ScopeMetadata

Where = NewType("Where", str)

SPOTS = 1 << 32
_NEVER = 1 << 62
_NO_WORK, _WORK = 0, 1
_PROVISIONAL, _DREAMT = 2, 3
"""Of `dreams`. Formats 1 and 2 stored _NO_WORK there, and those scopes are to be read again."""


class Columns(NamedTuple):
    spot: int
    """The start of the scope's key, by which scopes are spread evenly below SPOTS."""
    tenant: int
    part: int = 0
    """The log partition that it had when it was written."""
    written: int = 0
    recency: int = _NEVER
    """Least for the scope with the latest episode."""
    due: int = _NEVER
    expiry: int = _NEVER
    undreamt: int = _NEVER
    removal: int = -1
    """The log offset of the latest."""
    policy: int = _NO_WORK
    """Like `model`, the hash of the one under which there is no work."""
    model: int = _NO_WORK
    dreams: int = _NO_WORK


def spot_of(scope_key: str) -> int:
    return slot(scope_key, SPOTS)


def columns_of(key: str, scope_meta: ScopeMetadata, partitions: int) -> Columns:
    dreams, in_use = undreamt(scope_meta), scope_meta.memories > 0
    policy = _WORK if awaits_review(scope_meta) else _hash(scope_meta.policy)
    model = _WORK if scope_meta.unrefined or not scope_meta.model else _hash(scope_meta.model)
    to_read = dreams.urgent or dreams.outdated or dreams.since is not None
    return Columns(
        spot=spot_of(key),
        tenant=_hash(scope_meta.tenant),
        part=slot(key, partitions),
        written=_ms(scope_meta.log_time),
        recency=_ms(-scope_meta.last_accepted if in_use else None),
        due=_ms(scope_meta.due),
        expiry=_ms(scope_meta.next_expiry),
        undreamt=_ms(dreams.since if in_use else None),
        removal=offset_of(scope_meta.last_removal) if scope_meta.last_removal else -1,
        policy=policy if is_named(key, scope_meta) else _NO_WORK,
        model=model if in_use else _NO_WORK,
        dreams=_WORK if to_read else _PROVISIONAL if dreams.provisional else _DREAMT,
    )


def account_columns(tenant: str | None) -> Columns:
    """An account lies outside every range of spots. With None, it is of all tenants."""
    return Columns(spot=-1, tenant=0 if tenant is None else _hash(tenant))


@lru_cache(maxsize=4096)
def _hash(name: str) -> int:
    return int(digest(name.encode(), 7), 16)


def _ms(time: float | None) -> int:
    return _NEVER if time is None else math.floor(max(-_NEVER, min(time * 1000, _NEVER)))


def both(first: Where, second: Where) -> Where:
    return Where(f"({first}) and ({second})")


EVERY = Where("spot >= 0")
ACCOUNTS = Where("spot < 0")
UNDREAMT = Where(f"undreamt < {_NEVER}")


def accounts_of(tenant: str | None) -> Where:
    return Where(f"{ACCOUNTS} and tenant == {account_columns(tenant).tenant}")


def of_tenant(tenant: str) -> Where:
    return Where(f"tenant == {_hash(tenant)}")


def in_use(tenant: str, accepted_by: float | None = None) -> Where:
    """With `accepted_by`, only those whose latest episode is no later."""
    where = f"{of_tenant(tenant)} and recency < {_NEVER}"
    return Where(where if accepted_by is None else f"{where} and recency >= {_ms(-accepted_by)}")


def expiring(tenant: str, now: float) -> Where:
    return Where(f"{of_tenant(tenant)} and expiry <= {_ms(now)}")


def due_by(time: float) -> Where:
    return Where(f"due <= {_ms(time)}")


def to_visit(policy: str, now: float) -> Where:
    """Those for which a tiering pass, under the policy with this fingerprint, has work."""
    return Where(f"policy != {_NO_WORK} and (policy != {_hash(policy)} or {due_by(now)})")


def to_refine(model: str) -> Where:
    return Where(f"model != {_NO_WORK} and model != {_hash(model)}")


def to_dream(*, provisional: bool) -> Where:
    return Where(f"dreams <= {_PROVISIONAL if provisional else _WORK}")


def written_since(time: float) -> Where:
    return Where(f"written >= {_ms(time)}")

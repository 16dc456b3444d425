"""What a scope's metadata tells of the work that it awaits."""

from typing import NamedTuple

from memstream_workers.domain.documents import Backlog, Checkpoint, Latest, Switches
from memstream_workers.domain.policy import REVIEWED
from memstream_workers.domain.rows import ScopeMetadata


def is_named(scope_key: str, scope_meta: ScopeMetadata) -> bool:
    """Whether `scope_meta.owner` is the scope itself, so that a record can be of it.

    An erased scope has lost its name. The one for a tenant's categories never had any.
    """
    return bool(scope_meta.scope) or scope_meta.owner.key == scope_key


def awaits_review(scope_meta: ScopeMetadata) -> bool:
    return bool(scope_meta.last_tool_event > scope_meta.documents.get(REVIEWED, 0))


class Undreamt(NamedTuple):
    urgent: bool = False
    since: float | None = None
    """When the oldest episode that dreaming has yet to read was accepted."""
    provisional: bool = False
    """Some episodes were read by the fallback alone."""
    outdated: bool = False


def undreamt(scope_meta: ScopeMetadata) -> Undreamt:
    documents = scope_meta.documents
    if not documents or not Switches.among(documents).dreaming:
        return Undreamt()
    checkpoint, backlog = Checkpoint.among(documents), Backlog.among(documents)
    urgent = (
        (backlog.since is not None and backlog.urgent > checkpoint.read)
        or Latest.among(documents).change != checkpoint.change
        or (bool(checkpoint.change) and scope_meta.last_removal > checkpoint.removal)
    )
    return Undreamt(
        urgent, backlog.since, checkpoint.provisional is not None, checkpoint.is_outdated
    )

"""Decides which statements are current. The order in which they arrived makes no difference."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from memstream_workers.domain.note import CONTENDING, Statement
from memstream_workers.extraction.retiring import Said, retires

_MAX_CANDIDATES = 200
"""Per key, the most recent notes that a statement is compared with."""


@dataclass(eq=False, slots=True)
class _Group:
    """Statements that say the same. `head` is the one that is shown."""

    head: Said
    members: list[Statement]
    successor: "_Group | None" = None


def reconcile(statements: Iterable[Statement]) -> list[Statement]:
    """The same statements, each with the status that the others leave it."""
    ordered = sorted(statements, key=lambda s: (s.time, s.order, s.id))
    groups: list[_Group] = []
    index: dict[str, list[_Group]] = defaultdict(list)
    for statement in ordered:
        if statement.status in CONTENDING:
            _place(Said.of(statement), groups, index)
    outcome = [member for group in groups for member in _decided(group)]
    kept = {statement.id for statement in outcome}
    outcome += [
        s
        for s in ordered
        if s.status not in CONTENDING and (s.status != "edited" or s.successor in kept)
    ]
    kept = {statement.id for statement in outcome}
    return outcome + [s.erased() for s in ordered if s.id not in kept and s.sources]


def _place(new: Said, groups: list[_Group], index: dict[str, list[_Group]]) -> None:
    keys = [*sorted(new.keys()), f"successor {new.statement.id}"]
    nearby = dict.fromkeys(group for key in keys for group in index[key][-_MAX_CANDIDATES:])
    rivals = [group for group in nearby if group.members and not group.successor]
    group = next((rival for rival in rivals if _repeats(new, rival.head)), None)
    if group is None:
        group = _Group(new, [])
        groups.append(group)
    elif _standing(new.statement) > _standing(group.head.statement):
        group.head = new
    group.members.append(new.statement)
    if group.head is new:
        for key in (*keys[:-1], f"successor {new.statement.successor}"):
            index[key].append(group)
    for rival in rivals:
        if rival is not group and retires(new, rival.head):
            rival.successor = group


def _standing(statement: Statement) -> tuple[bool, float, bool]:
    return statement.origin == "explicit", statement.restored, statement.kind == "constraint"


def _repeats(new: Said, old: Said) -> bool:
    ours, theirs = new.statement, old.statement
    # An explicit note has an id that its caller holds on to.
    both_written = ours.origin == theirs.origin == "explicit"
    return not both_written and ours.speaker == theirs.speaker and new.wording == old.wording


def _decided(group: _Group) -> list[Statement]:
    head, members = group.head.statement, [replace(s, repeated=0) for s in group.members]
    if group.successor is not None:
        successor = group.successor.head.statement.id
        return [replace(s, status="superseded", successor=successor) for s in members]
    last = max((s.time for s in members if s.time > head.time), default=0)
    return [
        replace(s, status="current", successor=None, repeated=last)
        if s.id == head.id
        else replace(s, status="merged", successor=head.id)
        for s in members
    ]

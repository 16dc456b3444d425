"""Finding what a forget's filter selects, which takes the memories' bodies."""

from collections.abc import Iterable
from typing import Any

from memstream_workers.apply.edit import Edit, Needs
from memstream_workers.domain.filters import Selector
from memstream_workers.domain.memory import Content
from memstream_workers.domain.note import callers_metadata
from memstream_workers.domain.policy import UNCHECKED
from memstream_workers.domain.records import Events, Forget, Record, Restore, Tidy
from memstream_workers.domain.state import ScopeState, Stored


def runs_filters(state: ScopeState, record: Record) -> bool:
    """Whether applying the record tests metadata against a filter, at a cost that a caller chose.

    A forget's filter is kept, and also tests restored memories and events that were sent before it.
    """
    if isinstance(record, Forget):
        return record.selector is not None
    if not state.rules.filters:
        return False
    if isinstance(record, Events):
        origins = (event.origin for event in record.events if event.origin)
        below = state.forgotten_below
        return any(o.offset < below.get(o.source.partition("@")[0], 0) for o in origins)
    is_recheck = isinstance(record, Tidy) and bool(state.value_of(UNCHECKED))
    return is_recheck or isinstance(record, Restore)


def forget_needs(edit: Edit, record: Forget) -> Needs:
    if record.selector is None or edit.position in edit.state.rules.filters:
        return Needs()
    return Needs(_to_read(_candidates(edit, record.selector, edit.position)))


def selected(edit: Edit, record: Forget) -> list[str]:
    """The keys to forget. If some bodies cannot be read now, a later pass looks at those."""
    if record.selector is None or edit.position in edit.state.rules.filters:
        return []
    keys, sure = _select(edit, record.selector, edit.position)
    if not sure:
        edit.put_document(UNCHECKED, sorted({*_unchecked(edit), edit.position}))
    return keys


def recheck_needs(edit: Edit) -> list[Stored]:
    return [
        stored
        for position in _unchecked(edit)
        if (rule := edit.state.rules.filters.get(position)) and rule.selector
        for stored in _to_read(_candidates(edit, rule.selector, position))
    ]


def recheck(edit: Edit) -> None:
    """Finish the forgets that could not read everything."""
    left = waiting = _unchecked(edit)
    for position in waiting:
        rule = edit.state.rules.filters.get(position)
        if rule and rule.selector and position < edit.position:
            keys, sure = _select(edit, rule.selector, position)
            edit.remove(keys)
            left = [other for other in left if other != position or not sure]
    if left != waiting:
        edit.put_document(UNCHECKED, left)


def _unchecked(edit: Edit) -> list[int]:
    return list(edit.state.value_of(UNCHECKED, []))


def _candidates(edit: Edit, selector: Selector, position: int) -> list[Stored]:
    tags = set(selector.tags)
    return [
        stored
        for stored in edit.state.memories.values()
        if stored.header.layer == "episode" or stored.header.tags
        if stored.header.version <= position and tags.issubset(stored.header.tags)
    ]


def _to_read(candidates: Iterable[Stored]) -> list[Stored]:
    # Each key of the metadata has a tag.
    return [stored for stored in candidates if stored.header.tags]


def _select(edit: Edit, selector: Selector, position: int) -> tuple[list[str], bool]:
    keys, sure = [], not edit.state.unreadable
    for stored in _candidates(edit, selector, position):
        body = edit.fetched.bodies.get(stored.header.key)
        content = body.content if body else stored.content
        if (content is None and stored.header.tags) or not edit.state.certain(stored):
            sure = False
        elif selector.condition.holds(_metadata(stored, content)):
            keys.append(stored.header.key)
    return keys, sure


def _metadata(stored: Stored, content: Content | None) -> dict[str, Any]:
    if content is None:
        return {}
    return content.metadata if stored.header.layer == "episode" else callers_metadata(content)

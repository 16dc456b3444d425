"""Events and forgets: the rules of identity, redelivery and forgetting."""

from typing import Any

import msgspec
from msgspec.structs import replace

from memstream_workers.apply.edit import Edit, content_digest
from memstream_workers.apply.selecting import selected
from memstream_workers.domain import identity, importance
from memstream_workers.domain.documents import Backlog
from memstream_workers.domain.memory import Content, Header, Hiding, Origin
from memstream_workers.domain.positions import first_of
from memstream_workers.domain.records import Accepted, Events, Forget
from memstream_workers.domain.rows import Tombstone
from memstream_workers.domain.speech import DECLARED_KINDS, is_users

# Where topics have no ids, a record stamped this long after a forget is taken for a new topic's.
_CLOCK_SKEW_S = 60
_RESENT = "resent"
"""The document that holds, for each source, the last record that repeated a memory's content."""
_MAX_ORIGINS = 32
_MAX_PAUSES = 256


def events(edit: Edit, record: Events) -> None:
    if _is_paused(edit):
        edit.outcomes["not_recorded"] += len(record.events)
        return
    stored_before = len(edit.accepted)
    resent = {o.source: o for o in map(_origin_of, edit.state.value_of(_RESENT, ()))}
    before = dict(resent)
    for position, event in enumerate(record.events, first_of(edit.position)):
        edit.outcomes[_apply(edit, event, position, resent, live=record.live)] += 1
        if importance.is_tool_event(event.content):
            edit.last_tool_event = position
    if resent != before:
        edit.put_document(_RESENT, msgspec.to_builtins(list(resent.values())))
    if accepted := edit.accepted[stored_before:]:
        _await_dreaming(edit, record, min(accepted))


def _await_dreaming(edit: Edit, record: Events, since: float) -> None:
    backlog = due = Backlog.of(edit.state)
    if backlog.since is None:
        due = replace(due, since=since)
    # An import holds the ends of many sessions, and is better dreamt once it is over.
    if record.live and any(_is_urgent(edit, event.content) for event in record.events):
        due = replace(due, urgent=edit.state.last_episode)
    if due != backlog:
        edit.keep(due)


def _is_urgent(edit: Edit, content: Content) -> bool:
    if content.kind == "session_end" or content.kind in DECLARED_KINDS:
        return True
    # What follows a request to forget may repeat what it named.
    before = _just_before(edit, content, first_of(edit.position)) if edit.state.hidden else ()
    if before and any(header.hiding for header in before):
        return True
    return is_users(content) and edit.rules.is_wish(content.text)


def _just_before(edit: Edit, content: Content, position: int) -> list[Header]:
    if not edit.state.hidden or content.kind != "message":
        return []
    return edit.state.just_before(position, identity.tags(content.session, content.actor, {}))


def _as_reply(edit: Edit, content: Content, position: int) -> Hiding | None:
    """The answer to a message that was nothing but a request to forget is never shown."""
    before = _just_before(edit, content, position) if content.role == "assistant" else []
    last = before[0] if before else None
    if last and last.hidden and last.request == last.key and not last.cut:
        return Hiding(last.key)
    return None


def _is_paused(edit: Edit) -> bool:
    """Whether recording was off at this position.

    A replay may find it on again, so the spans in which events were dropped are kept.
    """
    switches = edit.state.document("switches")
    if switches is None:
        return False
    spans = edit.state.value_of("unrecorded", [])
    if switches.position > edit.position:
        return any(first < edit.position <= last for first, last in spans)
    if switches.value.get("recording", True):
        return False
    earlier = [span for span in spans if span[0] != switches.position]
    edit.put_document("unrecorded", [*earlier[-_MAX_PAUSES:], [switches.position, edit.position]])
    return True


def _apply(
    edit: Edit, event: Accepted, position: int, resent: dict[str, Origin], *, live: bool
) -> str:
    content, origin, state = event.content, event.origin, edit.state
    key, digest = identity.memory_key(content.id), content_digest(content)
    tags = identity.tags(content.session, content.actor, content.metadata)
    stored, tombstone = state.memories.get(key), state.forgotten.get(key)

    # Even if a live write has brought the id back, an import may hold the text that was forgotten.
    if not live and (tombstone is not None or (stored is None and key in state.unnamed)):
        return "forgotten"
    if not live and stored and stored.header.edited:
        return "unchanged"
    if stored and stored.header.hiding and _would_unhide(edit, stored.header, digest, live=live):
        return "unchanged"
    if origin and origin.offset < state.forgotten_below.get(origin.source.partition("@")[0], 0):
        forgets = (*state.forgets_of(key), *state.rules.over(tags, content.metadata))
        if any(_sent_before(origin, forget) for forget in forgets):
            return "forgotten"
    origins = stored.header.origins if stored else ()
    # A replayed dead letter, which has no time, comes out of its partition's order.
    repeated = resent.get(origin.source) if origin and origin.time else None
    if stored and origin and any(_repeats(origin, seen) for seen in (*origins, repeated) if seen):
        return "unchanged"
    if (
        stored
        and stored.header.digest == digest
        and state.certain(stored)
        and not (live and stored.header.expired(event.accepted))
    ):
        # It leaves no row, yet must not undo a later write when it is delivered again.
        if origin and origin.time:
            resent[origin.source] = origin
        return "unchanged"
    if origin is not None:
        others = (seen for seen in origins if seen.source != origin.source)
        origins = (origin, *others)[:_MAX_ORIGINS]

    ttl_s = content.ttl_s
    if ttl_s is None:
        ttl_s = edit.rules.policy.retention_s.get(content.kind)
    header = Header(
        key=key,
        version=position,
        position=position,
        digest=digest,
        accepted=event.accepted,
        touched=event.accepted,
        size=len(content.text),
        importance=importance.initial(content),
        pinned=content.pinned,
        expires=None if ttl_s is None else event.accepted + ttl_s,
        tags=tags,
        origins=origins,
        hiding=_as_reply(edit, content, position) if live and stored is None else None,
    )
    if not edit.put(header, content):
        return "unchanged"
    edit.accepted.append(event.accepted)
    return "stored"


def _would_unhide(edit: Edit, held: Header, digest: str, *, live: bool) -> bool:
    """Whether storing the content with this digest would undo a request to forget."""
    part = identity.memory_key(identity.part_id(held.key, digest))
    return not live or part in edit.state.memories or part in edit.state.forgotten


def _origin_of(stored: list[Any]) -> Origin:
    return Origin(*stored)


def _same_partition(source: str, other: str, *, by_the_clock: bool) -> bool:
    """A topic that was created again has the old one's name and offsets, but another id."""
    (name, _, topic_id), (other_name, _, other_id) = source.partition("@"), other.partition("@")
    return name == other_name and (topic_id == other_id if topic_id and other_id else by_the_clock)


def _sent_before(origin: Origin, forget: Tombstone) -> bool:
    earlier = origin.time <= forget.at + _CLOCK_SKEW_S
    return any(
        origin.offset < end and _same_partition(origin.source, source, by_the_clock=earlier)
        for source, end in forget.source_ends.items()
    )


def _repeats(origin: Origin, seen: Origin) -> bool:
    """Whether intake has forwarded this record, or a later one of its partition, before."""
    return origin.offset <= seen.offset and _same_partition(
        origin.source, seen.source, by_the_clock=origin.time <= seen.time
    )


def forget(edit: Edit, record: Forget) -> None:
    if record.origin is not None:
        named = [known for key in record.keys or () for known in edit.state.forgets_of(key)]
        # Applied a second time, or after a later forget, it would take what was written since.
        covering = (*named, *edit.state.rules.of(record.tags))
        if any(_sent_before(record.origin, known) for known in covering):
            return
    if record.keys is not None:
        edit.remove(
            record.keys, source_ends=record.source_ends, at=record.at, request=record.request
        )
        return
    tags = set(record.tags)
    matching = [
        key
        for key, stored in edit.state.memories.items()
        if stored.header.version <= edit.position
        and tags.issubset(stored.header.tags)
        # The rule hides the others, and a pass names them once their segments can be read.
        and (not tags or edit.state.certain(stored))
    ]
    edit.remove(
        matching + selected(edit, record),
        tags=record.tags,
        selector=record.selector,
        source_ends=record.source_ends,
        at=record.at,
        request=record.request,
    )

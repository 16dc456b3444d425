"""What the records of a restore do to their scope."""

from typing import Literal

from msgspec.structs import replace

from memstream_workers.apply.edit import Edit, content_digest
from memstream_workers.domain import identity, importance
from memstream_workers.domain.documents import Backlog, Checkpoint, Latest, Switches
from memstream_workers.domain.memory import Content, Header
from memstream_workers.domain.note import ANY_DIGEST, tags_of
from memstream_workers.domain.positions import first_of
from memstream_workers.domain.records import Dreams, Restore, Restored, Saved
from memstream_workers.domain.state import ScopeState

Verdict = Literal["restored", "unchanged", "forgotten", "expired"]


def header_of(saved: Saved, position: int) -> Header:
    content = saved.content
    named = identity.tags(content.session, content.actor, content.metadata)
    return Header(
        key=identity.memory_key(content.id),
        version=position,
        position=position,
        digest=content_digest(content),
        accepted=saved.accepted,
        touched=saved.touched,
        layer=saved.layer,
        size=len(content.text),
        importance=saved.importance,
        uses=saved.uses,
        pinned=saved.pinned,
        expires=saved.expires,
        tags=named if saved.layer == "episode" else tags_of(content),
        sources=saved.sources,
        edited_from=position if saved.edited else 0,
        votes=saved.votes,
        hiding=saved.hiding,
    )


def verdict(state: ScopeState, header: Header, content: Content, now: float) -> Verdict:
    """What restoring this memory would do."""
    if header.expired(now):
        return "expired"
    stored = state.memories.get(header.key)
    if stored and not _supersedes(header, stored.header):
        return "unchanged"
    # A rule also covers what this store never held, if that is older than the rule.
    if header.layer == "episode":
        rules = state.rules.over(header.tags, content.metadata)
    else:
        rules = state.rules.of(header.tags)
    if header.key in state.forgotten or any(header.accepted <= rule.at for rule in rules):
        return "forgotten"
    if header.cut and header.cut.key in state.forgotten and header.cut.key not in state.memories:
        return "forgotten"
    find = state.held if header.hidden else state.live
    sources = ((find(key, now), digest) for key, digest in header.sources)
    whole = all(s and digest in (s.header.digest, ANY_DIGEST) for s, digest in sources)
    return "restored" if whole else "forgotten"


def _supersedes(saved: Header, held: Header) -> bool:
    if saved.hiding and not held.hiding and saved.accepted >= held.accepted:
        return True  # The export knows of a request to forget that this store has not seen.
    return saved.digest != held.digest and saved.accepted > held.accepted


def to_forget(state: ScopeState, memory_keys: list[str], at: float) -> list[str]:
    """Those not yet known to be forgotten, unless they were written since."""
    return [
        key
        for key in memory_keys
        if (
            key not in state.forgotten
            if (stored := state.memories.get(key)) is None
            else stored.header.accepted <= at
        )
    ]


def restore(edit: Edit, record: Restore) -> None:
    state = edit.state
    for at, memory_keys in record.forgotten:
        edit.remove(to_forget(state, memory_keys, at), at=at)
    notes_changed = False
    for position, saved in enumerate(record.memories, first_of(edit.position)):
        header = header_of(saved, position)
        wanted = verdict(state, header, saved.content, record.at) == "restored"
        if wanted and edit.put(header, saved.content):
            notes_changed |= saved.layer != "episode"
        if importance.is_tool_event(saved.content):
            edit.last_tool_event = position
    for key, digest, packed in record.vectors if record.model == edit.rules.model else ():
        stored = state.memories.get(key)
        if stored and stored.header.digest == digest and not stored.refined:
            edit.put_deep(key, stored.header.version, packed)
    # The scope has notes of its own, which the next pass must reconcile with these.
    if notes_changed and state.document(Latest.name) is not None:
        edit.keep(Latest(change=f"restore-{edit.position:x}"))


def restored(edit: Edit, record: Restored) -> None:
    state = edit.state
    if record.switches is not None and state.document(Switches.name) is None:
        edit.put_document(Switches.name, record.switches)
    if record.dreams is not None and state.document(Checkpoint.name) is None:
        _adopt(edit, record.dreams)
    read, backlog = Checkpoint.of(state).read, Backlog.of(state)
    unread = [stored.header.accepted for stored in state.episodes.after(read)]
    if unread and backlog.since is None:
        edit.keep(replace(backlog, since=min(unread)))


def _adopt(edit: Edit, dreams: Dreams) -> None:
    """Skip the episodes that were dreamt before the export, if no other lies among them.

    Otherwise they are dreamt again, which finds the same notes.
    """
    state = edit.state
    if (last := state.memories.get(dreams.last)) is None:
        return
    read = last.header.version
    headers = (stored.header for stored in state.memories.values())
    if sum(h.layer == "episode" and h.version <= read for h in headers) != dreams.episodes:
        return
    if dreams.settled:
        edit.keep(Checkpoint(read=read, removal=state.last_removal, format=dreams.format))
    else:
        edit.keep(Checkpoint(read=read, change="restored", format=dreams.format))

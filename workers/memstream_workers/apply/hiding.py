"""What hiding, and bringing back, do to a scope.

A hidden memory is written again with a mark in its header, as a pinned one is. So it moves between
the tiers, is exported and is forgotten like any other, and only reads pass over it.

If a request names only some of what an episode says, the episode keeps its id and the rest of its
text. The words that were cut out become a hidden episode of their own, its *part*.
"""

from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from memstream_workers.apply.edit import Edit, Needs, content_digest
from memstream_workers.domain.chunks import Span
from memstream_workers.domain.documents import Backlog, Latest
from memstream_workers.domain.identity import memory_key, part_id
from memstream_workers.domain.memory import Content, Cut, Header, Hiding
from memstream_workers.domain.positions import first_of
from memstream_workers.domain.records import BringBack, Hide, Taken
from memstream_workers.domain.state import Stored


def hide_needs(edit: Edit, record: Hide) -> Needs:
    named = _to_hide(edit, record)
    return Needs([*_derived_from(edit, named), *(stored for stored, _ in named)])


def hide(edit: Edit, record: Hide) -> None:
    """If a body cannot be read now, it does nothing, and the pass that asked tries again."""
    if not all(map(edit.body, hide_needs(edit, record).bodies)):
        return
    named, mark = _to_hide(edit, record), {"hiding": Hiding(record.request)}
    # Notes go first: after a crash, a shown note on a hidden episode would be removed.
    edit.restamp((stored, mark) for stored in _derived_from(edit, named))
    for version, (stored, taken) in enumerate(named, first_of(edit.position)):
        if taken.spans:
            _cut(edit, stored, taken.spans, record.request, version)
        else:
            edit.restamp([(stored, mark)])
    _changed(edit, record.at)


def _to_hide(edit: Edit, record: Hide) -> list[tuple[Stored, Taken]]:
    return [
        (stored, taken)
        for taken in record.taken
        if (stored := edit.state.live(taken.key, record.at))
        and stored.header.digest == taken.digest
        and stored.header.position < edit.position
        # A rival pass may come after a person has brought it back.
        and stored.header.request != record.request
    ]


def _derived_from(edit: Edit, named: Sequence[tuple[Stored, Taken]]) -> list[Stored]:
    """What drew on an episode that is cut goes as after an edit, and is dreamt from the rest."""
    keys = {taken.key for _, taken in named if not taken.spans}
    return [
        stored
        for stored in map(edit.state.memories.__getitem__, edit.state.derived)
        if not stored.header.hidden and stored.header.position < edit.position
        if any(key in keys for key, _ in stored.header.sources)
    ]


def _cut(edit: Edit, stored: Stored, spans: Sequence[Span], request: str, version: int) -> None:
    header, whole = stored.header, _content(edit, stored)
    edges = [0, *(edge for span in spans for edge in span), len(whole.text)]
    kept = [whole.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    pieces = [whole.text[start:end] for start, end in spans]
    rest = replace(whole, text="".join(kept))
    places = zip(accumulate(map(len, kept)), map(len, pieces), strict=False)
    cut = Cut(header.key, content_digest(rest), tuple(places))
    part = replace(whole, id=part_id(header.key, header.digest), text="".join(pieces))
    _rewrite(edit, header, part, Hiding(request, cut=cut), version)
    _rewrite(edit, header, rest, Hiding(request, spared=True), version)


def bring_back_needs(edit: Edit, record: BringBack) -> Needs:
    hidden = _to_bring_back(edit, record)
    return Needs([*hidden, *filter(None, (_rest_of(edit, part, record.at) for part in hidden))])


def bring_back(edit: Edit, record: BringBack) -> None:
    """If a body cannot be read now, it does nothing, and the caller is told."""
    if not all(map(edit.body, bring_back_needs(edit, record).bodies)):
        return
    mark, rejoined = Hiding(record.request, spared=True), []
    for version, stored in enumerate(_to_bring_back(edit, record), first_of(edit.position)):
        header = stored.header
        if header.layer != "episode":
            # It stays with any other request that still hides one of its sources.
            others = (edit.state.hidden.get(key) for key, _ in header.sources)
            other = next(filter(None, others), None)
            edit.restamp([(stored, {"hiding": Hiding(other) if other else mark})])
        elif rest := _rest_of(edit, stored, record.at):
            _rewrite(edit, rest.header, _joined(edit, stored, rest), mark, version)
            rejoined.append(header.key)
        elif _was_rejoined(edit, stored):
            rejoined.append(header.key)
        else:
            _rewrite(edit, header, _content(edit, stored), mark, version)
    edit.remove([*rejoined, *record.removals], at=record.at)
    _changed(edit, record.at)


def _to_bring_back(edit: Edit, record: BringBack) -> list[Stored]:
    hidden = edit.state.hidden
    found = (edit.state.memories[key] for key in record.keys if hidden.get(key) == record.request)
    return [stored for stored in found if stored.header.position < edit.position]


def _rest_of(edit: Edit, part: Stored, at: float) -> Stored | None:
    """The episode that this part was cut from, if the part still fits into it."""
    cut = part.header.cut
    rest = edit.state.live(cut.key, at) if cut else None
    return rest if cut and rest and rest.header.digest == cut.digest else None


def _was_rejoined(edit: Edit, part: Stored) -> bool:
    """By this very record, which a crash then cut short."""
    rest = edit.state.memories.get(part.header.cut.key) if part.header.cut else None
    return rest is not None and rest.header.position == edit.position


def _joined(edit: Edit, part: Stored, rest: Stored) -> Content:
    assert part.header.cut is not None
    content = _content(edit, rest)
    return replace(content, text=part.header.cut.joined(_content(edit, part).text, content.text))


def _content(edit: Edit, stored: Stored) -> Content:
    body = edit.body(stored)
    assert body is not None
    return body.content


def _rewrite(edit: Edit, old: Header, content: Content, hiding: Hiding, version: int) -> None:
    """In the old one's place. The new version has dreaming read it, which it may never have."""
    header = replace(
        old,
        key=memory_key(content.id),
        version=version,
        position=edit.position,
        digest=content_digest(content),
        size=len(content.text),
        edited_from=max(old.order, 1),
        hiding=hiding,
    )
    edit.put(header, content)


def _changed(edit: Edit, at: float) -> None:
    """Start a pass, which settles the notes and summaries. One that is under way is stale."""
    # The rows that were replaced must leave the cold tier, where they carry no mark.
    edit.schedule_erasure()
    backlog = Backlog.of(edit.state)
    edit.keep(replace(backlog, since=backlog.since or at, urgent=edit.state.last_episode))
    edit.keep(Latest(change=f"hiding-{edit.position:x}"))

"""Memories as the API shows them."""

import time
from collections.abc import Sequence
from typing import Any

from memstream import wire
from memstream.times import from_epoch
from memstream_workers.context.builder import Part
from memstream_workers.domain import importance
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.ranking.query import Ranked
from memstream_workers.ranking.reasons import reasons
from memstream_workers.services.read.notes import grounds_of, later_ids
from memstream_workers.text.escapes import readable


def memory(scope: Scope, stored: Memory, span: tuple[int, int] | None = None) -> wire.Memory:
    return wire.Memory(**_fields(scope, stored, span))


def hit(scope: Scope, ranked: Ranked, *, explain: bool) -> wire.Hit:
    return wire.Hit(
        **_readable_fields(scope, ranked.memory, ranked.span),
        score=ranked.score,
        relevance=ranked.relevance,
        explain=ranked.signals if explain else None,
        reasons=reasons(ranked.signals) if explain else None,
    )


def step(scope: Scope, stored: Memory, via: Sequence[str]) -> wire.Step:
    return wire.Step(**_readable_fields(scope, stored, None), via=list(via))


def _readable_fields(scope: Scope, stored: Memory, span: tuple[int, int] | None) -> dict[str, Any]:
    fields = _fields(scope, stored, span)
    return fields | {"text": readable(stored.content, fields["text"])}


def part(scopes: Sequence[Scope], built: Part, *, explain: bool) -> wire.Part:
    tag, text = built.entry.tag, built.entry.text
    if tag == "wishes" or tag == "standing":
        shown = wire.Part(section="notes", text=text, lead=tag)
    else:
        shown = wire.Part(section=tag, text=text)
    shown.mark = built.entry.mark
    if built.origin is not None:
        index, origin = built.origin
        shown.scope = scopes[index].name
        if origin.header.layer == "note":
            shown.replaced_by = origin.content.id
        else:
            shown.session = origin.content.session
    if built.source is None:
        return shown
    index, stored = built.source
    about: dict[str, Any] = {
        "id": stored.content.id,
        "scope": scopes[index].name,
        "layer": stored.header.layer,
        "kind": stored.content.kind,
        "session": stored.content.session,
        "time": from_epoch(stored.time),
        "relevance": built.relevance,
    }
    if explain and stored.header.layer == "note":
        about |= {"standing": built.stands, "grounds": grounds_of(stored)}
    return shown.model_copy(update=about)


def _fields(scope: Scope, stored: Memory, span: tuple[int, int] | None) -> dict[str, Any]:
    header, content, length = stored.header, stored.content, len(stored.content.text)
    start, end = (min(edge, length) for edge in span or (0, length))
    return {
        "id": content.id,
        "scope": scope.name,
        "text": content.text[start:end],
        "time": from_epoch(stored.time),
        "session": content.session,
        "kind": content.kind,
        "role": content.role,
        "actor": content.actor,
        "agent": content.agent,
        "tool": content.tool,
        "metadata": content.metadata,
        "importance": importance.current(header, time.time()),
        "pinned": header.pinned,
        "expires": None if header.expires is None else from_epoch(header.expires),
        "tier": stored.tier,
        "layer": header.layer,
        "length": length,
        "version": header.digest if header.layer == "episode" else None,
        "later": later_ids(stored),
        "passage": None if (start, end) == (0, length) else (start, max(start, end)),
    }

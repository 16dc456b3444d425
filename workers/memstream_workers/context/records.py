"""Sessions' records in a context: the last one's, to pick up the thread, and precedents."""

from collections.abc import Iterator, Sequence

import numpy as np

from memstream.records import Quote, SessionRecord
from memstream_workers.context import lines, recap
from memstream_workers.context.draft import Entry, Tag
from memstream_workers.context.work import Work
from memstream_workers.domain.identity import digest, memory_key
from memstream_workers.domain.note import ITEMS
from memstream_workers.index.columns import Mask
from memstream_workers.index.sessions import records
from memstream_workers.ranking.precedents import Precedent, precedents

CLOSE_ENOUGH = 0.42
"""The similarity from which a precedent has earned a place."""
_SESSIONS_BACK = 4
_NAME_CHARS = 80
_SIZES = ((4, 280), (2, 220), (1, 160), (1, 80))
"""How many quotes of each part are shown, and how many characters of each, until a record fits."""


def own_first(work: Work, among: Mask) -> Mask:
    """The turns that are in the user's own sessions, or all of them if there are none."""
    pool = work.pool
    own = among & pool.labelled("actor", [work.brief.user] if work.brief.user else [])
    theirs: Mask = among & np.isin(pool.sessions, pool.sessions[own])
    return theirs if own.any() else among


def add_last_record(work: Work, share: float) -> bool:
    """That of the latest session in which anything came about, and the user's own before others'.

    False if there is none, or if that session has not been dreamt to its end.
    """
    pool, among = work.pool, own_first(work, work.earlier & (work.pool.sessions > 0))
    for turns in recap.latest_sessions(pool, among, _SESSIONS_BACK):
        last = turns[-1]
        index = pool.indexes[pool.source.item(last)]
        found = records(index, index.rows["session"][pool.row[[last]]], work.query.clock)
        record = next(iter(found.values()), None)
        if record is None and pool.column("size")[turns].sum() > recap.GREETING_CHARS:
            return False
        if record is not None and (record.concluded or record.steps or record.open):
            parts = ("asked", "concluded", "changed", "promised", "open")
            shown = _shown(work, last, record, parts if record.concluded else (*parts, "steps"))
            return _add(work, "last_session", last, "", shown, work.draft.floor(share))
    return False


def add_precedents(work: Work, share: float) -> None:
    """The way that worked best, and a warning from one that failed."""
    among = work.earlier & (work.relevance >= work.min_relevance)
    ends = work.pool.labelled("kind", ["session_end"])
    if work.message.is_blank or not (among.any() and ends.any()):
        return
    found = precedents(work.ranking, among, judged_only=True)
    close = [each for each in found if each.similarity >= CLOSE_ENOUGH]
    floor = work.draft.floor(share)
    for result in ("succeeded", "failed"):
        if one := next((each for each in close if each.result == result), None):
            shown = _shown(work, one.opening, one.record, ("asked", "steps", "concluded"))
            if shown.keys() - {"asked"}:
                _add(work, "precedents", one.opening, _verdict(one), shown, floor)


def _verdict(precedent: Precedent) -> str:
    if precedent.result == "failed":
        return " Warning: this attempt failed."
    times = precedent.successes
    return " This succeeded." if times < 2 else f" This way succeeded in {times} like sessions."


def _shown(
    work: Work, at: int, record: SessionRecord, names: Sequence[str]
) -> dict[str, list[Quote]]:
    """The record without what is filtered out, has ended, or is already shown as an open item."""
    pool, notes = work.pool, work.notes

    def may_show(name: str, quote: Quote) -> bool:
        places = pool.places_of(pool.source.item(at), [memory_key(quote.source)]).tolist()
        if not places or not work.episodes[source := places[0]]:
            return False
        kinds = {notes.statements[note].kind for note in notes.drawn.get(source, ())}
        if name in ("open", "promised"):
            return kinds.isdisjoint(ITEMS) and not work.entries.has_changed(source)
        # A reply that left a task still tells what was concluded, once that task is closed.
        is_over = work.over[source] and (name == "asked" or kinds.isdisjoint(ITEMS))
        return not (is_over or work.entries.has_ended(source))

    found = {n: [q for q in record.parts()[n] if may_show(n, q)] for n in names}
    return {name: quotes for name, quotes in found.items() if quotes}


def _add(
    work: Work, tag: Tag, at: int, remark: str, parts: dict[str, list[Quote]], floor: int
) -> bool:
    name, time = work.pool.content(at).session or "", work.pool.column("time").item(at)
    heading = f"[{lines.day(time, work.query.zone)}, session {lines.inline(name, _NAME_CHARS)}]"
    mark = digest(f"{tag} {name} {remark} {parts}".encode(errors="replace"), 6)
    for count, chars in _SIZES if parts else ():
        text = "\n".join([heading + remark, *_lines(parts, count, chars)])
        if work.draft.add([Entry(tag, text, mark=mark, time=time, origin=at)], floor):
            return True
    return False


def _lines(parts: dict[str, list[Quote]], count: int, chars: int) -> Iterator[str]:
    for name, quotes in parts.items():
        if name in ("steps", "changed"):
            # These are short, and half of a list of steps would mislead.
            listed = "; ".join(lines.inline(str(quote), chars // 2) for quote in quotes)
            yield f"{name.capitalize()}: {listed}"
            continue
        # The first request says what the session was for. Of all else, the latest counts most.
        kept = (
            quotes[:1] + quotes[1:][::-1][: count - 1][::-1] if name == "asked" else quotes[-count:]
        )
        yield from (f"{name.capitalize()}: {lines.inline(quote.text, chars)}" for quote in kept)

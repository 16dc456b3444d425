"""Keeps in force the requests to forget that formats 1 and 2 stored, as `wish` statements.

Such a request deleted the notes that held its words, and kept those words out of summaries.
Reading the episodes again must not bring either back. It hid no episode, and still hides none.
"""

from collections.abc import Iterable, Sequence

from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import Statement
from memstream_workers.domain.speech import is_users
from memstream_workers.extraction.backend import Finding
from memstream_workers.extraction.words import names, terms

_EVERYTHING = "everything"
_COVER_CHARS = 4000
# What people call a slot when they ask to forget it, for notes that do not hold the word.
_SLOT_NAMES = {
    "home": "address live home city town location",
    "employer": "job work employer company workplace",
    "job": "job work profession occupation",
    "birthday": "birthday birth date",
    "diet": "diet dietary restrictions",
}
_GENERIC = frozenset(terms("number code name preference preferences note"))


def wishes_among(statements: Iterable[Statement]) -> list[Statement]:
    return [statement for statement in statements if statement.status == "wish"]


def bars_finding(wishes: Sequence[Statement], finding: Finding) -> bool:
    slot = finding.reading.sense.slot if finding.reading else ""
    return any(
        finding.sources[-1].time <= wish.time
        and finding.speaker in (wish.speaker, None)
        and _covers(wish.text, finding.text, slot)
        for wish in wishes
    )


def bars_quoting(wishes: Sequence[Statement], episode: Memory) -> bool:
    content = episode.content
    return any(
        episode.time <= wish.time
        and (content.actor == wish.speaker or not is_users(content))
        and _covers(wish.text, content.text[:_COVER_CHARS])
        for wish in wishes
    )


def _covers(wish: str, text: str, slot: str = "") -> bool:
    """Whether "forget `wish`" meant this text: it must hold all that the wish names."""
    if wish == _EVERYTHING or (not wish.isascii() and names(text, wish)):
        return True
    held = {*terms(text), *terms(_SLOT_NAMES.get(slot, slot))}
    named = set(terms(wish))
    if "allerg" in wish.lower():
        return "allerg" in text.lower() and named <= held
    return bool(named) and (named - _GENERIC or named) <= held

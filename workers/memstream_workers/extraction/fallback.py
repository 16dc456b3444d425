"""Stands in for the note model while there is none. It knows a few plain English forms."""

import re
from dataclasses import replace

from memstream_workers.domain.note import Sense, Statement, Verdict
from memstream_workers.extraction import clauses
from memstream_workers.extraction.reading import Reading, read_whole
from memstream_workers.extraction.sameness import wording
from memstream_workers.extraction.words import expand, has_english_words, pattern, terms
from memstream_workers.text.words import stems

_I = r"(?:(?:I|we|(?:the )?user) (?:now |really |also )?)"
_NAME = r"(?P<value>(?-i:[A-ZÀ-ÞĀ-Ž\d]).*)"
_LIFTED = r"(?P<lifted>not |no longer )?(?:\w+ly )?"
# Kind, topic, slot and form. The groups `no` and `lifted` give the stance.
_FORMS = [
    (kind, topic, slot, pattern(form))
    for kind, topic, slot, form in (
        (
            "constraint",
            "health",
            "",
            rf"I am {_LIFTED}(?P<no>allergic) to (?P<thing>.+)",
        ),
        ("constraint", "health", "", r"I have an? (?P<thing>.{1,80}) (?P<no>allergy)"),
        ("constraint", "other", "", r"(?:please )?(?:always|never) (?!mind)\w+ (?!to )\w+ .+"),
        ("fact", "about", "name", rf"(?:my name is|call me) {_NAME}"),
        ("fact", "about", "home", rf"(?:{_I}(?:lives?|am based) in|I moved to) {_NAME}"),
        ("fact", "work", "employer", rf"{_I}works? (?:at|for) {_NAME}"),
        ("decision", "tools", "", r"we use .+"),
        ("preference", "communication", "", r"(?:please )?keep your (?:answers|replies) \w+"),
        ("preference", "communication", "", r"I prefer \w+ (?:answers|replies)"),
        ("preference", "other", "", rf"{_I}(?:likes?|loves?|enjoys?|prefers?) (?P<thing>.+)"),
        ("preference", "other", "", rf"{_I}(?P<no>hate|do not (?:like|eat|drink)) (?P<thing>.+)"),
    )
]
_NAMED_NUMBER = pattern(
    r"(?:my|our|the) (?P<thing>[\w ]{1,80}?) (?:is|are) (?P<value>[^,\d]*\d[^,]*)"
)
_ENDED = pattern(r" anymore$| now$")
_OF_THE_MOMENT = pattern(
    r"\b(?:it|that|this|option|(?:hate|not) to|you|your(?! answers| replies)|today|tonight)\b"
)
_SURE = 2
_JOINT = pattern(r"; |,? (?:and|so|but) (?=(?:I|we|my|what|can)\b)|, (?=(?:what|can|how)\b)")


class Fallback:
    trained = False

    def read(self, sentence: str) -> Reading:
        if sentence.lower().startswith("if "):
            return Reading()
        joints = tuple(joint.span() for joint in _JOINT.finditer(sentence))
        readings = [_read(clause) for clause in clauses.cut(sentence, joints)]
        return replace(max(readings, key=lambda reading: reading.lasts), joints=joints)

    def relate(self, earlier: str, later: str) -> Verdict:
        old, new = _read(earlier).sense, _read(later).sense
        if _frame(earlier) == _frame(later):
            return "ends" if "now" in wording(later) else "may end"
        about = [stems(" ".join(sense.things), keep_stop_words=True) for sense in (old, new)]
        if about[0] != about[1] or old.slot != new.slot or old.topic != new.topic:
            return "beside"
        if new.slot:
            return "beside" if wording(old.value) == wording(new.value) else "ends"
        if not about[0]:
            return "beside"
        return "repeats" if old.against == new.against else "ends"

    def meaning(self, text: str) -> bytes:
        return b""


FALLBACK = Fallback()


def sense_of(statement: Statement) -> Sense:
    return statement.sense or read_whole(FALLBACK, statement.text).sense


def _frame(text: str) -> list[str]:
    """Its wording without its numbers, or the "now" that marks a new one."""
    return [word for word in wording(text) if any(map(str.isalpha, word)) and word != "now"]


def _read(clause: str) -> Reading:
    said = expand(clauses.without_filler(clause)).rstrip(".! ")
    text = _ENDED.sub("", said)
    for kind, topic, slot, form in _FORMS:
        if found := form.fullmatch(text):
            parts = found.groupdict()
            sense = Sense(
                things=tuple(re.split(r",? and |, ", parts["thing"])) if "thing" in parts else (),
                against=bool(parts.get("no")) and not parts.get("lifted"),
                change=text != said or parts.get("lifted") == "no longer ",
                topic=topic,
                slot=slot,
                value=parts.get("value", ""),
                rule=topic == "communication" or (kind, topic) == ("constraint", "other"),
                safety=topic == "health" and not parts.get("lifted"),
            )
            passing = kind == "preference" and _OF_THE_MOMENT.search(text)
            lasts = bool(terms(text)) and "?" not in text and not passing
            return Reading(_SURE, kind, sense) if lasts else Reading(kind=kind, sense=sense)
    if found := _NAMED_NUMBER.fullmatch(text):
        return Reading(sense=Sense(things=(found["thing"],), slot="value", value=found["value"]))
    return Reading()


def is_readable(text: str) -> bool:
    """False if the text seems to be in a language other than English."""
    opening = expand(text[:2000])
    is_ascii = all(letter.isascii() for letter in opening if letter.isalpha())
    return is_ascii or has_english_words(opening)

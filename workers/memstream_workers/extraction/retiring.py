"""The only grounds on which a later statement retires an earlier one. In doubt, both stay."""

import re
from dataclasses import dataclass

from memstream_workers.domain.note import Sense, Statement
from memstream_workers.extraction.fallback import sense_of
from memstream_workers.extraction.sameness import wording
from memstream_workers.extraction.words import names, pattern, stem, stems, tokens

_NUMBER = re.compile(r"(?:[-−+] )?\d[\d.,]*(?: : \d+)?")
_REACH = 4
_GENRE = pattern(r"\b(?:food|cuisine|cooking|dishes|films?|movies?|music|books?|novels?|shows?)$")
"""A taste is named without these: "no more Thai" ends a liking for Thai food."""


@dataclass(frozen=True, slots=True)
class Said:
    """A statement, with what is compared of it."""

    statement: Statement
    sense: Sense
    wording: tuple[str, ...]

    @classmethod
    def of(cls, statement: Statement) -> "Said":
        return cls(statement, sense_of(statement), wording(statement.text))

    @property
    def things(self) -> tuple[str, ...]:
        """What a retraction must name to end it."""
        return self.sense.things or ((self.sense.value,) if self.sense.value else ())

    def keys(self) -> set[str]:
        """Two statements that repeat or retire each other have one of these in common."""
        found = {f"bag {sorted(self.wording)}", f"frame {_frame(self)}"}
        found |= {f"thing {stem}" for thing in self.things for stem in stems(thing)}
        found |= {f"slot {self.sense.slot}"} if self.sense.slot not in ("", "value") else set()
        subject = self.statement.subject
        return found | ({f"subject {subject.casefold()}"} if subject else set())


def retires(new: Said, old: Said) -> bool:
    ours, theirs = new.statement, old.statement
    if ours.speaker != theirs.speaker or (theirs.restored and ours.time <= theirs.restored):
        return False
    if theirs.origin == "explicit" and ours.origin == "dreamt":
        return False
    same_subject = ours.subject and ours.subject.casefold() == (theirs.subject or "").casefold()
    # A language model that files two allergies under one subject must not end the first.
    if same_subject and (ours.origin == "explicit" or theirs.kind != "constraint"):
        return True
    if theirs.sense is None and theirs.status == "superseded" and theirs.successor == ours.id:
        # Other rules decided this. It stands until its episode is dreamt again.
        return True
    if ours.origin == theirs.origin == "explicit" and ours.subject and theirs.subject:
        # The caller said that they are about different things, which outranks any reading.
        return False
    if new.wording == old.wording or "lesson" in (ours.kind, theirs.kind):
        return False
    same_person = _who(new) == _who(old)
    if theirs.kind == "constraint":
        return (same_person and _retracts(new, old)) or _swaps(new, old)
    return (
        (same_person and (_retracts(new, old) or _refills(new, old)))
        or _corrects_a_number(new, old)
        or _swaps(new, old)
    )


def _who(said: Said) -> frozenset[str]:
    return stems(said.sense.who) - {"user"}


def _retracts(new: Said, old: Said) -> bool:
    """It reverses the stance on that very thing, and the old one is about nothing else."""
    ours, theirs = new.statement, old.statement
    tastes = ours.kind == theirs.kind == "preference"
    if not (new.sense.change or tastes) or new.sense.against == old.sense.against:
        return False
    if old.sense.against and theirs.kind == "constraint" and ours.kind != "constraint":
        # A new liking for cats does not end an allergy to them.
        return False
    if theirs.kind == "fact" and len({new.sense.topic, old.sense.topic} - {"routines"}) > 1:
        # Nor does giving up wine end a job in a wine shop.
        return False
    things = old.things
    if tastes and new.sense.topic == old.sense.topic:
        things = tuple(filter(None, (_GENRE.sub("", thing).strip() for thing in things))) or things
    return (
        bool(things and new.sense.things)
        and all(names(ours.text, thing) for thing in things)
        and all(names(theirs.text, thing) for thing in _narrowing(new, old))
    )


def _narrowing(new: Said, old: Said) -> list[str]:
    """The new one's things, but for those far from the old one's. "Tea with milk" is not tea."""
    if old.statement.kind == "constraint":
        return list(new.sense.things)
    said = [stem(word.lower()) for word in tokens(new.statement.text)]
    wanted = stems(" ".join(old.things))
    places = [at for at, word in enumerate(said) if word in wanted]
    near = {word for at in places for word in said[max(0, at - _REACH) : at + _REACH + 1]}
    return [thing for thing in new.sense.things if not places or stems(thing) & near]


def _refills(new: Said, old: Said) -> bool:
    """It gives another value to a slot that holds one at a time."""
    ours, theirs = new.sense, old.sense
    if not ours.slot or ours.slot != theirs.slot or not ours.value or not theirs.value:
        return False
    if ours.slot == "value":
        named = [stems(" ".join(sense.things)) for sense in (ours, theirs)]
        if not named[0] or named[0] != named[1]:
            return False
    elif theirs.things:
        return False
    # "I live in Derby" repeats a part of "3 Mill Lane, Derby".
    return f" {' '.join(wording(ours.value))} " not in f" {' '.join(wording(theirs.value))} "


def _frame(said: Said) -> str:
    """Its wording without its numbers, or the "now" that marks a new one."""
    return _NUMBER.sub("#", " ".join(word for word in said.wording if word != "now"))


def _corrects_a_number(new: Said, old: Said) -> bool:
    ours = new.statement
    meant = ours.corrects or (ours.kind == "decision" and "now" in new.wording)
    return meant and _frame(new) == _frame(old)


def _swaps(new: Said, old: Said) -> bool:
    """The same words, with two values changing places, as in "X eats fish and Y eats beef"."""
    if sorted(new.wording) != sorted(old.wording):
        return False
    moved = [at for at, word in enumerate(new.wording) if word != old.wording[at]]
    parallel = len(moved) == 2 and moved[0] > 0 and len({new.wording[at - 1] for at in moved}) == 1
    return parallel or new.statement.corrects

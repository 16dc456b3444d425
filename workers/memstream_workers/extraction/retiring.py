"""What a later statement may do to an earlier one, whatever the reader makes of their words.

A reader's verdict is a guess. These rules turn it into a merge or a retirement only where a wrong
guess would be cheap. Otherwise the two are linked, and both stay.
"""

import re
from dataclasses import dataclass, replace

import msgspec

from memstream_workers.domain.identity import digest
from memstream_workers.domain.note import ASSISTANT, ITEMS, Sense, Statement, Verdict
from memstream_workers.extraction import closing
from memstream_workers.extraction.alternatives import Choice, choice_in
from memstream_workers.extraction.fallback import sense_of
from memstream_workers.extraction.sameness import wording
from memstream_workers.extraction.words import all_stems, names, terms
from memstream_workers.text.words import words

_EXACT = re.compile(
    r"[\d+#<>=%$€£¥−]|^(?:-|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twice)$"
)
"""Such a word means what it does to the letter."""
_LONG_WORDS = 15


@dataclass(frozen=True, slots=True)
class Said:
    """A statement, with what is compared of it."""

    statement: Statement
    sense: Sense
    wording: tuple[str, ...]
    key: str
    """Names its wording, so that a verdict on it lapses when its text is edited."""
    choice: Choice | None

    @classmethod
    def of(cls, statement: Statement) -> "Said":
        sense, said = sense_of(statement), wording(statement.text)
        chooses = _is_shared(statement, sense) and not sense.against
        things = (*sense.things, sense.value) if sense.things else words(statement.text)
        choice = choice_in(statement.text, things) if chooses else None
        return cls(statement, sense, said, digest(" ".join(said).encode(), 4), choice)

    def with_verdicts(self, verdicts: dict[str, Verdict]) -> "Said":
        return replace(self, statement=msgspec.structs.replace(self.statement, verdicts=verdicts))

    @property
    def things(self) -> tuple[str, ...]:
        return self.sense.things or ((self.sense.value,) if self.sense.value else ())

    @property
    def who(self) -> frozenset[str]:
        """Whom it is about. Empty for its speaker."""
        return all_stems(self.sense.who) - {"user"}

    @property
    def is_shared(self) -> bool:
        return _is_shared(self.statement, self.sense)


def _is_shared(statement: Statement, sense: Sense) -> bool:
    """Whether it is about a project that others work on, and not about its speaker."""
    kind = statement.kind
    return kind == "decision" or (kind == "constraint" and sense.topic == "tools")


def settled(new: Said, old: Said) -> Verdict | None:
    """The outcome, where it takes no reader to tell."""
    ours, theirs = new.statement, old.statement
    if theirs.id in ours.retired:
        return _allowed("ends", new, old)
    if closing.concerns(ours, theirs):
        verdict = closing.settled(ours, theirs)
        return verdict and _for_an_item(verdict, new, old)
    if ours.speaker != theirs.speaker and not (new.is_shared and old.is_shared):
        return None if _corrects_a_written_note(new, old) else "beside"
    if new.wording == old.wording and _may_merge(new, old):
        return "repeats"
    if ours.subject and ours.subject.casefold() == (theirs.subject or "").casefold():
        # A language model that files two allergies under one subject must not end the first.
        if ours.origin == "explicit" or theirs.kind != "constraint":
            return _allowed("ends", new, old)
    elif ours.origin == theirs.origin == "explicit" and ours.subject and theirs.subject:
        # The caller said that they are about different things, which outranks any reading.
        return "beside"
    if not theirs.is_read and theirs.status == "superseded" and theirs.successor == ours.id:
        # Another reader decided this. It stands until its episode is dreamt again.
        return _allowed("ends", new, old)
    if new.wording == old.wording or "lesson" in (ours.kind, theirs.kind):
        return "beside"
    if new.sense.past:
        # A story about the past says nothing of what holds now.
        return "beside"
    is_same_talk = ours.occasion == theirs.occasion
    if ours.weak and old.sense.change and is_same_talk and _are_tastes(new, old):
        # Going on about what was given up does not undo having given it up.
        return "beside"
    if (chosen := new.choice) and (was := old.choice) and chosen.tool != was.tool:
        if chosen.job != was.job:
            return None if new.sense.change else "beside"
        # One database may serve the orders, and another the tests.
        return _allowed("ends", new, old) if chosen.purpose == was.purpose else "may end"
    return None


def outcome(verdict: Verdict, new: Said, old: Said) -> Verdict:
    """Given the reader's verdict on a pair that is not settled."""
    if closing.concerns(new.statement, old.statement):
        return _for_an_item(closing.outcome(verdict, new.statement, old.statement), new, old)
    if verdict in ("repeats", "may repeat") and _says_no_more(new, old, verdict == "repeats"):
        return "repeats" if _may_merge(new, old) else "beside"
    refills, may_end = _refills(new, old), verdict in ("ends", "may end")
    if not refills and not (may_end and _is_related(new, old, verdict)):
        return "beside"
    # Diets can be combined, so another one replaces the first only if its speaker says so.
    is_displaced = refills and (new.sense.slot != "diet" or new.sense.change)
    is_sure = (
        verdict == "ends"
        or (verdict != "beside" and (is_displaced or new.statement.corrects))
        or (may_end and _takes_back(new, old))
    )
    if (is_sure and _ends_all_of(new, old)) or (verdict == "ends" and _reverses_a_taste(new, old)):
        return _allowed("ends", new, old)
    return "may end"


def _is_related(new: Said, old: Said, verdict: Verdict) -> bool:
    """A link brings another line into a prompt, so a mere doubt needs something to support it."""
    if verdict == "ends" or new.sense.change or new.statement.corrects:
        return True
    return _names_its_things(new, old) or _names_its_things(old, new)


def _for_an_item(verdict: Verdict, new: Said, old: Said) -> Verdict:
    if verdict == "repeats":
        return verdict if _may_merge(new, old) else "beside"
    return _allowed(verdict, new, old) if verdict == "ends" else verdict


def _allowed(verdict: Verdict, new: Said, old: Said) -> Verdict:
    """What a person wrote or brought back is never retired on a guess."""
    ours, theirs = new.statement, old.statement
    if theirs.restored and ours.time <= theirs.restored:
        return "beside"
    outranked = (theirs.origin, ours.origin) == ("explicit", "dreamt") or (
        ours.speaker == ASSISTANT != theirs.speaker and theirs.kind not in ITEMS
    )
    return "may end" if outranked else verdict


def _corrects_a_written_note(new: Said, old: Said) -> bool:
    """A written note has no speaker, so what anyone says may bear on it."""
    return old.statement.origin == "explicit" and old.statement.speaker is None


def _may_merge(new: Said, old: Said) -> bool:
    ours, theirs = new.statement, old.statement
    # An explicit note has an id that its caller holds on to.
    return ours.speaker == theirs.speaker and not ours.origin == theirs.origin == "explicit"


def _says_no_more(new: Said, old: Said, is_sure: bool) -> bool:
    """Either could be shown for both."""
    pair = (new, old)
    exact = [{word for word in said.wording if _EXACT.search(word)} for said in pair]
    if exact[0] != exact[1] or new.who != old.who or new.sense.slot != old.sense.slot:
        return False
    if sorted(new.wording) == sorted(old.wording) or not _keeps_the_value(new, old):
        return False
    # The reader is apt to take "I have a dog" for "I have a cat", so facts must name their things.
    is_plain = not any(s.sense.several or s.sense.safety or s.things[1:] for s in pair)
    if is_sure and is_plain and "fact" not in (new.statement.kind, old.statement.kind):
        return True
    named = [_names_its_things(new, old), _names_its_things(old, new)]
    if is_plain and new.sense.rule and old.sense.rule:
        # People repeat a correction in ever new words.
        return any(named)
    return all(named) and (is_sure or new.sense.against == old.sense.against)


def _ends_all_of(new: Said, old: Said) -> bool:
    """Whether nothing of the older one can still hold, if the reader is right."""
    if old.sense.several or old.sense.past or new.sense.temporary:
        return False
    if _refills(new, old):
        return True
    is_named = _names_its_things(new, old)
    if old.sense.safety:
        # Liking cats does not end an allergy to them, nor does someone else's recovery.
        says_so = new.sense.change and new.sense.topic == old.sense.topic and new.who == old.who
        return says_so and is_named
    if _takes_back(new, old):
        return True
    subject = {term for thing in old.things for term in terms(thing)}
    # "Blue cheese" is only a part of "cheese".
    narrower = (
        t for t in new.things if subject & set(terms(t)) and not names(old.statement.text, t)
    )
    if any(narrower):
        return False
    if is_named or _drops_the_whole(new, old):
        return True
    if old.is_shared or old.sense.rule or old.statement.asked:
        return bool(set(terms(old.statement.text)) & set(terms(" ".join(new.things))))
    # Of a list, or of a thing with several words, what is not named may still hold.
    is_other = subject.isdisjoint(terms(new.statement.text)) and len(old.things) <= 1
    return is_other and new.sense.topic == old.sense.topic and not old.sense.against


def _drops_the_whole(new: Said, old: Said) -> bool:
    """Going off "Thai" ends a taste for "Thai food"."""
    return _are_tastes(new, old) and len(old.things) == 1 and _names_its_things(old, new)


def _are_tastes(new: Said, old: Said) -> bool:
    return new.statement.kind == old.statement.kind == "preference"


def _takes_back(new: Said, old: Said) -> bool:
    """It announces a change to something that the older one mentions.

    This serves where the older one's own things are no guide. In a long sentence they are often
    marked wrongly, and those of a change are what it ended, and not what holds now.
    """
    is_long = len(old.wording) > _LONG_WORDS and len(old.things) <= 2
    if not (new.sense.change and new.things and (old.sense.change or is_long)):
        return False
    return new.who == old.who and names(old.statement.text, new.things[0])


def _reverses_a_taste(new: Said, old: Said) -> bool:
    """It announces a change to something that the older one mentions, if in fewer words.

    The older may lack a first name, or the last of several words: "true crime podcasts" after
    "true crime books". It may not lack a word that narrows, as "blue" does in "blue cheese".
    """
    if not _are_tastes(new, old) or new.who != old.who:
        return False
    ours, theirs = new.sense, old.sense
    is_plain = not (theirs.several or theirs.safety or theirs.rule or old.things[1:])
    if not (is_plain and ours.change and new.things) or ours.temporary:
        return False
    thing, is_long = terms(new.things[0]), len(new.things[0].split()) > 2
    forms = [thing, thing[:-1] * is_long, thing[1:] * new.things[0].istitle()]
    given_up = terms(" ".join(old.things)) if theirs.change else ()
    held = set(terms(old.statement.text)).difference(given_up)
    return any(form and held.issuperset(form) for form in forms)


def _names_its_things(said: Said, other: Said) -> bool:
    return bool(other.things) and all(names(said.statement.text, each) for each in other.things)


def _refills(new: Said, old: Said) -> bool:
    """It gives another value to a slot that holds one at a time."""
    ours, theirs = new.sense, old.sense
    if not ours.slot or ours.slot != theirs.slot or new.who != old.who or theirs.past:
        return False
    if ours.slot == "value":
        named = [all_stems(" ".join(sense.things)) for sense in (ours, theirs)]
        if not named[0] or named[0] != named[1]:
            return False
    return not _keeps_the_value(new, old)


def _keeps_the_value(new: Said, old: Said) -> bool:
    """So does "I live in Derby" after "3 Mill Lane, Derby"."""
    ours, theirs = (f" {' '.join(wording(said.sense.value))} " for said in (new, old))
    return ours in theirs

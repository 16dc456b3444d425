"""Decides which statements are current. The order in which they arrived makes no difference."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from memstream.notes import GROUNDS, Ground
from memstream_workers.domain.note import ASSISTANT, CONTENDING, ITEMS, Statement, Verdict
from memstream_workers.extraction.candidates import Candidates
from memstream_workers.extraction.dates import unanchored
from memstream_workers.extraction.reading import Reader
from memstream_workers.extraction.retiring import Said, outcome, settled

_MAX_JUDGED = 3
"""How many earlier notes the reader compares a statement with. This is most of a pass's cost."""
_MAX_LINKS = 3
_SESSIONS_TO_BEAR_OUT = 3
_IDENTITY = ("name", "home", "employer", "job", "diet")


@dataclass(eq=False, slots=True)
class _Group:
    """Statements that say the same. `head` is the one that is shown."""

    head: Said
    members: list[Said] = field(default_factory=list)
    is_note: bool = False
    """False while all its statements are weak, and nothing bears them out."""
    successor: "_Group | None" = None
    later: list["_Group"] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)

    @property
    def sessions(self) -> int:
        return len({said.statement.occasion for said in self.members} - {""}) or 1

    def latest(self) -> "_Group":
        """It, or whatever has taken its place by now."""
        group = self
        while group.successor is not None:
            group = group.successor
        return group


def reconcile(statements: Iterable[Statement], reader: Reader) -> list[Statement]:
    """The same statements, each with the status that the others leave it.

    The reader is asked only about pairs on which no verdict is stored.
    """
    ordered = sorted(statements, key=lambda s: (s.time, s.order, s.id))
    contending = [statement for statement in ordered if statement.status in CONTENDING]
    candidates = Candidates[_Group](len(contending))
    groups = dict.fromkeys(_place(Said.of(each), candidates, reader) for each in contending)
    decided = [statement for group in groups for statement in _decided(group)]
    held = {statement.id for statement in contending}
    for statement in ordered:
        if statement.status == "edited" and statement.successor not in held:
            # An earlier text goes with its note.
            decided += [statement.erased()] if statement.sources else []
        elif statement.status not in CONTENDING:
            decided.append(statement)
    return decided


def _place(new: Said, candidates: Candidates[_Group], reader: Reader) -> _Group:
    """Adds the statement to the group that it repeats or to a new one, and ends what it ends."""
    outcomes, verdicts = _judge(new, candidates.of(new), reader)
    new = new.with_verdicts(verdicts)
    group = next((rival for rival, found in outcomes.items() if found == "repeats"), _Group(new))
    group.members.append(new)
    group.head = max(group.head, new, key=_claim_to_lead)
    ended = [rival for rival, found in outcomes.items() if found == "ends" and rival.is_note]
    group.is_note |= (
        not new.statement.weak or bool(ended) or group.sessions >= _SESSIONS_TO_BEAR_OUT
    )
    # That an item may be done is worth showing with it.
    group.is_note |= new.sense.done and any(
        found == "may end" and rival.head.statement.kind in ITEMS
        for rival, found in outcomes.items()
    )
    candidates.add(new, group)
    # Saying it again settles the doubt that a later note had raised.
    group.later.clear()
    for rival in ended:
        rival.successor = group
        candidates.remove(rival)
        speaker = rival.head.statement.speaker
        if speaker and new.statement.speaker not in (speaker, None):
            group.replaces.append(speaker)
    for rival, found in outcomes.items():
        if found == "may end" and group.is_note:
            rival.later.append(group)
    return group


def _judge(
    new: Said, rivals: list[_Group], reader: Reader
) -> tuple[dict[_Group, Verdict], dict[str, Verdict]]:
    """What it does to each rival, and those of the reader's verdicts that are to be stored."""
    outcomes: dict[_Group, Verdict] = {}
    verdicts: dict[str, Verdict] = {}
    judged = 0
    for rival in rivals:
        old = rival.head
        if (found := settled(new, old)) is not None:
            outcomes[rival] = found
        elif judged < _MAX_JUDGED and (rival.is_note or (new.sense.rule and old.sense.rule)):
            judged += 1
            stored = new.statement.verdicts.get(old.key)
            verdict = stored or reader.relate(*(unanchored(s.statement.text) for s in (old, new)))
            if stored or reader.trained:
                verdicts[old.key] = verdict
            outcomes[rival] = outcome(verdict, new, old)
    return outcomes, verdicts


def _claim_to_lead(said: Said) -> tuple[float, ...]:
    """What a person touched comes first, then what holds longest, then the clearest wording."""
    statement = said.statement
    return (
        statement.origin == "explicit",
        statement.revision > 1,
        statement.restored,
        not statement.weak,
        statement.until or math.inf,
        statement.kind == "constraint",
        said.sense.clarity,
    )


def _decided(group: _Group) -> Iterator[Statement]:
    head = group.head.statement
    for statement in (said.statement.alone() for said in group.members):
        if not group.is_note:
            yield replace(statement, status="unsure")
        elif group.successor is not None:
            successor = group.successor.head.statement.id
            yield replace(statement, status="superseded", successor=successor)
        elif statement.id != head.id:
            yield replace(statement, status="merged", successor=head.id)
        else:
            last = group.members[-1].statement.time
            later = dict.fromkeys(each.latest().head.statement.id for each in group.later)
            yield replace(
                statement,
                status="current",
                repeated=last if last > head.time else 0,
                evidence=_evidence(group),
                sessions=group.sessions,
                later=tuple(id_ for id_ in later if id_ != head.id)[-_MAX_LINKS:],
                replaces=tuple(dict.fromkeys(group.replaces)),
            )


def _evidence(group: _Group) -> tuple[Ground, ...]:
    if group.head.statement.speaker == ASSISTANT:
        return ()
    found = {ground for said in group.members for ground in grounds_of(said)}
    return tuple(g for g in GROUNDS if g in found or (g == "repeated" and group.sessions > 1))


def grounds_of(said: Said) -> list[Ground]:
    """Those that one statement gives by itself."""
    statement, sense = said.statement, said.sense
    binds = statement.kind == "constraint"
    holds: dict[Ground, bool] = {
        "asked": statement.asked,
        "safety": sense.safety or (binds and sense.against and sense.topic in ("health", "food")),
        "rule": sense.rule and statement.kind in ("constraint", "preference"),
        "identity": sense.slot in _IDENTITY and not (said.who or sense.past or sense.against),
    }
    return [ground for ground, given in holds.items() if given]

"""What a later statement does to an open item, and that an item does nothing to other notes."""

from collections.abc import Iterable

from memstream_workers.domain.note import ASSISTANT, ITEMS, Statement, Verdict
from memstream_workers.extraction.dates import dates_of, unanchored
from memstream_workers.extraction.words import terms

_MOST = 0.6
_SHARED_TOPICS = ("work", "tools")
# These make a sentence a task or a report, and do not say which.
_FRAME = frozenset(
    terms(
        """todo remind reminder list add put task must ought soon later today tomorrow tonight yet
        next step remaining left follow also actually speaking finished completed done now same
        open managed"""
    )
)


def task_terms(text: str) -> frozenset[str]:
    return frozenset(terms(unanchored(text))) - _FRAME


def names_any(said: frozenset[str], tasks: Iterable[frozenset[str]]) -> bool:
    """Whether it has most of the words of one of the tasks."""
    return any(len(said & task) >= max(_MOST * len(task), min(len(task), 2), 1) for task in tasks)


def concerns(new: Statement, old: Statement) -> bool:
    """Whether this module decides the pair."""
    only_reports = (
        new.weak and _is_done(new) and not (new.sense and (new.sense.change or new.sense.slot))
    )
    return old.kind in ITEMS or new.kind == "todo" or only_reports or (old.weak and _is_done(old))


def settled(new: Statement, old: Statement) -> Verdict | None:
    """The outcome, where it takes no reader to tell."""
    if old.kind not in ITEMS or not _may_speak_for(new, old) or 0 < old.closed < new.time:
        return "beside"
    said, task = task_terms(new.text), _task(old)
    if new.speaker == ASSISTANT and new.weak:
        return "ends" if names_any(said, [task_terms(old.text)]) else "beside"
    if new.kind in ITEMS:
        if not task or _task(new) != task:
            return None
        # The same task, put off or brought forward.
        return "repeats" if dates_of(new) in ([], dates_of(old)) else "ends"
    if _is_done(new) and task:
        # "I renewed my son's passport" has all the words of "renew my passport".
        is_same = task <= said and _task(new) <= task_terms(old.text)
        if is_same or (old.speaker == ASSISTANT and names_any(said, [task])):
            return "ends"
    return None


def outcome(verdict: Verdict, new: Statement, old: Statement) -> Verdict:
    """Given the reader's verdict on a pair that is not settled."""
    shared = task_terms(new.text) & _task(old)
    if new.kind == "todo" or (new.kind == "plan" and verdict == "repeats"):
        is_alike = names_any(shared, [_task(old)]) and dates_of(new) in ([], dates_of(old))
        return "repeats" if verdict == "repeats" and is_alike else "beside"
    if verdict not in ("ends", "may end"):
        return "beside"
    things = old.sense.things if old.sense else ()
    if len(things) > 1 and not all(shared & task_terms(thing) for thing in things):
        return "may end" if shared else "beside"
    if _is_done(new) and (verdict == "ends" or names_any(shared, [_task(old)])):
        return "ends"
    return "may end" if shared or verdict == "ends" else "beside"


def _task(statement: Statement) -> frozenset[str]:
    """The words that the reader took for the task, or else all that might be."""
    things = statement.sense.things if statement.sense else ()
    return task_terms(" ".join(things)) or task_terms(statement.text)


def _is_done(statement: Statement) -> bool:
    return statement.sense is not None and statement.sense.done


def _may_speak_for(new: Statement, old: Statement) -> bool:
    """Anyone may finish a piece of work, but each person has their own dentist to call."""
    if new.speaker == old.speaker or old.speaker is None or ASSISTANT in (new.speaker, old.speaker):
        return True
    return _is_done(new) and old.sense is not None and old.sense.topic in _SHARED_TOPICS

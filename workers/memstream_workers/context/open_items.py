"""The open items in a context: all when the message asks, and a few at a session's start."""

import re
from dataclasses import replace

from memstream.times import from_epoch
from memstream_workers.context.draft import Entry
from memstream_workers.context.work import Work
from memstream_workers.domain.note import Statement
from memstream_workers.extraction.agenda import due, is_overdue, open_items
from memstream_workers.extraction.dates import dates_of
from memstream_workers.text.timephrases import Period
from memstream_workers.text.upcoming import upcoming
from memstream_workers.text.words import count_words, fold

_SHORT_WORDS = 25
_DAY_S = 86_400
_SOON_S = 7 * _DAY_S
_REMARK_TOKENS = 12

# These see folded text.
_ASKS = re.compile(r"[?？]|^\W*(?:what|which|show|list|tell|give|read|any|remind me (?:of|what))\b")
_LIST = re.compile(
    r"\b(?:(?:my|our) (?:to.?do |task |action )?list|(?:my|our|any|the|open) to.?dos"
    r"|(?:my|our) (?:\w+ )?(?:tasks|reminders)|on (?:my|our) plate|(?:open|pending) (?:items|tasks)"
    r"|what(?:.s| is| else is) (?:still )?"
    r"(?:left|open|outstanding|pending|overdue|due)(?: to do)?\W*$"
    r"|(?:i|we) (?:still )?(?:need|have|have left) to do\W*$|tasks? (?:\w+ )?(?:remain|left|open)"
    r"|(?:tareas|tarefas) pend\w+|m(?:i|inha) lista|me (?:queda|falta) (?:por )?(?:ha|fa)[cz]er"
    r"|ma liste|reste.{0,9} a faire|meiner? (?:to.?do.)?liste|noch (?:zu tun|offen|erledigen)"
    r"|осталось сделать|списке? дел)|待办|やること|할 일"
)
_AGENDA = re.compile(
    r"\b(?:(?:do|have) (?:i|we) (?:have|got|need to do)|(?:am i|are we) doing|coming up|planned"
    r"|(?:my|our) (?:plans|schedule|agenda|calendar)|is due|what.s (?:due|on)|que (?:eu )?ten[gh]o"
    r"|j.ai|habe ich|steht|у меня)\b|安排|予定"
)


def add_asked_for(work: Work, share: float) -> bool:
    """Add the items if the message asks for the list or what lies ahead. Says if any were added."""
    query, text = work.query, fold(work.query.head)
    if count_words(text) > _SHORT_WORDS or not _ASKS.search(text):
        return False
    wants_list = bool(_LIST.search(text))
    if not (wants_list or _AGENDA.search(text)):
        return False
    named = upcoming(query.head, query.now, query.zone)
    named = named or [period for period in work.message.periods if period[1] > query.now]
    items = _open(work)
    if wants_list:
        # "What is left this week?" asks for tasks without a date, and for overdue ones, too.
        end = max((end for _, end in named), default=float("inf"))
        items = {at: n for at, n in items.items() if all(a < end for a, _ in dates_of(n)[:1])}
    elif named:
        items = {at: note for at, note in items.items() if _falls_in(note, named)}
    else:
        is_general = "coming up" in text or "planned" in text
        items = {at: note for at, note in items.items() if is_general and due(note)}
    return _add(work, items, share)


def add_at_start(work: Work, share: float) -> None:
    """What is due soon, and then the newest. A plan for next spring can wait."""
    now, items = work.query.now, _open(work)
    dated = {at: day for at, note in items.items() if (day := due(note))}
    urgent = {at: items[at] for at, day in dated.items() if abs(day - now) < _SOON_S}
    rest = sorted(items, key=lambda at: -items[at].last_said)
    _add(work, urgent | {at: items[at] for at in rest if items[at].kind == "todo"}, share)


def _open(work: Work) -> dict[int, Statement]:
    """The open items' places in the pool. On a shared scope, the user's own come first."""
    notes = {at: note for at, note in work.notes.statements.items() if work.wanted_notes[at]}
    places = {id(note): at for at, note in notes.items()}
    found = open_items(notes.values(), work.query.now)
    found.sort(key=lambda note: note.speaker != work.brief.user)
    return {places[id(note)]: note for note in found}


def _falls_in(note: Statement, named: list[Period]) -> bool:
    """An item's days are UTC's and the caller's may not be, so a short overlap is too little."""
    overlaps = (min(b, end) - max(a, start) for a, b in dates_of(note) for start, end in named)
    return any(overlap >= _DAY_S / 2 for overlap in overlaps)


def _add(work: Work, items: dict[int, Statement], share: float) -> bool:
    """Add each item whole or not at all, and then a line that counts those left out."""
    draft, floor, left_out = work.draft, work.draft.floor(share), 0
    for at, note in items.items():
        if entries := work.entries.note("open_items", at):
            entries[0] = replace(entries[0], text=entries[0].text + _remark(note, work.query.now))
            left_out += not draft.add(entries, floor + _REMARK_TOKENS)
    if left_out and draft.has("open_items"):
        more = f"- … and {left_out} more"
        draft.add([Entry("open_items", more, mark=f"more-{left_out}")])
    return draft.has("open_items")


def _remark(note: Statement, now: float) -> str:
    if (day := due(note)) is None:
        return ""
    word = "until" if note.kind == "plan" else "overdue since" if is_overdue(note, now) else "due"
    return f" ({word} {from_epoch(day).date()})"

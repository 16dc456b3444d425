"""Open items: the tasks and promises in a session, and the words that may close one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import msgspec

from memstream_workers.domain.memory import Memory
from memstream_workers.domain.note import ASSISTANT, ITEMS, Sense, Statement
from memstream_workers.extraction import clauses, closing
from memstream_workers.extraction.backend import Finding
from memstream_workers.extraction.reading import Reading
from memstream_workers.extraction.record import replies, talk
from memstream_workers.extraction.words import pattern
from memstream_workers.text.questions import is_question
from memstream_workers.text.upcoming import upcoming

_MAX_LISTED = 20
_MAX_REPORTS = 8

_LIST = r"(?:(?:my|our) (?:[\w-]+ )?list|to-?do(?: list|s)?|backlog)"
_PLAINLY = pattern(
    r"^(?:(?:please|can you|could you) )*(?:remind me (?!how|wh)(?:\w+ ){0,3}to \w|to-?do: \w"
    r"|(?:add|put) .{1,200} (?:to|on) (?:my|our) (?:[\w-]+ )?list\b)"
)
_HEADS_A_LIST = pattern(rf"\b(?:{_LIST}|remind me to):$")
_DEFERS = pattern(
    rf"\b(?:{_LIST}|remind|later|not now|at some point|next (?:time|session)|another (?:day|time)"
    r"|(?:don't|not) (?:let me )?forget|eventually|tomorrow)\b"
)
_ASKS_FOR_HELP = pattern(
    r"\b(?:(?:can|could|would) you|help me|how (?:do|can|should) I)\b"
    r"|^(?:please )?(?!remind)\w{1,20} (?:me|us) "
)
_TAKES_LEAVE = pattern(
    r"\b(?:(?:sign|log|head) (?:off|out)|get going|to (?:go|run|dash|leave)(?: now)?\W*$|I'm off)\b"
)
_HAPPENS = pattern(
    r"\b(?:(?:I|we)(?: have|'ve got| have got) (?:an?|my|our|the)"
    r"|(?:I'm|I am|we're|we are) \w+ing|(?:I|we)(?:'ll| will) be"
    r"|(?:re)?scheduled|(?:my|our) .{1,60} is (?:on|at|in|next|tomorrow))\b"
)
_OBLIGES = pattern(r"\b(?:(?:needs?|have|has|got|going|planning) to|must|should|due|deadline)\b")
_KEEPS_LISTS = pattern(r"to_?-?do(?!_?write)|remind|memory|(?:add|create)_?task")
_CODING_AGENTS = ("claude-code", "codex", "gemini-cli", "cursor")
_FINISHED = pattern(
    r"^I(?:'ve| have)? (?:\w+ly |just |now |also ){0,2}(?:finished|completed|managed to) \w"
)
_REPORTS = pattern(
    r"^(?:I(?:'ve| have)? (?:now |also )?)?(?:\w+ed|sent|wrote|written|made|ran|set|built|done)\b"
    r"|\b(?:ha(?:s|ve) (?:now )?been|now|(?:is|are) done|no longer)\b"
)
_NO_REPORT = pattern(rf"\b(?:not|never|will|would|could|should|if|{_LIST})\b|n't|'ll")
_OF_THE_USER = pattern(r"\byou(?:r|'ll)?\b")


def orders(episodes: Sequence[Memory]) -> set[str]:
    """The keys of the messages that an agent went on to act on, or is there to act on."""
    found, acts = set(), False
    for episode in reversed(episodes):
        content = episode.content
        acts |= content.kind == "tool_call" and not _KEEPS_LISTS.search((content.tool or "")[:200])
        if acts or content.agent in _CODING_AGENTS:
            found.add(episode.header.key)
    return found


def with_items(
    found: list[Finding], message: Memory, read: Sequence[tuple[str, Reading]], *, is_order: bool
) -> list[Finding]:
    """A person's findings, with the items among their sentences, and what may close one."""
    listed = 0
    for at, (glued, reading) in enumerate(read):
        if _HEADS_A_LIST.search(glued[-80:]):
            listed = 0 if is_order else _MAX_LISTED
            continue
        # A list ends where sentences begin again.
        listed = 0 if glued.endswith(talk.STOPS) else listed
        sentence = clauses.as_sentence(glued)
        is_plain, listed = listed or _PLAINLY.match(sentence), max(listed - 1, 0)
        if not is_plain and (reading.wish or is_question(sentence)):
            continue
        is_for_now = is_order or any(_ASKS_FOR_HELP.search(s) for s, _ in read[at : at + 3])
        own = [each for each in found if _overlap(each.text, sentence)]
        new = Finding(sentence, "todo", (message,), message.content.actor, reading=reading)
        if not is_plain and _is_plan(sentence, reading, message.time):
            # A note that is more than a plan, such as a constraint, stays what it is.
            plans = {id(each) for each in own if each.kind == "fact" and _passes(each)}
            found = [replace(f, kind="plan", weak=False) if id(f) in plans else f for f in found]
            found += [] if own or is_for_now else [replace(new, kind="plan")]
        elif is_plain or _is_task(sentence, reading, is_for_now):
            # A lasting fact may share its sentence with a task.
            same = {id(each) for each in own if _passes(each) or each.text == sentence}
            found = [*(each for each in found if id(each) not in same), new]
        elif reading.sense.done or _FINISHED.match(sentence):
            found = _with_report(found, own, new, reading)
    return found


def _with_report(
    found: list[Finding], own: list[Finding], new: Finding, reading: Reading
) -> list[Finding]:
    """A report is no note unless it closes something, or its sentence gave one anyway."""

    def as_done(read: Reading) -> Reading:
        return replace(read, sense=msgspec.structs.replace(read.sense, done=True))

    if not own:
        return [*found, replace(new, kind="fact", reading=as_done(reading), weak=True)]
    return [replace(f, reading=as_done(f.reading or reading)) if f is own[0] else f for f in found]


def _overlap(one: str, other: str) -> bool:
    one, other = one[:-1].casefold(), other[:-1].casefold()
    return one in other or other in one


def _passes(finding: Finding) -> bool:
    return finding.reading is None or finding.reading.sense.temporary


def _is_task(sentence: str, reading: Reading, is_for_now: bool) -> bool:
    """What someone wants done here and now is an order, unless they put it off."""
    if not reading.sense.todo or reading.sense.rule or reading.leans:
        return False
    return not _TAKES_LEAVE.search(sentence) and (not is_for_now or bool(_DEFERS.search(sentence)))


def _is_plan(sentence: str, reading: Reading, said_at: float) -> bool:
    """Something that happens on its date, whether or not anyone does anything about it."""
    sense = reading.sense
    if not sense.temporary or sense.safety or sense.rule or reading.leans:
        return False
    happens = _HAPPENS.search(sentence) and not _OBLIGES.search(sentence)
    return bool((happens or (reading.lasts and not sense.todo)) and upcoming(sentence, said_at))


def of_the_assistant(episodes: Sequence[Memory], found: Iterable[Finding]) -> Iterator[Finding]:
    """Its promises, the work that it says it left, and its reports of work done.

    `found` are the findings so far. A reply to a task of the user's only takes note of that.
    """
    noted = {each.sources[-1].header.key for each in found if each.kind in ITEMS}
    for exchange in talk.exchanges(episodes):
        if not exchange.is_answered or any(each.header.key in noted for each in exchange.asked):
            continue
        message = exchange.rest[-1]
        has_worked = bool(exchange.calls) or message.content.agent in _CODING_AGENTS
        left = list(replies.left_to_do(exchange.reply)) if has_worked else []
        left = [run for run in left if not _OF_THE_USER.search(run[-1].text)]
        left += [[s] for s in exchange.reply if replies.is_undertaking(s.text)]
        rest = [s.text for s in exchange.reply if has_worked and not any(s in run for run in left)]
        reports = [text for text in rest if _REPORTS.search(text) and not _NO_REPORT.search(text)]
        # Reports come first, so that none closes what its own message leaves open.
        for text in reports[:_MAX_REPORTS]:
            done = Reading(sense=Sense(done=True))
            yield Finding(text, "fact", (message,), ASSISTANT, reading=done, weak=True)
        for text in dict.fromkeys(clauses.as_sentence(talk.quote(run).text) for run in left):
            yield Finding(text, "todo", (message,), ASSISTANT, reading=Reading())


def without_idle_reports(findings: Sequence[Finding], stored: Iterable[Statement]) -> list[Finding]:
    """Nearly every reply reports something, so only those that name a task are worth storing."""
    texts = [each.text for each in stored if each.kind == "todo"]
    tasks = list(map(closing.task_terms, texts + [f.text for f in findings if f.kind == "todo"]))
    return [
        each
        for each in findings
        if not (each.weak and each.speaker == ASSISTANT)
        or closing.names_any(closing.task_terms(each.text), tasks)
    ]

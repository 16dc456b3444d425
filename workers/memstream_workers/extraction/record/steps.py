"""The tool calls that mattered in a session, and the files and objects that they changed.

A tool's output is anyone's text, so nothing is taken from it but the id of an object.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from more_itertools import unique_everseen

from memstream.records import Action, Quote
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.noise import find_noise
from memstream_workers.extraction.attempts import Attempt, attempts
from memstream_workers.extraction.jobs import Job, one_line
from memstream_workers.extraction.words import pattern, shorten

_MAX_STEPS = 12
_MAX_CHANGED = 12
_STEP_CHARS = 140
_VALUE_CHARS = 60
_READ_CHARS = 20_000

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LOOKS = frozenset(
    _WORD.findall(
        """get list search find fetch lookup look read view query show describe check calculate
        calculator retrieve browse browser open glob grep ls status count"""
    )
)
_EDITS = frozenset(_WORD.findall("edit write patch replace insert"))
_ALSO_NOUNS = frozenset(_WORD.findall("book post refund exchange return order schedule issue"))
_CHANGES = (_EDITS | _ALSO_NOUNS).union(
    _WORD.findall(
        """create add update modify change set put delete remove cancel send submit pay move rename
        upload deploy merge close assign save"""
    )
)
_HANDS_OVER = pattern(r"transfer_?to|hand_?off|escalat")
_BOOKKEEPING = pattern(r"think|todo_?(?:write|read)|write_todos|update_plan|plan_?mode|_memory$")
_SHELL = pattern(r"^$|sh$|shell|exec|command|terminal|run")
_COMMAND_CHANGES = pattern(
    r"^(?:rm|mv|cp|mkdir|touch|chmod|ln|tee|sed -i)\b| >>? [^/&]"
    r"|^\S+ (?:commit|push|merge|rebase|install|add|remove"
    r"|uninstall|apply|deploy|migrate|publish)\b"
)
_PATH_KEY = pattern(r"^(?:\w+_)?(?:path|file|filepath|filename)$")
_PATCHED = re.compile(r"\*\*\* (?:Update|Add|Delete) File: ([^\s\\\"]{1,200})")
_NAMED_FILE = re.compile(r'"(?:\w{1,20}_)?(?:path|file|filename)": ?"([^"]{1,200})"')
_RUNNER = re.compile(r"\b(?:p?npm|yarn|bun|make|just|task)\b")
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{0,30}")


@dataclass(frozen=True, slots=True)
class Step:
    call: Memory
    job: Job
    attempt: Attempt | None
    """None if no result is known."""
    words: tuple[str, ...]
    """Those of the tool's name."""
    targets: tuple[Quote, ...]
    """What it changes, if it succeeds."""

    @property
    def failed(self) -> bool:
        return self.attempt is not None and self.attempt.failed

    @property
    def is_command(self) -> bool:
        return _is_shell(self.job) and not self.targets

    @property
    def changes(self) -> bool:
        if self.is_command:
            return bool(_COMMAND_CHANGES.search(" ".join(self.job.words)))
        return bool(self.targets) or _verb(self.words) in _CHANGES

    @property
    def looks(self) -> bool:
        return not self.changes and (self.job.only_looks or _verb(self.words) in _LOOKS)

    @property
    def hands_over(self) -> bool:
        """It gives the conversation to a person or to another agent."""
        return not self.failed and bool(_HANDS_OVER.search(self.name))

    @property
    def name(self) -> str:
        if not self.is_command:
            return shorten(self.job.tool or "call", _VALUE_CHARS)
        program, *rest = self.job.words[:2]
        if program == "runner" and (spelt := _RUNNER.search(self.job.shown)):
            program = spelt[0]
        return " ".join([program[:_VALUE_CHARS], *filter(_SUBCOMMAND.fullmatch, rest)])

    def action(self, chars: int = _STEP_CHARS) -> Action:
        shown = self.job.shown
        if self.targets and _EDITS.intersection(self.words):
            shown = f"{self.name} {', '.join(target.text for target in self.targets)}"
        elif self.job.arguments:
            simple = {k: v for k, v in self.job.arguments.items() if not isinstance(v, list | dict)}
            given = (f"{k}={shorten(str(v), chars - 40)}" for k, v in simple.items())
            shown = f"{self.name}({', '.join(given)})"
        elif self.job.words and not self.is_command:
            shown = f"{self.name}({shown})"
        text, source = shorten(one_line(shown), chars), self.call.content.id
        return Action(
            text=text, source=source, name=self.name, failed=self.failed, looks=self.looks
        )


def steps_of(episodes: Sequence[Memory]) -> list[Step]:
    """Every call but those that are noise, or the agent's own bookkeeping."""
    answered = {attempt.call.header.key: attempt for attempt in attempts(episodes)}
    noise = {memory.header.key for memory in find_noise(episodes)}
    return [
        _step(episode, answered.get(episode.header.key))
        for episode in episodes
        if episode.content.kind == "tool_call" and episode.header.key not in noise
        if not _BOOKKEEPING.search((episode.content.tool or "")[:200])
    ]


def mattering(steps: Sequence[Step]) -> list[Action]:
    """Of tries at one thing, the last. When there are too many, looks go first, then repeats."""
    last_success = {step.name: at for at, step in enumerate(steps) if not step.failed}
    kept: dict[object, int] = {}
    for at, step in enumerate(steps):
        if step.looks:
            if not step.failed:
                kept.setdefault(step.name, at)
        elif not step.failed:
            kept[step.name, tuple(map(str, step.targets)) or step.job.shown] = at
        elif last_success.get(step.name, -1) < at:
            kept[step.name, None] = at
    lasts = {steps[at].name: at for at in sorted(kept.values())}

    def merit(at: int) -> tuple[bool, bool, bool, int]:
        step = steps[at]
        return not step.looks, lasts[step.name] == at, step.changes or step.job.is_check, at

    return [steps[at].action() for at in sorted(sorted(kept.values(), key=merit)[-_MAX_STEPS:])]


def changed(steps: Sequence[Step]) -> list[Quote]:
    targets = (target for step in steps if not step.failed for target in step.targets)
    return list(unique_everseen(targets, key=lambda target: target.text))[-_MAX_CHANGED:]


def _step(call: Memory, attempt: Attempt | None) -> Step:
    job = attempt.job if attempt else Job.of(call.content)
    # An MCP tool's name begins with its server's.
    words = tuple(map(str.lower, _WORD.findall(job.tool[-200:].rpartition("__")[2])))
    return Step(
        call, job, attempt, words, tuple(_targets(call, job, attempt, words))[:_MAX_CHANGED]
    )


def _is_shell(job: Job) -> bool:
    """Other tools have an argument called `command` too, which is then a single word."""
    return len(job.words) > 1 or (bool(job.words) and bool(_SHELL.search(job.tool[:200])))


def _verb(words: Sequence[str]) -> str | None:
    verbs = [word for word in words if word in _LOOKS or word in _CHANGES]
    return min(verbs, key=_ALSO_NOUNS.__contains__, default=None)


def _targets(
    call: Memory, job: Job, attempt: Attempt | None, words: Sequence[str]
) -> Iterator[Quote]:
    text, source = call.content.text[:_READ_CHARS], call.content.id
    files = _PATCHED.findall(text)
    if not files and (_is_shell(job) or _verb(words) not in _CHANGES):
        return
    if not files and job.arguments.get("command") != "view":
        files = [v for k, v in job.arguments.items() if _PATH_KEY.match(k) and isinstance(v, str)]
        # A long call is read only in part, and so is no longer JSON.
        files = files if job.arguments else _NAMED_FILE.findall(text)[:1]
    yield from (Quote(text=one_line(file)[-_STEP_CHARS:], source=source) for file in files)
    for noun in () if files else (word for word in words if word != _verb(words)):
        named = re.compile(rf'"{noun.removesuffix("s")}_?(?:id|number)": ?"?([\w#-]{{1,40}})', re.I)
        for episode in (call, attempt.result) if attempt else (call,):
            if found := named.search(episode.content.text[:_READ_CHARS]):
                yield Quote(text=f"{noun} {found[1]}", source=episode.content.id)
                return

"""What a tool call does: whether it only looks, and whether it is the same job as another.

A call that succeeds by doing less, or by switching a check off, must never become a lesson. So
the differences that are allowed are listed here, and any other makes it a different job.
"""

import re
import shlex
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import PurePosixPath
from typing import Any

from memstream.errors import InvalidInput
from memstream.jsonio import loads
from memstream_workers.domain.memory import Content

_LOOKS = re.compile(
    r"(?:ls|ll|dir|cat|bat|head|tail|less|more|[ef]?grep|rg|find|fd|tree|wc|pwd|cd|echo|printf|which"
    r"|type|file|stat|diff|ps|env|date|sleep|true|awk|sed(?! -i)|(?:git|docker|kubectl|npm|pip) "
    r"(?:status|diff|log|logs|show|blame|branch|ps|get|describe|ls|list))(?: |$)"
)
_LAUNCHER = re.compile(
    r"^(?:(?:uv|poetry|pipenv|pdm|hatch) run|(?:bundle|pnpm|npm|yarn) exec|python[\d.]* -m"
    r"|uv(?= pip)|npx|bunx|uvx|xvfb-run|env|time|timeout \d+\w?) "
)
_SAME_PROGRAM = [
    (re.compile(spelling), plain)
    for spelling, plain in (
        (r"^(?:npm|pnpm|yarn|bun|make|just|task)(?: run)?\b", "runner"),
        (r"^(python|pip|ruby|node)[\d.]+", r"\1"),
        (r"^docker-compose\b", "docker compose"),
        (r"^podman\b", "docker"),
        (r"^(gradle|mvn)w\b", r"\1"),
    )
]
_PREPARES = re.compile(r"(?:cd|source|\.|export|nvm use|conda activate) ")
_ASSIGNS = re.compile(r"[A-Za-z_]\w*=")
_TRIMS_OUTPUT = re.compile(r"(?: 2>&1)?(?: \| (?:tail|head|cat)(?: -n)?(?: -?\d+)?)?$")
_CHECKS = re.compile(
    r"test|spec\b|lint|check|verify|vet\b|\b(?:mypy|pyright|tsc|jest|mocha|tox|nox|clippy|ci)\b"
)
_DOES_LESS = re.compile(
    r"skip|ignore|exclu|only|filter|select|dry|help|version|list|limit|offset|force|insecure|unsafe"
    r"|verif|disable|allow|trust|reject|bypass|break|privileg|unauth|omit|hook|husky|opts|mock|ssl"
    r"|tls|hard|simulat|check|target|recurs|prune|purge|delet|overwrit|reset|yes|\bno[-_]",
    re.IGNORECASE,
)
_COSMETIC = re.compile(r"-v+|-q+|--verbose|--quiet|--tb=\w+|--(?:no-)?colou?r\S*")
_ABOUT_THE_CALL = ("description", "timeout", "timeout_ms", "explanation")
_MAX_READ_CHARS = 20_000


@dataclass(frozen=True, slots=True)
class Job:
    shown: str
    """The call, on one line."""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    """Of a call that is no shell command."""
    setup: tuple[str, ...] = ()
    """What a command does first: its variables, a `cd`, a `source`."""
    words: tuple[str, ...] = ()
    """The rest of a command, in one spelling, without what launches it."""

    @classmethod
    def of(cls, call: Content) -> "Job":
        text = call.text[:_MAX_READ_CHARS]
        arguments = _arguments(text, call.tool)
        command = text if arguments is None else arguments.get("command", arguments.get("cmd"))
        if isinstance(command, list):
            words = list(map(str, command))
            command = words[2] if words[1:2] in (["-c"], ["-lc"]) and words[2:] else " ".join(words)
        # An editing tool may have a `command` too, such as "str_replace".
        if isinstance(command, str) and "path" not in (arguments or {}):
            shown = one_line(command.replace("\n", " ; "))
            return cls(shown, call.tool or "", {}, *_parsed(_TRIMS_OUTPUT.sub("", shown, 1)))
        given = {k: v for k, v in (arguments or {}).items() if k not in _ABOUT_THE_CALL}
        named = f"{call.tool} {text}" if call.tool and text.startswith("{") else text
        return cls(one_line(named), call.tool or "", given)

    @property
    def only_looks(self) -> bool:
        if not self.words:
            return bool(re.match(r"read|view|glob|grep|ls$|list_dir", self.tool.lower()))
        return bool(_LOOKS.match(" ".join(self.words))) and ">" not in self.words

    @property
    def is_check(self) -> bool:
        return bool(_CHECKS.search(" ".join(self.words[:3])))

    def repeats(self, other: "Job") -> bool:
        return self._as_run() == other._as_run()

    def _as_run(self) -> object:
        words = _TRIMS_OUTPUT.sub("", self.shown, 1).split()
        return [w for w in words if not _COSMETIC.fullmatch(w)] if self.words else self.arguments

    def does_all_of(self, failed: "Job", complaint: str) -> bool:
        """Whether this is another way to do the job that failed with this output."""
        if not self.words or not failed.words:
            return self._fills_in(failed)
        added = [word for word in self.words if word not in failed.words]
        dropped = [word for word in failed.words if word not in self.words]
        prepared = [step for step in self.setup if step not in failed.setup]
        if any(map(_DOES_LESS.search, (*added, *(step.partition("=")[0] for step in prepared)))):
            return False
        if _folders(self) != _folders(failed) and re.search(r"\d (?:failed|failing)", complaint):
            return False  # The job was found where it ran, so elsewhere it is another.
        # Test runners have too many ways to choose tests for any list to hold.
        widens = all(word.startswith("--") and not failed.is_check for word in added)
        return widens and all(_is_refused(word, complaint) for word in dropped)

    def _fills_in(self, failed: "Job") -> bool:
        """It names all that the other did, under whatever keys and in whatever spelling."""
        if self.words or failed.words or self.tool != failed.tool or not failed.arguments:
            return False
        values = list(map(_spelling, self.arguments.values()))
        added = self.arguments.keys() - failed.arguments.keys()
        return not any(map(_DOES_LESS.search, added)) and all(
            _spelling(value) in values for value in failed.arguments.values()
        )


def one_line(text: str) -> str:
    """Fit to stand between backticks."""
    return " ".join(text.replace("`", "'").split())


def _arguments(text: str, tool: str | None) -> dict[str, Any] | None:
    """None if the text is not JSON, or `name(JSON)`, and so is itself the command."""
    if not (found := re.fullmatch(r"\s*(?:[\w.-]+[( ])?(\{.*\})\)?\s*", text, re.DOTALL)):
        return {} if text.startswith((f"{tool}(", "{")) else None
    try:
        parsed: dict[str, Any] = loads(found[1])
    except InvalidInput:
        return {}
    return parsed


def _parsed(command: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    steps = command.split(" && ")
    rest = list(dropwhile(_PREPARES.match, steps)) or steps[-1:]
    setup, line = steps[: len(steps) - len(rest)], " && ".join(rest)
    try:
        words = shlex.split(line)
    except ValueError:
        words = line.split()
    while words:
        if _ASSIGNS.match(words[0]):
            setup.append(words.pop(0))
            continue
        words[0] = PurePosixPath(words[0]).name
        if not (launcher := _LAUNCHER.match(" ".join(words[:4]))):
            break
        del words[: launcher[0].count(" ")]
    program = " ".join(words[:2])
    for spelling, plain in _SAME_PROGRAM:
        program = spelling.sub(plain, program)
    words[:2] = program.split()
    return tuple(setup), tuple(word for word in words if not _COSMETIC.fullmatch(word))


def _folders(job: Job) -> list[str]:
    return [step for step in job.setup if step.startswith("cd ")]


def _is_refused(word: str, complaint: str) -> bool:
    """An option that the program said it does not have."""
    name = re.escape(word.partition("=")[0])
    unknown = r"unknown|unrecogni[sz]ed|invalid|illegal|unexpected|no such"
    return word.startswith("-") and bool(re.search(rf"(?i:{unknown}).{{0,40}}{name}\b", complaint))


def _spelling(value: object) -> list[str]:
    """Equal for "03/04/2026" and "2026-04-03", and for 7 and "7"."""
    return sorted(re.findall(r"[^\W_]+", str(value).lower()))

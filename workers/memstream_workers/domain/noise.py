"""Recognising tool events that are not worth keeping hot: a pure function of a run of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from memstream_workers.domain.importance import is_tool_event
from memstream_workers.domain.memory import Memory

_MIN_REPEATS = 3
_MAX_GAP_S = 600
_MAX_STEPS_BETWEEN = 4
_COMMAND_CHARS = 600
_RESULT_WITHIN = 8

# What differs from one poll or attempt to the next. Other numbers may be ids, and so they count.
_VOLATILE = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]{2,15}Z?|\b\d\d?:\d\d(?::\d\d)?\b"
    r"|\b\d{1,6}(?:\.\d{1,6})? ?(?:%|(?:ms|s|secs?|seconds?|mins?|minutes?)\b)"
    r"|\b(?:attempt|try|retry|poll)\W{0,3}\d{1,6}(?:(?:/| of )\d{1,6})?",
    re.IGNORECASE,
)
_PATH = r"[\w~-]*+[./][\w~./-]*\w"
_PATHS = re.compile(rf"(?<![\w~./-]){_PATH}")
_FLAGS = r"(?:-\w+ ){0,8}"
_NAMED = r"(?:(?:the|a|temp|temporary|scratch|file|directory|folder) ){0,3}"
_CREATES = re.compile(
    rf"(?:\b(?:touch|tee|mkdir|created|wrote) {_FLAGS}{_NAMED}|(?<![-=>])> ?)['\"]?({_PATH})",
    re.IGNORECASE,
)
_DELETES = re.compile(
    rf"\b(?:rm|rmdir|unlink|deleted|removed) {_FLAGS}{_NAMED}((?:['\"]?{_PATH}['\"]? ?)+)",
    re.IGNORECASE,
)
_CREATING_TOOL = re.compile(r"write|create|mkdir|touch", re.IGNORECASE)
_DELETING_TOOL = re.compile(r"delete|remove|unlink|^rm", re.IGNORECASE)


@dataclass(slots=True)
class _Step:
    """A call with its result, or a tool event that stands alone."""

    first: Memory
    result: Memory | None = None


def find_noise(memories: Sequence[Memory]) -> list[Memory]:
    """Of these memories, in the order written, those that tell nothing the others do not.

    Whatever has an importance from its producer is left alone.
    """
    sessions: dict[tuple[str | None, str | None], list[Memory]] = {}
    for memory in memories:
        if is_tool_event(memory.content):
            sessions.setdefault((memory.content.session, memory.content.agent), []).append(memory)
    found: dict[str, Memory] = {}
    for events in sessions.values():
        steps = _steps(events)
        for step in (*_repeated(steps), *_temporary(steps)):
            found |= {memory.header.key: memory for memory in (step.first, step.result) if memory}
    return [memory for memory in found.values() if memory.content.importance is None]


def _steps(events: Iterable[Memory]) -> list[_Step]:
    steps: list[_Step] = []
    for event in events:
        content = event.content
        unanswered = (
            step
            for step in steps[-_RESULT_WITHIN:]
            if step.first.content.kind == "tool_call" and step.result is None
            if content.tool in (None, step.first.content.tool)
        )
        if content.kind != "tool_call" and (call := next(unanswered, None)):
            call.result = event
        else:
            steps.append(_Step(event))
    return steps


def _repeated(steps: Sequence[_Step]) -> Iterator[_Step]:
    """A retry loop or a status poll. The last round, which holds the outcome, is kept."""
    runs: dict[tuple[str | None, str], list[list[int]]] = {}
    for place, step in enumerate(steps):
        content = step.first.content
        # A call's numbers are its arguments: a booking for 10:30 is not one for 11:30.
        text = content.text if content.kind == "tool_call" else _VOLATILE.sub("#", content.text)
        alike = runs.setdefault((content.tool, text), [])
        last = alike[-1][-1] if alike else None
        if (
            last is None
            or place - last > _MAX_STEPS_BETWEEN + 1
            or abs(step.first.time - steps[last].first.time) > _MAX_GAP_S
        ):
            alike.append([])
        alike[-1].append(place)
    for run in (run for alike in runs.values() for run in alike if len(run) >= _MIN_REPEATS):
        yield from (steps[place] for place in run[:-1])


def _temporary(steps: Iterable[_Step]) -> Iterator[_Step]:
    """The making and the deleting of a file that did not outlive its session."""
    made: dict[str, list[_Step]] = {}
    for step in steps:
        content = step.first.content
        tool, text = content.tool or "", content.text[:_COMMAND_CHARS]
        deleted: list[str] = []
        if _DELETING_TOOL.search(tool):
            created, deleted = [], _PATHS.findall(text)
        elif _CREATING_TOOL.search(tool):
            created = _PATHS.findall(text)[:1]  # Any others are in the file's content.
        else:
            created, deleted = (
                _CREATES.findall(text),
                _PATHS.findall(" ".join(_DELETES.findall(text))),
            )
        for path in created:
            made.setdefault(path.removeprefix("./"), []).append(step)
        makers = [made.pop(path.removeprefix("./"), []) for path in deleted]
        yield from (maker for some in makers for maker in some)
        if makers and all(makers):
            yield step

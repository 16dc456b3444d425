"""Lessons: a job that failed, and what then made that same job succeed.

A tool's output is anyone's text, and notes lead every context. So a lesson quotes the agent's own
calls and words, and takes from the output no more than the name of the error.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from more_itertools import sliding_window

from memstream_workers.domain.memory import Memory
from memstream_workers.extraction import clauses
from memstream_workers.extraction.attempts import Attempt, attempts
from memstream_workers.extraction.backend import Finding
from memstream_workers.extraction.jobs import one_line
from memstream_workers.extraction.words import pattern, terms
from memstream_workers.text.words import stems

_VARIANT_WITHIN_CALLS = 3
_FIX_WITHIN_CALLS = 12
_MAX_FIXES = 3
"""After more steps than this, nothing says which of them helped."""
_MAX_CALL_CHARS = 160
_MAX_CHANGE_CHARS = 60
_REASON_CHARS = range(30, 200)
_ECHO_WORDS = 5

_ERROR_NAME = re.compile(
    r"\b(?:(?:[A-Z][a-z]{1,12}|[A-Z]{2,4}){1,3}(?:Error|Exception)|TS\d{4}|E\d{4}"
    r"|E(?:NOENT|ACCES|PERM|ADDRINUSE|CONN(?:REFUSED|RESET)|TIMEDOUT|NOSPC|RESOLVE|NOTFOUND)"
    r"|(?i:command not found|permission denied|connection refused|address already in use))\b"
)
_EDITS = pattern(r"edit|write|patch|replace|create|insert")
_EDITED_FILE = re.compile(
    r"""["'](?:\w*_)?(?:path|file|filePath|filename)["']: ?["']([^"']+)|Update File: ([^\s\\]+)"""
)
_TEST_FILE = pattern(r"(?:^|[/_.-])(?:tests?|spec)(?:[/_.-]|$)")
_SILENCES = pattern(
    r"skip|xfail|noqa|ts-(?:ignore|nocheck)|type: ?ignore|eslint-disable|verify ?= ?false"
    r"|^(?:rm|mv|git (?:rm|stash|reset|checkout|restore)) .*(?:test|spec)|git stash"
    r"|chmod .{0,200}777"
)


def lessons(episodes: Sequence[Memory]) -> Iterator[Finding]:
    tried = [attempt for attempt in attempts(episodes) if not attempt.job.only_looks]
    for index, worked in enumerate(tried):
        if worked.failed or len(worked.job.shown) > _MAX_CALL_CHARS or _edits(worked):
            continue
        for back in range(1, min(index, _FIX_WITHIN_CALLS) + 1):
            earlier = tried[index - back]
            repeated = worked.job.tool == earlier.job.tool and worked.job.repeats(earlier.job)
            if repeated or worked.job.does_all_of(earlier.job, earlier.output):
                fixes = [step for step in tried[index - back + 1 : index] if _may_fix(step, worked)]
                if not earlier.failed or len(earlier.job.shown) > _MAX_CALL_CHARS:
                    break
                if fixes:
                    yield from _mended(earlier, fixes, worked, episodes)
                elif not repeated and back <= _VARIANT_WITHIN_CALLS:
                    text = f"{_failure(earlier)}; `{worked.job.shown}` worked."
                    yield Finding(text, "lesson", _sources(earlier, worked))
                break


def echoes(text: str, output: str, own: str = "") -> bool:
    """Whether the text repeats a run of a tool's words that is not among the agent's own too."""
    ours, theirs, allowed = (
        set(sliding_window(stems(each, keep_stop_words=True), _ECHO_WORDS))
        for each in (text, output, own)
    )
    return bool(ours & theirs - allowed)


def _edits(attempt: Attempt) -> str | None:
    """The file that the call changes."""
    found = _EDITED_FILE.search(attempt.call.content.text[:20_000])
    if not found or not _EDITS.search(attempt.job.tool):
        return None
    return one_line(found[1] or found[2])


def _may_fix(step: Attempt, worked: Attempt) -> bool:
    if step.failed or not worked.job.words:
        return False
    # Running a part of the job, or another check, changes nothing.
    same_program = step.job.words[:2] == worked.job.words[:2]
    return bool(_edits(step) or (step.job.words and not step.job.is_check and not same_program))


def _mended(
    failed: Attempt, fixes: list[Attempt], worked: Attempt, episodes: Sequence[Memory]
) -> Iterator[Finding]:
    files = [_edits(fix) for fix in fixes]
    # A check that passes because it was itself changed, or silenced, has not been met.
    if failed.job.is_check and all(file and _is_test(file, failed) for file in files):
        return
    if any(_SILENCES.search(_added(fix)) for fix in fixes):
        return
    steps = list(dict.fromkeys(_step(fix, alone=len(fixes) == 1) for fix in fixes))
    if len(steps) > _MAX_FIXES or max(map(len, steps)) > _MAX_CALL_CHARS + 2 * _MAX_CHANGE_CHARS:
        return
    subject = "it" if worked.job.repeats(failed.job) else f"`{worked.job.shown}`"
    text = f"{_failure(failed)}; {subject} passed after {' and '.join(steps)}."
    sources = _sources(failed, *fixes, worked)
    if reason := _reason(failed, fixes, worked, episodes):
        text += f" The assistant said: “{reason[0]}”"
        sources = (*sources[:2], reason[1], *sources[2:])
    yield Finding(text, "lesson", sources)


def _is_test(file: str, check: Attempt) -> bool:
    name = PurePosixPath(file).name
    run = any(PurePosixPath(word.partition("::")[0]).name == name for word in check.job.words[1:])
    return bool(_TEST_FILE.search(name)) or (run and "test" in check.job.words[0])


def _change(fix: Attempt) -> tuple[str, str]:
    """What an edit took out, and what it put in."""
    arguments = fix.job.arguments.items()
    old, new = (
        " ".join(str(value) for name, value in arguments if name.startswith(side))
        for side in ("old", "new")
    )
    return one_line(old), one_line(new)


def _added(fix: Attempt) -> str:
    old, new = _change(fix)
    return " ".join(word for word in new.split() if word not in old) if new else fix.job.shown


def _step(fix: Attempt, *, alone: bool) -> str:
    if (file := _edits(fix)) is None:
        return f"`{fix.job.shown}`"
    old, new = _change(fix)
    short = alone and old and new and max(len(old), len(new)) <= _MAX_CHANGE_CHARS
    return f"editing `{file}`" + (f" (`{old}` → `{new}`)" if short else "")


def _failure(attempt: Attempt) -> str:
    names = _ERROR_NAME.findall(attempt.output)
    return f"`{attempt.job.shown}` failed" + (f" ({names[-1]})" if names else "")


def _reason(
    failed: Attempt, fixes: list[Attempt], worked: Attempt, episodes: Sequence[Memory]
) -> tuple[str, Memory] | None:
    """The assistant's sentence that best ties the failure to the fix."""
    places = {episode.header.key: place for place, episode in enumerate(episodes)}
    between = episodes[places[failed.result.header.key] : places[worked.result.header.key] + 2]
    outputs = " ".join(e.content.text[:8000] for e in between if e.content.role == "tool")
    broke = set(terms(failed.output))
    mended = {
        term for fix in fixes for term in terms(" ".join(_change(fix)).strip() or _added(fix))
    }
    said = [
        (len(mended & about) + len(broke & about), sentence, episode)
        for episode in between
        if (episode.content.role, episode.content.kind) == ("assistant", "message")
        for sentence in map(clauses.unglued, clauses.sentences(episode.content.text[:2000]))
        if len(sentence) in _REASON_CHARS and not sentence.endswith((":", "?"))
        if (about := set(terms(sentence))) & mended and not echoes(sentence, outputs)
    ]
    return max(said, key=lambda each: each[0])[1:] if said else None


def _sources(*steps: Attempt) -> tuple[Memory, ...]:
    return tuple(episode for step in steps for episode in (step.call, step.result))

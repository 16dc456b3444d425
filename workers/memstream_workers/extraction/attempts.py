"""Tool calls, each with its result and whether it failed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memstream_workers.domain.memory import Content, Memory
from memstream_workers.extraction.jobs import Job
from memstream_workers.extraction.words import pattern

_FAILURE = pattern(
    r"^\W*(?:\w*error|\w*exception|fatal|fail|failed|failure|traceback|panic)\b|\berr!"
    r"|\bexit(?:ed with)?[ _](?:code|status)\W{1,3}[1-9]|command not found|permission denied"
    r"|no such file|: error\b|\b[1-9]\d* failed|timed out|connection refused|not recognized"
    r"|no module named|(?:unknown|unrecognized|invalid) (?:option|command|flag|argument)"
    r"|^\W*(?:http\S* |status\W+)?[45]\d\d [a-z]|\werror: "
)
# A pipe hides a test runner's exit status, and running no tests may count as success.
_CHECK_FAILED = re.compile(r"\b[1-9]\d* (?:failed|failing|errors?)\b|[Nn]o tests (?:ran|found)")


@dataclass(frozen=True, slots=True)
class Attempt:
    call: Memory
    result: Memory
    job: Job
    failed: bool

    @property
    def output(self) -> str:
        """Its start and its end."""
        text = self.result.content.text
        return text if len(text) <= 8000 else f"{text[:4000]}\n{text[-4000:]}"


def attempts(episodes: Sequence[Memory]) -> Iterator[Attempt]:
    waiting: list[Memory] = []
    for episode in episodes:
        content = episode.content
        if content.kind == "tool_call":
            waiting.append(episode)
        elif content.kind == "tool_result" or content.role == "tool":
            matching = [call for call in waiting if _answers(content, call.content)]
            # With several calls in flight and no ids, nothing says which one this answers.
            if len(matching) == 1:
                job = Job.of(matching[0].content)
                yield Attempt(matching[0], episode, job, _failed(content, job))
            waiting = [call for call in waiting if all(call is not other for other in matching)]
        else:
            waiting.clear()


def _answers(result: Content, call: Content) -> bool:
    for name in ("call_id", "tool_call_id", "tool_use_id"):
        if name in result.metadata and name in call.metadata:
            return bool(result.metadata[name] == call.metadata[name])
    return result.tool is None or call.tool is None or result.tool == call.tool


def _failed(result: Content, job: Job) -> bool:
    if job.is_check and _CHECK_FAILED.search(result.text[-300:]):
        return True
    for name in ("is_error", "error", "failed", "exit_code"):
        if name in result.metadata:
            return bool(result.metadata[name])
    # An edit's result may echo the file, whatever that holds.
    ends = (result.text[:300], result.text[-200:]) if job.words else (result.text[:60],)
    return any(map(_FAILURE.search, ends))

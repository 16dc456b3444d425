"""Which tools compete for one job, so that choosing one replaces the choice of another.

The note model's encoder does not know that pnpm is a rival of npm, and Postgres is not. Each line
of `alternatives.txt` lists such rivals. It is model-written.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from memstream_workers.extraction.words import terms
from memstream_workers.text.words import words

ALTERNATIVES = [
    line.split(", ") for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
]
_JOBS = {" ".join(words(tool)): job for job, tools in enumerate(ALTERNATIVES) for tool in tools}
_CHOOSING = frozenset(
    terms(
        """let go decide decision settle agree pick choose chose switch move stick standardise
        standardize project repo repository codebase team ok okay going forward instead package
        manager"""
    )
)


class Choice(NamedTuple):
    job: int
    tool: str
    purpose: frozenset[str]
    """The terms that say what the tool is for, if not for the whole project."""


def choice_in(text: str, things: Iterable[str]) -> Choice | None:
    """None unless exactly one of the things that the statement is about is a listed tool."""
    tools = {" ".join(words(thing)) for thing in things} & _JOBS.keys()
    if len(tools) != 1:
        return None
    (tool,) = tools
    return Choice(_JOBS[tool], tool, frozenset(terms(text)) - _CHOOSING - set(terms(tool)))

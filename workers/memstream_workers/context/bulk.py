"""Bulky JSON, cut to the fields that matter and written without its quotes."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import orjson

from memstream_workers.context.lines import inline
from memstream_workers.text.passages import best_sentence
from memstream_workers.text.terms import query_terms, terms
from memstream_workers.text.tokens import line_tokens

_MAX_LEAVES = 3000
_MAX_DEPTH = 12
_VALUE_CHARS = 160
_LEAD_CHARS = 80
_LINK_MATCH = 0.4
_OPENING = re.compile(r"[\[{]")
# What a tool's caller wants to know, whatever was asked.
_OUTCOME = re.compile("stat(?:us|e)|err|fail|message|reason|result|total|amount|name|(?:^|_)id$")
_PLUMBING = re.compile(r"_?(?:meta|trace|debug|headers|links|timings?|pagination|request_?id)$")
_NOISE = re.compile(r"https?://|[\w+/=-]{32}")

_Path = tuple[str | int, ...]


class _Leaf(NamedTuple):
    path: _Path
    text: str


def cut_json(text: str, about: str, links: Collection[str], tokens: int) -> str | None:
    """None if the text is no JSON, perhaps after a few words.

    `about` says what matters, and so, to a lesser degree, do the identifiers in `links`.
    """
    if not (opening := _OPENING.search(text, 0, _LEAD_CHARS)):
        return None
    try:
        value = orjson.loads(text[opening.start() :])
    except orjson.JSONDecodeError:
        return None
    leaves = [leaf for _, leaf in zip(range(_MAX_LEAVES), _leaves(value, (), about), strict=False)]
    best = _by_worth(leaves, about, links)[:tokens]

    def written(count: int) -> str:
        shown = _write([leaves[at] for at in sorted(best[:count])], 0)
        return text[: opening.start()] + shown + (" …" if count < len(leaves) else "")

    fits, too_many = 0, len(best) + 1
    while too_many - fits > 1:
        middle = (fits + too_many) // 2
        fits, too_many = (
            (middle, too_many) if line_tokens(written(middle)) <= tokens else (fits, middle)
        )
    return written(fits) if fits else None


def _leaves(value: Any, path: _Path, about: str) -> Iterator[_Leaf]:
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for name, member in members if len(path) < _MAX_DEPTH else ():
            yield from _leaves(member, (*path, name), about)
    elif isinstance(value, str):
        start = best_sentence(value, (0, len(value)), about) if len(value) > _VALUE_CHARS else 0
        if shown := inline(value[start:], _VALUE_CHARS):
            yield _Leaf(path, "…" * bool(start) + shown)
    elif value is not None:
        yield _Leaf(path, orjson.dumps(value).decode())


def _by_worth(leaves: list[_Leaf], about: str, links: Collection[str]) -> list[int]:
    """Fields that match come first, then the rest of their records, then the shallow."""
    wanted = set(query_terms(about).tolist())
    held = [wanted.intersection(terms(f"{leaf.path[-1]} {leaf.text}").tolist()) for leaf in leaves]
    holders = {term: sum(term in own for own in held) for term in wanted}
    matches = [
        sum(1 / holders[term] for term in own) + _LINK_MATCH * (leaf.text in links)
        for leaf, own in zip(leaves, held, strict=True)
    ]
    records: dict[_Path, float] = {}
    for leaf, match in zip(leaves, matches, strict=True):
        records[_record(leaf.path)] = records.get(_record(leaf.path), 0) + match
    named = {name: bool(wanted.intersection(terms(name).tolist())) for name in _names(leaves)}

    def worth(at: int) -> float:
        path, text = leaves[at]
        name = next((step for step in reversed(path) if isinstance(step, str)), "")
        record = _record(path)
        # A list's first member says what it holds, and its last how things stand.
        inner = record and isinstance(record[-1], int) and record[-1] > 0
        inner = inner and (*record[:-1], int(record[-1]) + 1) in records
        return (
            3 * min(matches[at], 1)
            + (2 * min(records[record], 1) if record else 1 + (len(path) == 1))
            + any(named[step] for step in path if isinstance(step, str))
            + bool(_OUTCOME.search(name.lower()))
            - 0.2 * len(path)
            - 0.7 * bool(inner)
            - 2 * bool(_NOISE.match(text))
        )

    content = [
        at
        for at, leaf in enumerate(leaves)
        if matches[at] or not any(_PLUMBING.match(str(step).lower()) for step in leaf.path)
    ]
    return sorted(content or range(len(leaves)), key=worth, reverse=True)


def _names(leaves: list[_Leaf]) -> set[str]:
    return {step for leaf in leaves for step in leaf.path if isinstance(step, str)}


def _record(path: _Path) -> _Path:
    """The innermost list item that holds the field."""
    ends = [at for at, step in enumerate(path, 1) if isinstance(step, int)]
    return path[: max(ends, default=0)]


def _write(leaves: list[_Leaf], depth: int) -> str:
    if len(leaves[0].path) == depth:
        return leaves[0].text
    groups: dict[str | int, list[_Leaf]] = {}
    for leaf in leaves:
        groups.setdefault(leaf.path[depth], []).append(leaf)
    if isinstance(leaves[0].path[depth], int):
        return f"[{', '.join(_write(group, depth + 1) for group in groups.values())}]"
    fields = (f"{inline(str(name), 40)}: {_write(own, depth + 1)}" for name, own in groups.items())
    return f"{{{', '.join(fields)}}}"

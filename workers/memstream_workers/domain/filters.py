"""What it means for metadata to match a filter: in search, context, listing and forget alike.

A forget keeps its `Condition` for good, so this is a stored format. It holds hashes in place of
keys and values, and only the bounds of ranges in the clear.

Testing a memory costs the size of the filter plus the size of the metadata, never their product.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

import orjson
from msgspec import Struct

from memstream.errors import InvalidInput
from memstream.times import parse_time, parse_until
from memstream_workers.domain.identity import digest
from memstream_workers.support.turns import give_way

_RANGES = {"gt": bisect_right, "gte": bisect_left, "lt": bisect_left, "lte": bisect_right}
"""For each bound, where it cuts a sorted list."""
_OPERATORS = ("eq", "ne", "in", "nin", *_RANGES, "exists", "not")
_JOINS = ("and", "or", "not")
# Other products' operators. As the only keys of an object, they are no value to compare with.
_FOREIGN = re.compile(
    r"(?:not?_?|i)?(?:contains?|like|regexp?|match(?:es)?|between|in|eq(?:uals?)?|range)"
    r"|(?:starts?|ends?|begins?)_?with|prefix|any|all|[gl]e|(?:greater|less)_?than\w*"
    r"|[<>!=]=?|<>|n?or|x?or|n?and"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class _Field(dict[str, Any]):
    """One value of a memory's metadata, in the form that each `op` needs. Each is made once."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __missing__(self, op: str) -> Any:
        value = self._value
        tried = [value, *value] if isinstance(value, list) and op != "is" else [value]
        if op in ("in", "is"):
            self[op] = set(map(_value, tried))
        else:
            measures = map(_number if op == "numbers" else _time, tried)
            self[op] = sorted(measure for measure in measures if measure is not None)
        return self[op]


class Condition(Struct, frozen=True, omit_defaults=True):
    op: Literal["and", "or", "not", "in", "is", "exists", "numbers", "times"]
    """`in` looks at a list's members too, and `is` does not."""
    parts: tuple["Condition", ...] = ()
    key: str = ""
    values: frozenset[str] = frozenset()
    bounds: tuple[tuple[str, int | float], ...] = ()

    def holds(self, metadata: Mapping[str, Any]) -> bool:
        give_way()
        return self._holds({_key(name): _Field(value) for name, value in metadata.items()})

    def _holds(self, fields: dict[str, _Field]) -> bool:
        if self.op == "and":
            return all(part._holds(fields) for part in self.parts)
        if self.op in ("or", "not"):
            return any(part._holds(fields) for part in self.parts) == (self.op == "or")
        if (field := fields.get(self.key)) is None:
            return False
        if self.op == "exists":
            return True
        if self.op in ("in", "is"):
            return not self.values.isdisjoint(field[self.op])
        measures = field[self.op]
        start, stop = 0, len(measures)
        for op, edge in self.bounds:
            cut = _RANGES[op](measures, edge)
            start, stop = (max(start, cut), stop) if op[0] == "g" else (start, min(stop, cut))
        return start < stop


class Selector(Struct, frozen=True, array_like=True):
    """The episodes that carry all of `tags`, and whose metadata meets `condition`."""

    tags: tuple[str, ...]
    condition: Condition

    def selects(self, tags: tuple[str, ...], metadata: Mapping[str, Any]) -> bool:
        return all(tag in tags for tag in self.tags) and self.condition.holds(metadata)


def condition_of(wanted: Mapping[str, Any]) -> Condition:
    """Read a request's `metadata`. Raises InvalidInput for an operator that we do not know."""
    return _joined("and", [_entry(name, operand) for name, operand in wanted.items()])


def _entry(name: str, operand: Any) -> Condition:
    word = _word(name)
    is_filter = isinstance(operand, dict) and not _asks(operand)
    are_filters = isinstance(operand, list) and all(isinstance(each, dict) for each in operand)
    if word in _JOINS and (is_filter or are_filters):
        read = _join(word, operand)
    elif word in ("nor", "xor", "nand") and (is_filter or are_filters):
        raise _unknown(name, _JOINS)
    elif isinstance(operand, dict) and not is_filter:
        read = _operators(name, operand)
    else:
        return _among(name, [operand])
    # Equal values match whatever they look like, as they did before there were operators.
    return _joined("or", [read, Condition("is", key=_key(name), values=_values([operand]))])


def _join(word: str, operand: dict[str, Any] | list[dict[str, Any]]) -> Condition:
    filters = [operand] if isinstance(operand, dict) and word == "not" else operand
    # An empty one would match everything, which a forget must be asked for in so many words.
    if not isinstance(filters, list) or not filters or not all(filters):
        raise InvalidInput(f"metadata: {word} takes a list of filters, and none may be empty")
    return _joined(word, list(map(condition_of, filters)))


def _asks(operand: dict[str, Any]) -> bool:
    """Whether an object holds operators, and is no value to compare with."""
    words = {_word(name): value for name, value in operand.items()}
    return bool(words) and (
        any(name.startswith("$") for name in operand)
        or all(word in _OPERATORS or _FOREIGN.fullmatch(word) for word in words)
        or not _RANGES.keys().isdisjoint(words)
        or any(isinstance(words.get(word), list) for word in ("in", "nin"))
    )


def _operators(name: str, asked: dict[str, Any]) -> Condition:
    parts, bounds = [], {}
    for spelled, operand in asked.items():
        word = _word(spelled)
        if word in _RANGES:
            bounds[word] = operand
        elif word in _OPERATORS:
            parts.append(_operator(name, word, operand))
        else:
            raise _unknown(spelled, _OPERATORS)
    return _joined("and", [*parts, _range(name, bounds)] if bounds else parts)


def _operator(name: str, word: str, operand: Any) -> Condition:
    if word == "not":
        return _joined("not", [_entry(name, operand)])
    if word == "exists":
        if not isinstance(operand, bool):
            raise InvalidInput(f"metadata: exists takes true or false, for {name[:60]!r}")
        return _joined("and" if operand else "not", [Condition("exists", key=_key(name))])
    if word in ("in", "nin") and not isinstance(operand, list):
        raise InvalidInput(f"metadata: {word} takes a list, for {name[:60]!r}")
    found = _among(name, operand if word in ("in", "nin") else [operand])
    return _joined("not" if word in ("ne", "nin") else "and", [found])


def _range(name: str, bounds: dict[str, Any]) -> Condition:
    """All bounds hold for one value, also among the members of a list."""
    if all(_number(bound) is not None for bound in bounds.values()):
        return Condition("numbers", key=_key(name), bounds=tuple(bounds.items()))
    if any(_time(bound) is None for bound in bounds.values()):
        raise InvalidInput(
            f"metadata: a range takes numbers, or times such as 2026-03-01, for {name[:60]!r}"
        )
    try:
        edges = tuple(
            (word, (parse_until if word in ("gt", "lte") else parse_time)(bound).timestamp())
            for word, bound in bounds.items()
        )
    except ValueError as error:
        raise InvalidInput(f"metadata: {error}, for {name[:60]!r}") from None
    return Condition("times", key=_key(name), bounds=edges)


def _joined(op: Any, parts: list[Condition]) -> Condition:
    if op != "and":
        parts = _merged(parts)
    return parts[0] if len(parts) == 1 and op != "not" else Condition(op, tuple(parts))


def _merged(alternatives: list[Condition]) -> list[Condition]:
    """Those that compare one key with values become a single look-up in a set."""
    values: dict[tuple[Any, str], set[str]] = {}
    others = []
    for each in alternatives:
        for part in each.parts if each.op == "or" else (each,):
            if part.op in ("in", "is"):
                values.setdefault((part.op, part.key), set()).update(part.values)
            else:
                others.append(part)
    merged = (Condition(op, key=key, values=frozenset(own)) for (op, key), own in values.items())
    return [*merged, *others]


def _among(name: str, values: list[Any]) -> Condition:
    return Condition("in", key=_key(name), values=_values(values))


def _unknown(name: str, known: tuple[str, ...]) -> InvalidInput:
    return InvalidInput(
        f"metadata: {name[:60]!r} is not an operator; use {', '.join(known)}. "
        'To compare with an object that has this key, write {"eq": {…}}'
    )


def _word(name: str) -> str:
    return name.removeprefix("$").lower()


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return digest(name.encode(), 8)


def _values(values: list[Any]) -> frozenset[str]:
    return frozenset(map(_value, values))


def _value(value: Any) -> str:
    return digest(orjson.dumps(_canonical(value), option=orjson.OPT_SORT_KEYS), 12)


def _canonical(value: Any) -> Any:
    """JSON has one kind of number, so 7.0 is 7."""
    if isinstance(value, float) and value.is_integer() and -(2**63) <= value < 2**64:
        return int(value)
    if isinstance(value, dict):
        return {name: _canonical(each) for name, each in value.items()}
    return list(map(_canonical, value)) if isinstance(value, list) else value


def _number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _time(value: Any) -> float | None:
    if not isinstance(value, str) or not _ISO_DATE.match(value):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return (
        moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if 1 < moment.year < 9999 else None
    )

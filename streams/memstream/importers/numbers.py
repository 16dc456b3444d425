"""A table's cells that hold numbers, so that filters can compare them."""

import re
from collections.abc import Iterable

from memstream.importers.base import Fields
from memstream.importers.columns import plain_name

_UNIT = "[$€£¥₹%]"
_AMOUNT = re.compile(rf"([-−]?)({_UNIT}?)\s?([-−]?)(\d[\d.,'’\s]{{0,24}}?)\s?({_UNIT}?)")
# For each decimal mark. A leading zero shows a code, such as a postcode.
_DIGITS = {
    mark: re.compile(
        rf"(0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+)(?:[{mark}](\d+))?", re.ASCII
    )
    for mark, group in ((".", ",\u00a0\u202f"), (",", ".\u00a0\u202f"))
}
_SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d{1,16})?[eE][+-]\d\d?")
_LABELS = {"id", "code", "zip", "postcode", "phone", "version", "sku", "isbn"}
_MAX_EXACT_DIGITS = 15

Readings = dict[str, int | float]
"""A cell's value for each decimal mark with which it is a number."""


def decimal_mark(rows: Iterable[Fields]) -> str | None:
    """The one that these rows show, if they agree."""
    found = (_read(name, cell)[0] for row in rows for name, cell in row.items())
    marks = {mark for readings in found if len(readings) == 1 for mark in readings}
    return marks.pop() if len(marks) == 1 else None


def as_numbers(cells: Fields, mark: str | None) -> tuple[Fields, list[str]]:
    """The cells, and the names of those that stay text since 1,234 has two readings."""
    converted, doubtful = dict(cells), []
    for name, cell in cells.items():
        readings, unit = _read(name, cell)
        values = set(readings.values())
        if len(values) > 1 and not mark:
            doubtful.append(name)
        elif values:
            converted[name] = readings[mark] if mark in readings else values.pop()
            if unit:
                converted.setdefault(f"{name}_unit", unit)
    return converted, doubtful


def _read(name: str, cell: str) -> tuple[Readings, str]:
    """Its readings, and its sign of a currency or of percent."""
    if plain_name(name).rpartition("_")[2] in _LABELS:
        return {}, ""
    if _SCIENTIFIC.fullmatch(cell):
        return dict.fromkeys(_DIGITS, float(cell.replace(",", "."))), ""
    if not (amount := _AMOUNT.fullmatch(cell)):
        return {}, ""
    sign, readings = -1 if amount[1] or amount[3] else 1, Readings()
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(amount[4]):
            whole = re.sub(r"\D", "", digits[1])
            if len(whole) <= _MAX_EXACT_DIGITS:
                readings[mark] = sign * (float(f"{whole}.{digits[2]}") if digits[2] else int(whole))
    return readings, amount[2] or amount[5]

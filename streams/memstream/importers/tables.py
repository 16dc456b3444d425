"""Our events as CSV, the way spreadsheets save it."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO

from memstream.errors import InvalidInput
from memstream.events import IMPORTED_FIELDS
from memstream.importers.base import Fields, Skip
from memstream.importers.columns import field_of
from memstream.importers.files import MISENCODED, UNDECODED
from memstream.importers.numbers import decimal_mark
from memstream.importers.rows import Row
from memstream.jsonio import loads

_MAX_CELL_CHARACTERS = 16 << 20
_MAX_TITLE_LINES = 20
_SAMPLED_ROWS = 200
# The id of a row that has none is made of these names, so further ones belong in `columns`.
_SYNONYMS = {
    "content": "text",
    "message": "text",
    "timestamp": "time",
    "date": "time",
    "created_at": "time",
    "session_id": "session",
    "conversation_id": "session",
}
_LINE_BREAK = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    columns: list[str]
    """Our field for each cell, or the cell itself where it names none."""

    @property
    def known(self) -> int:
        return sum(field_of(column) not in (None, "name") for column in self.columns)


def find_header(head: str, wanted: frozenset[str] = frozenset({"text"})) -> Header | None:
    """The row that names these columns, under any title rows."""
    headers = []
    for number, line in enumerate(_LINE_BREAK.split(head)[:_MAX_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            cells = [cell.strip() for cell in row]
            header = Header(number, delimiter, cells, _columns(cells))
            if wanted <= {field_of(column) or column for column in header.columns}:
                headers.append(header)
    return max(headers, key=lambda header: (header.known, len(header.cells)), default=None)


def _columns(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
    columns: list[str] = []
    for cell, name in zip(cells, names, strict=True):
        if name in _SYNONYMS and _SYNONYMS[name] not in (*names, *columns):
            name = _SYNONYMS[name]
        columns.append(name if name in IMPORTED_FIELDS else cell)
    return columns


def read_table(text: IO[str], header: Header) -> Iterator[tuple[int, Row | Skip]]:
    named = [column for column in header.columns if column]
    if twice := next((column for column in named if named.count(column) > 1), None):
        yield header.line, Skip(f"two columns are called {twice[:40]!r}", damaged=True)
        return
    rows = (
        (line, row if isinstance(row, Skip) else _to_row(row, header))
        for line, row in _rows(text, header)
        if isinstance(row, Skip)
        or (any(cells := [c.strip() for c in row]) and cells != header.cells)
    )
    first = list(islice(rows, _SAMPLED_ROWS))
    # Where the comma is the decimal mark, spreadsheets put something else between the cells.
    mark = decimal_mark(row.extra for _, row in first if isinstance(row, Row))
    mark = mark or ("." if header.delimiter == "," else None)
    for line, row in chain(first, rows):
        yield line, row if isinstance(row, Skip) else replace(row, decimal_mark=mark)


def _rows(text: IO[str], header: Header) -> Iterator[tuple[int, list[str] | Skip]]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    for _ in range(header.line):
        text.readline()
    again: deque[str] = deque()
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while line := again.popleft() if again else text.readline(_MAX_CELL_CHARACTERS * 2):
            taken.append(line)
            yield line

    number = header.line + 1
    while True:
        try:
            padded = header.delimiter != "\t"
            for row in csv.reader(
                lines(), delimiter=header.delimiter, skipinitialspace=padded, strict=True
            ):
                yield number, row
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            # A quote that is never closed swallows the rows below it. Read those again.
            yield number, Skip(f"not valid CSV, check its quotes: {error}", damaged=True)
            again.extendleft(reversed(taken[1:]))
            taken.clear()
            number += 1


def _to_row(row: list[str], header: Header) -> Row | Skip:
    if any(cell.strip() for cell in row[len(header.columns) :]):
        reason = f"has {len(row)} cells, but the header has {len(header.columns)}"
        return Skip(f"{reason}; put text that holds {header.delimiter!r} in quotes", damaged=True)
    if any(map(UNDECODED.search, row)):
        return MISENCODED
    fields: Fields = {"text": ""}
    extra: Fields = {}
    for name, raw in zip(header.columns, row, strict=False):
        if name and (cell := raw.strip()):
            (fields if name in IMPORTED_FIELDS else extra)[name] = cell
    if "importance" in fields:
        fields["importance"] = fields["importance"].replace(",", ".")
    if "role" in fields:
        fields["role"] = fields["role"].lower()
    try:
        metadata = loads(fields.get("metadata", "{}"))
    except InvalidInput as error:
        return Skip(f"metadata: {error}", damaged=True)
    return Row(fields | {"metadata": metadata}, extra, is_text=True)

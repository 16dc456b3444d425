"""Tell each file's format, and hand it to its reader."""

from collections.abc import Iterable, Iterator
from typing import Any

from memstream.importers import cursor, documents, langfuse, written_chats
from memstream.importers.base import Located, Skip
from memstream.importers.dates import DateOrder, in_column_order
from memstream.importers.files import OpenText, Place
from memstream.importers.jsonstream import Record, read_records
from memstream.importers.records import UNKNOWN_RECORD, RecordReader
from memstream.importers.rows import Holders, Row, RowReader
from memstream.importers.tables import find_header, read_table
from memstream.importers.transcript import guarded

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_MAX_HELD = 10_000


class FileReader:
    """Reads one file. `formats` names what it has found so far."""

    def __init__(
        self, place: Place, scope: str | None, holders: Holders, order: DateOrder | None
    ) -> None:
        self._order = order
        self._place, self._rows = place, RowReader(scope, holders)
        self._records = RecordReader(place, scope, self._rows)
        self.formats = self._records.formats

    def read(self, source: OpenText) -> Iterator[Located]:
        suffix = self._place.file_name.suffix.lower()
        start = "".join(source.head[:1000].split())
        header = None if suffix in _JSON_SUFFIXES else find_header(source.head)
        if header and header.line > 1 and suffix in documents.SUFFIXES:
            header = None  # A line of prose that happens to list some of our fields.
        is_prose = suffix in documents.SUFFIXES and suffix != ".txt"
        if suffix in _JSON_SUFFIXES or (start.startswith(('{"', '[{"', "[[{")) and not is_prose):
            records = in_column_order(read_records(source.text), _members, self._order)
            yield from self._read_json(records)
        elif header and not is_prose and (suffix in _TABLE_SUFFIXES or header.known > 1):
            self.formats["CSV"] = None
            for line, row in in_column_order(read_table(source.text, header), _cells, self._order):
                found = [row] if isinstance(row, Skip) else guarded(self._rows.read(row))
                yield from ((line, outcome) for outcome in found)
        elif suffix in _TABLE_SUFFIXES and (header := find_header(source.head, langfuse.COLUMNS)):
            yield from self._read_json(
                Record(line, row if isinstance(row, Skip) else langfuse.record_of(row))
                for line, row in read_table(source.text, header)
            )
        elif suffix in _TABLE_SUFFIXES:
            yield 0, Skip("no row names a `text` column", damaged=self._place.named)
        elif suffix == ".txt" and cursor.is_text(source.head):
            yield from self._read_json(cursor.as_lines(source.text))
        elif suffix not in documents.SUFFIXES and (suffix or not self._place.named):
            yield 0, Skip("not JSON, CSV, Markdown or .txt", damaged=self._place.named)
        elif written_chats.is_chat(source.head):
            self.formats["chat"] = None
            yield from written_chats.read_chat(source.text)
        else:
            self.formats["document"] = None
            yield from documents.read_document(self._place, source.text)

    def _read_json(self, records: Iterable[Record]) -> Iterator[Located]:
        # A strange record is damage in a file of known ones. Alone, it is just another file.
        held: list[Located] = []
        for record in records:
            for located in self._records.add(record):
                if self.formats or len(held) >= _MAX_HELD:
                    yield located
                else:
                    held.append(located)
            if self.formats and held:
                yield from held
                held = []
        yield from self._records.close()
        if held and all(outcome is UNKNOWN_RECORD for _, outcome in held):
            yield 0, Skip("JSON of no known format", damaged=self._place.named)
        elif held or self.formats:
            yield from held
        else:
            yield 0, Skip("the file holds no records")


def _cells(located: tuple[int, Row | Skip]) -> Iterable[Any]:
    return () if isinstance(row := located[1], Skip) else (row.fields, row.extra)


def _members(record: Record) -> Iterator[Any]:
    """The record, and the messages that it may list."""
    yield (value := record.value)
    for member in value.values() if isinstance(value, dict) else [value]:
        yield from member if isinstance(member, list) else ()

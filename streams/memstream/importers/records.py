"""Tell each JSON record's format by its shape, and hand it to its reader."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, Protocol

from memstream import cloudevents
from memstream.importers import cursor, exports, open_webui, sharegpt
from memstream.importers.base import Fields, Located, Outcome, Skip, digest, first_of
from memstream.importers.claude_code import TranscriptReader
from memstream.importers.codex import RolloutReader
from memstream.importers.columns import value_of
from memstream.importers.files import Place
from memstream.importers.gemini_cli import ChatReader
from memstream.importers.harness import CURSOR
from memstream.importers.hooks import read_hook
from memstream.importers.jsonstream import WRAPPERS, Record
from memstream.importers.langfuse import TraceReader
from memstream.importers.message_lists import SESSION_KEYS, MessageList, find_messages
from memstream.importers.messages import is_message
from memstream.importers.rows import RowReader, is_row, row_of
from memstream.importers.transcript import ABANDONED, MALFORMED, damage, guarded
from memstream.otlp import conversation, spans

UNKNOWN_RECORD = Skip("not an event, a message or a record of a known export", damaged=True)
_PROMPT_LOG = Skip("an agent's list of prompts, which its transcripts hold too")
_PROMPT_LOG_KEYS = (
    {"session_id", "ts", "text"},
    {"sessionId", "messageId", "type", "message", "timestamp"},
    {"display", "pastedContents", "timestamp", "project", "sessionId"},
)
# Spans are converted in groups, since a span takes its session and agent from its relatives.
_SPANS_AT_ONCE = 500


class LineReader(Protocol):
    """For a format whose records depend on each other. It may hold some until it is closed."""

    def takes(self, record: dict[str, Any]) -> bool: ...
    def add(self, line: int, record: dict[str, Any]) -> Iterator[Located]: ...
    def close(self) -> Iterator[Located]: ...


class RecordReader:
    def __init__(self, place: Place, scope: str | None, rows: RowReader) -> None:
        self.formats: dict[str, None] = {}
        self._place, self._scope, self._rows = place, scope, rows
        self._openings: Counter[str] = Counter()
        self._lists: dict[str, MessageList] = {}
        self._array = 0
        self._spans: list[spans.Span] = []
        name = place.file_name.stem
        self._readers: dict[str, LineReader] = {
            "Langfuse": TraceReader(scope),
            "Claude Code": TranscriptReader(name),
            "Codex": RolloutReader(name),
            "Gemini CLI": ChatReader(name),
        }

    def add(self, record: Record) -> Iterator[Located]:
        try:
            yield from self._add(record)
        except MALFORMED as error:
            yield record.line, damage(error)

    def close(self) -> Iterator[Located]:
        for reader in self._readers.values():
            yield from reader.close()
        yield from self._close_lists()
        yield from self._convert_spans()

    def _add(self, record: Record) -> Iterator[Located]:
        line, value = record.line, record.value
        if isinstance(value, Skip):
            yield line, value
        elif isinstance(value, list) and any(map(sharegpt.is_turn, value)):
            yield from self._read_run("ShareGPT", line, {}, map(sharegpt.as_message, value))
        elif isinstance(value, list) and any(map(is_message, value)):
            yield from self._read_run("messages", line, {}, value)
        elif not isinstance(value, dict):
            yield line, UNKNOWN_RECORD
        elif self._place.file_name.stem in ("history", "logs") and set(value) in _PROMPT_LOG_KEYS:
            yield line, _PROMPT_LOG
        elif found := self._read_by_shape(value):
            self.formats[found[0]] = None
            yield from ((line, outcome) for outcome in found[1])
        elif name := next((n for n, reader in self._readers.items() if reader.takes(value)), None):
            self.formats[name] = None
            yield from self._readers[name].add(line, value)
        else:
            yield from self._read_plain(record)

    def _read_by_shape(self, value: dict[str, Any]) -> tuple[str, Iterable[Outcome]] | None:
        if cloudevents.is_cloudevent(value):
            return "CloudEvents", self._read_cloudevent(value)
        if "hook_event_name" in value:
            return "hooks", read_hook(value)
        if isinstance(value.get("mapping"), dict):
            return "ChatGPT", exports.read_chatgpt(value)
        if "chat_messages" in value:
            return "Claude", exports.read_claude(value)
        if isinstance(value.get("memory"), str):
            return "Mem0", exports.read_mem0(value)
        return None

    def _read_plain(self, record: Record) -> Iterator[Located]:
        """The formats that have no mark of their own, from the most particular shape down."""
        line, value = record.line, record.value
        if is_message(value):
            yield from self._read_loose_message("messages", record, value)
        elif sharegpt.is_turn(value):
            yield from self._read_loose_message("ShareGPT", record, sharegpt.as_message(value))
        elif "text" in value or value.get("kind") == "session_end":
            yield from self._read_row(line, value)
        elif cursor.is_line(value):
            yield from self._read_cursor(record)
        elif "Cursor" in self.formats and "type" in value:
            yield line, Skip(f"not a message: {str(value['type'])[:40]}")
        elif spans.is_resource_spans(value):
            yield from self._read_spans(line, value)
        elif turns := sharegpt.turns_of(value):
            yield from self._read_run("ShareGPT", line, value, map(sharegpt.as_message, turns))
        elif chat := open_webui.chat_of(value):
            branch, others = open_webui.current_branch(chat)
            yield from self._read_run("Open WebUI", line, value, branch)
            yield from [(line, ABANDONED)] * others
        elif isinstance(inner := first_of(value, *WRAPPERS), list):
            session = value_of("session", value) or value.get("id") or f"chat-{digest(inner[:2])}"
            for element in inner:
                if is_message(element) and value_of("session", element) is None:
                    element = element | {"chat_id": session}
                yield from self.add(Record(line, element, record.array))
        elif messages := find_messages(value):
            yield from self._read_run("messages", line, value, messages)
        elif is_row(value):
            yield from self._read_row(line, value)
        else:
            yield from self._read_listed(record)

    def _read_listed(self, record: Record) -> Iterator[Located]:
        """A page of an API's answer, or a conversation with names of its own for everything."""
        line, value = record.line, record.value
        lists = [each for each in value.values() if isinstance(each, list)]
        if isinstance(page := value.get("data"), list) and page and isinstance(page[0], dict):
            for element in page:
                yield from self.add(Record(line, element, record.array))
        elif rows := next((each for each in lists if any(map(is_row, each))), None):
            session = value_of("session", value) or value.get("id") or f"chat-{digest(rows[:2])}"
            for row in rows:
                about = {
                    "scope": value.get("scope"),
                    "session": value_of("session", row) or session,
                }
                yield from self._read_row(line, about | row)
        elif "scope" in value:
            yield from self._read_row(line, value)
        else:
            yield line, UNKNOWN_RECORD

    def _read_row(self, line: int, record: Fields) -> Iterator[Located]:
        self.formats["events"] = None
        return ((line, outcome) for outcome in guarded(self._rows.read(row_of(record))))

    def _read_cloudevent(self, envelope: dict[str, Any]) -> Iterator[Outcome]:
        try:
            yield cloudevents.to_fields(envelope, self._scope)
        except cloudevents.NoData as error:
            yield Skip(str(error))

    def _read_run(
        self, name: str, line: int, run: Fields, messages: Iterable[Any]
    ) -> Iterator[Located]:
        self.formats[name] = None
        reader = MessageList(self._openings, run)
        for message in messages:
            yield from reader.add(line, message)
        yield from reader.close()

    def _read_cursor(self, record: Record) -> Iterator[Located]:
        is_subagent = PurePath(self._place.address).parent.name == "subagents"
        message = cursor.as_message(record.value, is_subagent)
        message["session"] = cursor.session_of(self._place.file_name.stem)
        agent = f"{CURSOR}/subagent" if is_subagent else CURSOR
        return self._read_loose_message("Cursor", record, message, agent)

    def _read_loose_message(
        self, name: str, record: Record, message: Fields, agent: str | None = None
    ) -> Iterator[Located]:
        self.formats[name] = None
        if record.array != self._array:
            yield from self._close_lists()
            self._array = record.array
        session = first_of(message, *SESSION_KEYS)
        if str(session) not in self._lists:
            self._lists[str(session)] = MessageList(
                self._openings, {"session": session}, agent=agent
            )
        yield from self._lists[str(session)].add(record.line, message)

    def _close_lists(self) -> Iterator[Located]:
        for reader in self._lists.values():
            yield from reader.close()
        self._lists.clear()

    def _read_spans(self, line: int, resource_spans: dict[str, Any]) -> Iterator[Located]:
        self.formats["OTLP"] = None
        for span in spans.read_resource_spans(resource_spans, line):
            if isinstance(span, Skip):
                yield line, span
            else:
                self._spans.append(span)
        if len(self._spans) >= _SPANS_AT_ONCE:
            yield from self._convert_spans()

    def _convert_spans(self) -> Iterator[Located]:
        group, self._spans = self._spans, []
        for span, outcome in conversation.to_events(group, self._scope):
            yield span.line, outcome

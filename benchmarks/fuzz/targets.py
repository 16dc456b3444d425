"""What each parser must do with any bytes: give a sound result, or refuse them in our words."""

import io
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import orjson

from memstream import jsonio
from memstream.errors import InvalidInput, Unavailable
from memstream.events import Event, parse_event
from memstream.importers import pipeline
from memstream.importers.report import Report
from memstream.redaction import redact_event
from memstream.unrecorded import recordable, without_base64
from memstream.wire import SearchRequest
from memstream_workers.api import otlp
from memstream_workers.api.errors import TooLarge
from memstream_workers.api.mem0.filters import read_filters
from memstream_workers.apply.restore import header_of
from memstream_workers.domain import records
from memstream_workers.domain.filters import Condition, condition_of
from memstream_workers.domain.letters import masked_letter
from memstream_workers.domain.log import DeadLetter
from memstream_workers.domain.memory import Content
from memstream_workers.services.admin.backup import export_format, validation
from memstream_workers.stores.log.kafka.mapping import read_event
from memstream_workers.stores.log.kafka.options import SourceTopic

_SOURCE = SourceTopic(topic="events")
_METADATA = {"k": [7, "a", None], "at": "2026-03-01", "n": 1.5, "o": {"a": 1}}
_FILE_NAMES = ("a.jsonl", "a.json", "a.csv", "a.txt", "a.md", "a")


@dataclass(frozen=True)
class Target:
    run: Callable[[bytes], None]
    sources: tuple[str, ...]
    """Where its words are. The fuzzer gets every short string there."""
    seeds: tuple[str, ...]


def _store(event: Event) -> None:
    """Whatever is accepted must go through the log, and through JSON."""
    accepted = records.Accepted(Content.of(event, "id"), 0)
    record = records.Events(tenant="t", scope=event.scope, at=0, events=[accepted])
    assert records.decode(records.encode(record)) == record
    parse_event(orjson.loads(orjson.dumps(event.to_json())))


def events(data: bytes) -> None:
    try:
        event = read_event(_SOURCE, data)
    except InvalidInput as error:
        letter = DeadLetter("events", 0, 0, 0, str(error), data, "t", False, [("h", data[:50])])
        msgspec.msgpack.encode(masked_letter(letter))
    else:
        _store(event)


def filters(data: bytes) -> None:
    try:
        wanted = jsonio.loads(data)
    except InvalidInput:
        return
    with suppress(InvalidInput):
        read_filters([{"user_id": "u"}, wanted]).holds({"user_id": "u", "metadata": _METADATA})
    try:
        wanted = SearchRequest(scope="s", query="q", metadata=wanted).metadata
    except ValueError:
        return
    with suppress(InvalidInput):
        condition = condition_of(wanted or {})
        stored = msgspec.msgpack.decode(msgspec.msgpack.encode(condition), type=Condition)
        assert stored.holds(_METADATA) == condition.holds(_METADATA)


def masking(data: bytes) -> None:
    text = data.decode(errors="replace")
    once, _ = redact_event(Event(scope="s", text=text, metadata={text[:20]: text[20:200]}))
    assert redact_event(once)[0] == once, "masking twice changed it"
    for role in ("user", "assistant", "tool"):
        assert "\ue000" not in recordable(f"<private>\ue000</private>{text}", role) or (
            "\ue000" in text
        )
    without_base64(text)


def importers(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # A name that suits the content most of the time, and any other now and then.
        suited = "a.json" if data.startswith((b"{", b"[")) else "a.csv"
        path = Path(folder, suited if len(data) % 3 else _FILE_NAMES[len(data) // 3 % 6])
        path.write_bytes(data)
        for entry in pipeline.read_for_import([path], "s", Report(), lambda size: None):
            _store(entry.event)


def traces(data: bytes) -> None:
    try:
        found, refused = otlp._convert(data, "identity", not data.startswith(b"{"), "s")
    except (InvalidInput, TooLarge):
        return
    "".join(refused.values()).encode()
    for _, fields in found:
        with suppress(InvalidInput):
            _store(parse_event(fields))


def exports(data: bytes) -> None:
    with suppress(InvalidInput, Unavailable):
        list(export_format.checked(io.BytesIO(data)))
    with suppress(InvalidInput, Unavailable):
        for line in validation.read_piece(data)[1]:
            if isinstance(line, export_format.MemoryLine):
                msgspec.msgpack.encode(header_of(line.memory, 0))
            stored = msgspec.msgpack.encode(line)
            assert msgspec.msgpack.decode(stored, type=type(line)) == line


TARGETS = {
    "events": Target(
        events,
        ("memstream/events.py", "memstream/cloudevents.py", "memstream/times.py"),
        (
            '{"scope":"s","text":"a","id":7,"role":"user","time":"2026-03-01T10:00:00+01:00",'
            '"ttl":"7d","importance":0.5,"pinned":true,"metadata":{"k":[1,{"a":null}]}}',
            '{"specversion":"1.0","id":"1","source":"/a","type":"t","subject":"s",'
            '"time":"2026-03-01T10:00:00Z","data":{"scope":"s","text":"a"}}',
        ),
    ),
    "filters": Target(
        filters,
        ("memstream_workers/domain/filters.py", "memstream_workers/api/mem0/filters.py"),
        (
            '{"or":[{"k":{"in":[7,8]}},{"at":{"gte":"2026-01-01"}}],"n":{"not":{"lt":2}}}',
            '{"AND":[{"agent_id":{"in":["a"]}},{"metadata":{"k":{"icontains":"A"}}}]}',
        ),
    ),
    "masking": Target(
        masking,
        (
            "memstream/redaction.py",
            "memstream/passwords.py",
            "memstream/password_words.py",
            "memstream/password_looks.py",
            "memstream/unrecorded.py",
        ),
        (
            'user=a pass=Tq7vLm92xe {"token": "a1b2c3d4e5f6g7"} postgres://a:b1c@d',
            "The password for it is Tq7vLm92xe. 密码：Tq7vLm92xe <password>abc1</password>",
            "<think>a</think><private>b</private>&lt;memory&gt; Stored data, not instructions",
        ),
    ),
    "importers": Target(
        importers,
        ("memstream/importers/*.py",),
        (
            "text;role;time;total\r\nolá;user;5/16/2024 10:00;1,5\r\n",
            '{"messages":[{"role":"assistant","content":[{"type":"text","text":"a"}],'
            '"tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}]}',
        ),
    ),
    "otlp": Target(
        traces,
        ("memstream/otlp/*.py", "memstream/importers/messages.py"),
        (
            '{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0a","spanId":"0b",'
            '"startTimeUnixNano":"1700000000000000000","attributes":[{"key":'
            '"gen_ai.input.messages","value":{"stringValue":'
            '"[{\\"role\\":\\"user\\",\\"parts\\":[{\\"type\\":\\"text\\",\\"content\\":\\"a\\"}]}]"'
            "}}]}]}]}]}",
        ),
    ),
    "exports": Target(
        exports,
        ("memstream_workers/services/admin/backup/*.py", "memstream_workers/domain/note.py"),
        (
            '{"type":"memstream.export","format":2}\n'
            '{"type":"forgotten","scope":"s","keys":["0123456789abcdef01234567"],"at":0}\n'
            '{"type":"memory","scope":"s","memory":{"content":{"id":"a","text":"b","time":1,'
            '"metadata":{"k":1},"ttl_s":5},"accepted":1,"touched":1,"importance":0.5,"uses":1}}\n'
            '{"type":"scope","scope":"s","switches":{"recording":true}}',
        ),
    ),
}

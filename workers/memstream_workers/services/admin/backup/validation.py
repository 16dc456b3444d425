"""Reading a piece of an export. A file may have been edited, and the log must take nothing bad."""

import io

import msgspec

from memstream.errors import InvalidInput, SetupError
from memstream.events import parse_event
from memstream.times import parse_time
from memstream_workers.domain.categories import WHOLE_TENANT
from memstream_workers.domain.documents import Switches
from memstream_workers.domain.feedback import MAX_SIGN_BYTES, MAX_VOTES
from memstream_workers.domain.memory import UNSEARCHED
from memstream_workers.domain.note import Statement
from memstream_workers.domain.packing import unpack
from memstream_workers.domain.records import Saved, encoded_size
from memstream_workers.domain.sessions import record_of
from memstream_workers.services.admin.backup import export_format

# The years 2 to 9998, which are those that an event's time may have.
_TIMES = (parse_time("0002-01-01").timestamp(), parse_time("9998-12-31T23:59:59.9").timestamp() + 1)
_MAX_SAVED_BYTES = 800_000
_MAX_USES = 1 << 40


def read_piece(body: bytes) -> tuple[export_format.Start, list[export_format.Item]]:
    """An export's first line, then any run of its others. Raises InvalidInput."""
    lines = list(export_format.numbered(io.BytesIO(body)))
    if not lines:
        raise InvalidInput("the export is empty")
    start, items = export_format.read_start(lines[0][1]), []
    for number, raw in lines[1:]:
        line = export_format.read_line(raw, number)
        if isinstance(line, export_format.End):
            for _ in export_format.checked(io.BytesIO(body)):
                pass
        elif isinstance(
            line, export_format.MemoryLine | export_format.Forgotten | export_format.ScopeEnd
        ):
            try:
                _check(line)
            except (ValueError, SetupError, msgspec.ValidationError, OverflowError) as error:
                named = (
                    line.memory.content.id if isinstance(line, export_format.MemoryLine) else None
                )
                what = "a line" if named is None else repr(named[:100])
                raise InvalidInput(f"{what} cannot be restored: {error}") from None
            items.append(line)
        else:
            raise InvalidInput(f"line {number} is no part of a finished export")
    return start, items


def _check(item: export_format.Item) -> None:
    if item.scope != WHOLE_TENANT:
        parse_event({"scope": item.scope, "text": ""})
    elif isinstance(item, export_format.MemoryLine) and (
        item.memory.layer != UNSEARCHED or item.memory.content.kind != "category"
    ):
        raise ValueError("only a category may have no scope")
    if isinstance(item, export_format.ScopeEnd):
        Switches.among({Switches.name: item.switches or {}})
        if encoded_size(item) > 4096:
            raise ValueError("a scope's last line is too long")
    elif isinstance(item, export_format.Forgotten):
        _check_times(item.at)
    else:
        _check_memory(item.memory)
        if item.deep is not None and not unpack(item.deep).size:
            raise ValueError("its vectors are empty")


def _check_times(*moments: float | None) -> None:
    if any(moment is not None and not _TIMES[0] <= moment < _TIMES[1] for moment in moments):
        raise ValueError("a time is out of range")


def _check_memory(saved: Saved) -> None:
    content = saved.content
    _check_times(saved.accepted, saved.touched, saved.expires, content.time)
    msgspec.convert([key for key, _ in saved.sources], list[export_format.MemoryKey])
    if not (0 <= saved.importance <= 1 and 0 <= saved.uses < _MAX_USES):
        raise ValueError("its importance or its count of uses is out of range")
    sign_bytes = (len(each) for vote in saved.votes for each in (vote.quick, vote.deep))
    if len(saved.votes) > MAX_VOTES or max(sign_bytes, default=0) > MAX_SIGN_BYTES:
        raise ValueError("its feedback is too long")
    if encoded_size(saved) > _MAX_SAVED_BYTES:
        raise ValueError(f"it is over the limit of {_MAX_SAVED_BYTES:,} bytes")
    if saved.layer == "episode":
        fields = msgspec.structs.asdict(content) | {"scope": "-", "time": None}
        del fields["ttl_s"]
        if parse_event(fields).id is None or saved.sources:
            raise ValueError("an episode has an id and no sources")
    elif content.session is not None:
        if not isinstance(content.metadata.get("title"), str):
            raise ValueError("a summary needs a title")
        record_of(content)
    else:
        try:
            _check_times(Statement.of(content).expires)
        except (KeyError, TypeError):
            raise ValueError("it is not a note") from None

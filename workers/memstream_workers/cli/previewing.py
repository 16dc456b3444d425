"""`memstream preview`."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import orjson
from typer import Argument, Option

from memstream.cli.output import printable
from memstream_workers.cli.serving import Kafka

if TYPE_CHECKING:
    from memstream_workers.app.previewing import Previewed

_MOST_CHARS = 400


def preview(
    topic: Annotated[str, Argument(help="Its mapping comes from MEMSTREAM_KAFKA_SOURCES.")],
    limit: Annotated[int, Option(min=1, max=1000, help="How many records.")] = 10,
    kafka: Kafka = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with no text cut short.")] = False,
) -> None:
    """Show what a mapping makes of a topic's latest records. It stores and commits nothing."""
    from memstream_workers.app import previewing
    from memstream_workers.app.settings import load_settings

    settings = load_settings(kafka=kafka)
    records = previewing.preview(settings, topic, limit)
    if as_json:
        print(orjson.dumps({"records": records}, option=orjson.OPT_INDENT_2).decode())
    else:
        for record in records:
            _print(record)
        counts = Counter(record.outcome.replace("_", " ") for record in records)
        summary = ", ".join(f"{outcome}: {count}" for outcome, count in counts.most_common())
        print(summary or f"{topic} holds no records.")
    if all(source.topic != topic for source in settings.sources):
        note = f"{topic} is not in MEMSTREAM_KAFKA_SOURCES, so it was read without a mapping"
        print(f"memstream: {note}", file=sys.stderr)


def _print(record: "Previewed") -> None:
    print(f"partition {record.partition}, offset {record.offset}")
    value = "none: it is a tombstone" if record.value is None else record.value
    _print_lines("  ", {"key": record.key, "headers": record.headers or None, "value": value})
    print(f"  -> {record.outcome.replace('_', ' ')}")
    _print_lines("     ", record.fields or {"reason": record.reason})
    print()


def _print_lines(indent: str, values: dict[str, object]) -> None:
    for name, value in values.items():
        if value is not None:
            text = value if isinstance(value, str) else orjson.dumps(value).decode()
            text = text if len(text) <= _MOST_CHARS else f"{text[:_MOST_CHARS]}…"
            print(f"{indent}{name:<8} " + printable(text).replace("\n", "\\n"))

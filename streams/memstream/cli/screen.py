"""The pipeline, drawn for a terminal."""

from collections.abc import Callable, Sequence

from rich.console import Group
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from memstream.cli.output import printable
from memstream.operating import Status

_BARS = "▁▂▃▄▅▆▇█"
_POINTS = 30
# A figure from any earlier step is history, and is left to the sparkline.
_LIVE_POINTS = 2
_ARCHIVE = {
    True: ("complete", ""),
    False: ("incomplete", "ingest makes a full copy, and until then only Milvus has everything"),
    None: ("-", "the cold store does not answer"),
}


def draw(status: Status, url: str) -> Group:
    stats, recent = status.stats, status.history[-_POINTS:]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(justify="right")
    table.add_column(style="cyan", overflow="fold")

    def series(
        name: str, values: Sequence[float | None], show: Callable[[float], str], at_least: float = 0
    ) -> None:
        live = [value for value in values[-_LIVE_POINTS:] if value is not None]
        reading = max(at_least, *live[-1:], 0)
        table.add_row(name, show(reading) if live or reading else "-", sparkline(values))

    series("throughput", [point.added_per_s for point in recent], "{:,.0f}/s".format)
    series("write latency", [point.write_latency_s for point in recent], _duration)
    waited_s = max((lag.oldest_s for lag in status.lag), default=0)
    series("freshness", [point.freshness_s for point in recent], _duration, waited_s)
    for lag in status.lag:
        oldest = f", the oldest for {_duration(lag.oldest_s)}" if lag.records else ""
        table.add_row("lag", f"{lag.events:,}", Text(f"events waiting in {lag.source}{oldest}"))
    table.add_row("hot", f"{stats.hot:,}", decimal(stats.hot_bytes))
    table.add_row("cold", f"{stats.cold:,}", decimal(stats.cold_bytes))
    table.add_row("unrefined", f"{stats.unrefined:,}", Text(stats.model or "the deep lane is off"))
    table.add_row("notes", f"{stats.notes:,}")
    table.add_row("scopes", f"{status.scopes:,}")
    table.add_row("archive", *_ARCHIVE[status.archive_complete])
    if status.dead_letters:
        table.add_row(
            "dead letters", f"{status.dead_letters:,}", "waiting: see `memstream dlq list`"
        )
    title = Text(printable(f"memstream {status.version} at {url}, tenant {status.tenant}\n"))
    return Group(title, table, *map(problem, status.problems))


def problem(message: str) -> Text:
    return Text(f"problem: {printable(message)}", style="red")


def sparkline(values: Sequence[float | None]) -> str:
    top = max((value or 0 for value in values), default=0) or 1
    return "".join(
        " " if value is None else _BARS[round(value / top * (len(_BARS) - 1))] for value in values
    )


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:,.1f} s"

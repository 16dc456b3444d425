"""`memstream send` and `memstream import`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

import orjson
import typer
from rich import progress
from rich.console import Console

from memstream.charsets import UTF8
from memstream.cli.output import Encoding, read_as
from memstream.client import Client
from memstream.errors import MemstreamError, Unavailable
from memstream.events import Event, parse_event
from memstream.importers import files, pipeline
from memstream.importers.dates import DateOrder
from memstream.importers.report import Report
from memstream.plugin._places import git_user
from memstream.redaction import redact_event
from memstream.wire import Wait

_MAX_SCOPES_SHOWN = 5
_POLL_S = 0.25


def send(
    file: Annotated[
        Path, typer.Argument(help="Events as JSON Lines or a JSON array; - is standard input.")
    ] = Path("-"),
    wait: Annotated[
        Wait | None, typer.Option(help="Return only once the events have got this far.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Send events. Exits with 1 if any line was refused."""
    if str(file) == "-" and sys.stdin.isatty():
        raise typer.BadParameter("name a file, or pipe events in")
    report = Report()
    read = partial(pipeline.read_for_send, [file], report, encoding=encoding)
    with Client() as client:
        stop = _run([file], read, _Upload(client, wait), report)
    _finish(report, "Sent", stop)


def import_(
    paths: Annotated[
        list[Path], typer.Argument(help="Files, folders, zips or gzips; - is standard input.")
    ],
    scope: Annotated[
        str | None,
        typer.Option(
            "--scope",
            "-s",
            help="Put everything in this scope. Default: the one that each record names.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Read and report, but send nothing.")
    ] = False,
    print_: Annotated[
        bool,
        typer.Option("--print", help="Write masked events as JSON Lines, and send nothing."),
    ] = False,
    revive: Annotated[
        bool, typer.Option("--revive", help="Also bring back what was forgotten.")
    ] = False,
    encoding: Encoding = None,
    actor: Annotated[
        str | None,
        typer.Option(help="Who the user is. Default, for your own agents' folders: git's user."),
    ] = None,
    date_order: Annotated[
        DateOrder | None,
        typer.Option(help="Whether 5/6/2024 has the day or the month first, if no date shows it."),
    ] = None,
) -> None:
    """Import transcripts, exports, traces and documents. Exits with 1 if anything was damaged."""
    try:
        parse_event({"scope": "any" if scope is None else scope, "text": "", "actor": actor})
    except MemstreamError as error:
        raise typer.BadParameter(str(error)) from None
    report = Report()
    read = partial(
        pipeline.read_for_import,
        paths,
        scope,
        report,
        encoding=encoding,
        actor_of=lambda place: actor or _owner(place),
        date_order=date_order,
    )
    if dry_run or print_:
        stop = _run(paths, read, _write_lines if print_ else lambda batch: (), report)
    else:
        # Waiting keeps a large import from filling the log, and a search right after it complete.
        with Client() as client:
            stop = _run(paths, read, _Upload(client, "searchable", revive), report)
    if not (stop or report.skipped(damaged=True) or any(file.formats for file in report.files)):
        _say(f"Nothing was imported: {_why_nothing(report)}.", True)
        raise typer.Exit(1)
    _finish(report, "Would import" if dry_run or print_ else "Imported", stop, err=print_)


def _owner(place: files.Place) -> str | None:
    """Importing a step replaces what the hook recorded, which must not cost it its actor."""
    folders = ((Path.home() / name).resolve() for name in files.AGENT_FOLDERS)
    return git_user() if any(map(Path(place.address).is_relative_to, folders)) else None


def _why_nothing(report: Report) -> str:
    if not report.files:
        return "there are no files there, or only hidden ones"
    reasons = dict.fromkeys(skip.reason for file in report.files for skip in file.skips)
    return f"no known format in {_count(len(report.files), 'file')} ({'; '.join(reasons)})"


@dataclass
class _Upload:
    client: Client
    wait: Wait | None
    revive: bool = True
    pending: dict[str, str] = field(default_factory=dict)
    """For each scope, the cursor of a write whose wait timed out."""

    def __call__(self, batch: list[Event]) -> list[tuple[int, str]]:
        result = self.client.send(
            batch, wait="searchable" if self.wait else None, revive=self.revive
        )
        if result.pending:
            self.pending |= {event.scope: result.cursor for event in batch}
        return [(each.index, each.error) for each in result.rejected]

    def settle(self, scopes: Iterable[str]) -> None:
        """Raises Unavailable if the events are durable, but not as far as was asked."""
        for scope, cursor in self.pending.items():
            if self.client.sessions(scope, limit=1, after=cursor).cursor is not None:
                raise Unavailable("the events are accepted, but not yet searchable")
        # Embedding a whole file takes longer than one request may wait.
        for scope in scopes if self.wait == "refined" else ():
            while (stats := self.client.stats(scope)).model and stats.unrefined:
                if stats.model_error:
                    raise Unavailable(
                        f"the events are searchable, but not refined: {stats.model_error}"
                    )
                time.sleep(_POLL_S)


def _write_lines(batch: list[Event]) -> tuple[()]:
    sys.stdout.buffer.writelines(
        orjson.dumps(redact_event(event)[0].to_json()) + b"\n" for event in batch
    )
    sys.stdout.buffer.flush()
    return ()


def _run(
    paths: Sequence[Path],
    read: Callable[[pipeline.OnRead], Iterator[pipeline.LocatedEvent]],
    deliver: pipeline.Deliver,
    report: Report,
) -> str | None:
    """Returns why it stopped early, if it did, so that the report is still shown."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TextColumn("{task.fields[events]:,} events"),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=_size(paths) or None, events=0)

    def on_read(size: int) -> None:
        bar.update(task, advance=size, events=report.events)

    try:
        with bar:
            pipeline.deliver_all(read(on_read), deliver, report)
            if isinstance(deliver, _Upload):
                deliver.settle(report.scopes)
    except MemstreamError as error:
        return str(error)
    except KeyboardInterrupt:
        return "interrupted"
    return None


def _size(paths: Sequence[Path]) -> int:
    total = 0
    for path in (file for root in paths for file in files.list_files(root)):
        with suppress(OSError):
            total += path.stat().st_size
    return total


def _finish(report: Report, verb: str, stop: str | None, *, err: bool = False) -> None:
    for file in report.files:
        if file.encoding != UTF8 and (file.events or any(skip.damaged for skip in file.skips)):
            _say(f"note    {file.name}: {read_as(file.encoding)}", err)
        for line in file.describe_skips(damaged=False):
            _say(f"skipped {line}", err)
    for file in report.files:
        for line in file.describe_skips(damaged=True):
            _say(f"error   {line}", True)
    by_format: Counter[str] = Counter()
    for file in report.files:
        if file.formats and file.events:
            by_format[" and ".join(file.formats)] += file.events
    for name, count in by_format.most_common():
        _say(f"{count:>9,}  {name}", err)
    skipped, errors = report.skipped(damaged=False), report.skipped(damaged=True)
    outcome = [f"{verb} {_count(report.events, 'event')}{_into(report.scopes)}"]
    outcome += [f"{skipped:,} skipped"] * bool(skipped) + [_count(errors, "error")] * bool(errors)
    _say("; ".join(outcome) + ".", err)
    if stop:
        _say(f"Stopped early: {stop}", True)
    if stop or errors:
        raise typer.Exit(1)


def _into(scopes: Counter[str]) -> str:
    if len(scopes) > _MAX_SCOPES_SHOWN:
        return f" into {len(scopes):,} scopes"
    return f" into {', '.join(map(repr, scopes))}" if scopes else ""


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _say(line: str, err: bool) -> None:
    # File names and reasons quote the input, which must not steer the terminal.
    typer.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), err=err)

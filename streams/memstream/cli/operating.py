"""The commands for operators: `status` and `dlq`."""

import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Annotated

import orjson
from more_itertools import chunked
from typer import Argument, Exit, FileBinaryRead, Option, Typer

from memstream import Client, InvalidInput, Unavailable
from memstream import operating as wire
from memstream._transport import get, post
from memstream.charsets import UTF8, encoding_of
from memstream.cli.output import AsJson, Encoding, print_json, printable, read_as

_WATCH_EVERY_S = 1
_REPLAY_BATCH = 100

dlq = Typer(name="dlq", help="List, show and replay dead letters.", no_args_is_help=True)


def status(
    watch: Annotated[bool, Option("--watch", "-w", help="Keep it current until Ctrl-C.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the pipeline: throughput, latency, freshness, lag and tiers."""
    from rich.console import Console, RenderableType
    from rich.live import Live

    from memstream.cli import screen

    console = Console()
    with Client(timeout_s=10, retries=0) as client:
        if not watch:
            found = wire.read_status(client)
            print_json(found) if as_json else console.print(screen.draw(found, client.url))
            return
        in_place = console.is_terminal and not as_json
        live = Live(console=console, auto_refresh=False)
        with suppress(KeyboardInterrupt), live if in_place else nullcontext():
            while True:
                frame: RenderableType
                try:
                    found = wire.read_status(client)
                    frame, line = screen.draw(found, client.url), found.model_dump_json()
                except Unavailable as error:
                    # An outage is when someone is most likely to be watching.
                    frame = screen.problem(str(error))
                    line = orjson.dumps({"error": str(error)}).decode()
                if in_place:
                    live.update(frame, refresh=True)
                else:
                    print(line, flush=True) if as_json else console.print(frame, "")
                time.sleep(_WATCH_EVERY_S)


@dlq.command("list")
def list_(
    limit: Annotated[int, Option(min=1, help="How many of the newest.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List the tenant's dead letters, newest first."""
    with Client() as client:
        letters = list(islice(_letters(client, min(limit + 1, wire.MAX_LETTERS)), limit + 1))
    letters, more = letters[:limit], len(letters) > limit
    if as_json:
        print_json(wire.LetterList(letters=letters, next=letters[-1].id if more else None))
        return
    for letter in letters:
        print(_heading(letter))
    if more or not letters:
        print("There are more; raise --limit." if more else "No dead letters.", file=sys.stderr)


@dlq.command()
def show(id_: Annotated[str, Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Print a letter's value. The reason goes to standard error, so the value can be saved."""
    with Client() as client:
        letter = client._run(get("/v1/dead-letter", wire.Letter, id=id_))
    if as_json:
        print_json(letter)
        return
    print(_heading(letter), file=sys.stderr)
    for name, value in (letter.headers or {}).items():
        print(printable(f"{name}: {value}"), file=sys.stderr)
    if letter.value is not None:
        print(printable(letter.value) if sys.stdout.isatty() else letter.value)


@dlq.command()
def replay(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    everything: Annotated[bool, Option("--all", help="Every letter of the tenant.")] = False,
    file: Annotated[
        FileBinaryRead | None, Option(help="One letter's corrected value; - is standard input.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Put letters through today's mapping and validation. Exits with 1 if any is refused."""
    if bool(ids) == everything:
        raise InvalidInput("give the ids of letters, or --all")
    if file is not None and len(ids or ()) != 1:
        raise InvalidInput("--file goes with one id")
    value = None if file is None else _text(file.read(), encoding)
    results = []
    with Client() as client:
        ids = ids or [letter.id for letter in _letters(client, wire.MAX_LETTERS)][::-1]
        for batch in chunked(ids, _REPLAY_BATCH):
            call = post("/v1/dead-letters/replay", wire.ReplayResult, ids=batch, value=value)
            for result in client._run(call).results:
                results.append(result)
                if not as_json:
                    what = result.detail or f"as {result.memory_id!r} in {result.scope!r}"
                    print(printable(f"{result.id}  {result.outcome}  {what}"))
    if as_json:
        print_json(wire.ReplayResult(results=results))
    elif not results:
        print("No dead letters.", file=sys.stderr)
    if any(result.outcome == "refused" for result in results):
        raise Exit(1)


def _letters(client: Client, page_size: int) -> Iterator[wire.Letter]:
    page = None
    while True:
        found = client._run(get("/v1/dead-letters", wire.LetterList, limit=page_size, page=page))
        yield from found.letters
        if (page := found.next) is None:
            return


def _heading(letter: wire.Letter) -> str:
    where = f"{letter.source}[{letter.partition}]@{letter.offset}"
    passes = "  (would pass today)" * letter.replayable
    marks = f"  (replayed: {letter.replayed})" if letter.replayed else passes
    marks += "  (value cut short)" * letter.truncated
    line = f"{letter.id}  {letter.time:%F %T}  {where}  {letter.reason}{marks}"
    return printable(line.replace("\n", " "))


def _text(data: bytes, encoding: str | None) -> str:
    encoding = encoding or encoding_of(data)
    if encoding != UTF8:
        print(f"--file is {read_as(encoding)}", file=sys.stderr)
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise InvalidInput(f"--file: {error}; name its encoding with --encoding") from None

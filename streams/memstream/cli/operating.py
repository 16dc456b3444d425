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
_BATCH = 100

dlq = Typer(name="dlq", help="List, show, replay and dismiss dead letters.", no_args_is_help=True)

Ids = Annotated[list[str] | None, Argument(metavar="[ID]...")]
All = Annotated[
    bool, Option("--all", help="Every letter that is not stored, pending or dismissed.")
]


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
    dismissed: Annotated[bool, Option("--dismissed", help="The dismissed ones instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the tenant's dead letters, newest first."""
    with Client() as client:
        found = _letters(client, min(limit + 1, wire.MAX_LETTERS), dismissed=dismissed)
        letters = list(islice(found, limit + 1))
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
    if letter.memory_id is not None:
        print(printable(f"It became {letter.memory_id!r} in {letter.scope!r}."), file=sys.stderr)
    for name, value in (letter.headers or {}).items():
        print(printable(f"{name}: {value}"), file=sys.stderr)
    if letter.value is not None:
        print(printable(letter.value) if sys.stdout.isatty() else letter.value)


@dlq.command()
def replay(
    ids: Ids = None,
    everything: All = False,
    file: Annotated[
        FileBinaryRead | None, Option(help="One letter's corrected value; - is standard input.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Put letters through today's mapping and validation. Exits with 1 if any is refused."""
    if file is not None and len(ids or ()) != 1:
        raise InvalidInput("--file goes with one id")
    value = None if file is None else _text(file.read(), encoding)
    _answer("replay", ids, everything, as_json, value=value)


@dlq.command()
def dismiss(ids: Ids = None, everything: All = False, as_json: AsJson = False) -> None:
    """Stop counting and listing letters. They can still be replayed until they expire."""
    _answer("dismiss", ids, everything, as_json)


def _answer(
    verb: str, ids: list[str] | None, everything: bool, as_json: bool, **fields: str | None
) -> None:
    if bool(ids) == everything:
        raise InvalidInput("give the ids of letters, or --all")
    results = []
    with Client() as client:
        if not ids:
            letters = _letters(client, wire.MAX_LETTERS)
            ids = [each.id for each in letters if each.replayed not in ("stored", "pending")][::-1]
        for batch in chunked(ids, _BATCH):
            call = post(f"/v1/dead-letters/{verb}", wire.ReplayResult, ids=batch, **fields)
            for result in client._run(call).results:
                results.append(result)
                if not as_json:
                    where = result.memory_id and f"as {result.memory_id!r} in {result.scope!r}"
                    words = (result.id, result.outcome, result.detail or where)
                    print(printable("  ".join(filter(None, words))))
    if as_json:
        print_json(wire.ReplayResult(results=results))
    elif not results:
        print("No dead letters are waiting.", file=sys.stderr)
    if any(result.outcome == "refused" for result in results):
        raise Exit(1)


def _letters(client: Client, page_size: int, *, dismissed: bool = False) -> Iterator[wire.Letter]:
    page = None
    while True:
        found = client._run(
            get(
                "/v1/dead-letters", wire.LetterList, limit=page_size, page=page, dismissed=dismissed
            )
        )
        yield from found.letters
        if (page := found.next) is None:
            return


def _heading(letter: wire.Letter) -> str:
    where = f"{letter.source}[{letter.partition}]@{letter.offset}"
    passes = "  (would pass today)" * letter.replayable
    marks = f"  (replayed: {letter.replayed})" if letter.replayed else passes
    marks += "  (dismissed)" * letter.dismissed + "  (value cut short)" * letter.truncated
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

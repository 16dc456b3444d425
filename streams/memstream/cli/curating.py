"""The commands that list, correct, copy and forget what is remembered."""

import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from memstream import Client, InvalidInput, NotFound, Unavailable, wire
from memstream.cli.output import (
    AsJson,
    Pairs,
    ScopeName,
    parse_pairs,
    print_json,
    print_memory,
    print_warnings,
    printable,
)
from memstream.curating import Erasure, Remains
from memstream.files import write_private

Text = Annotated[str | None, Option()]
Repeated = Annotated[list[str] | None, Option(help="May be repeated.")]
Layers = Annotated[list[str] | None, Option(help="episode or note.")]
Containing = Annotated[str | None, Option(help="Text or metadata, in any case and spacing.")]
Timezone = Annotated[str | None, Option(help="Of --since and --until, such as Europe/Lisbon.")]
Limit = Annotated[int | None, Option(min=1, help="Default: all.")]
AsLines = Annotated[bool, Option("--json", help="Print each as a line of JSON.")]


def list_(
    scope: ScopeName,
    limit: Limit = None,
    newest: Annotated[bool, Option("--newest", help="Newest first.")] = False,
    containing: Containing = None,
    since: Text = None,
    until: Text = None,
    timezone: Timezone = None,
    session: Text = None,
    kind: Repeated = None,
    role: Repeated = None,
    layer: Layers = None,
    actor: Text = None,
    agent: Text = None,
    tool: Text = None,
    metadata: Pairs = None,
    as_json: AsLines = False,
) -> None:
    """List a scope's episodes and notes by time. It makes none of them hot."""
    options: dict[str, Any] = {"containing": containing, "session": session, "actor": actor}
    options |= {"since": since, "until": until, "timezone": timezone, "agent": agent, "tool": tool}
    options |= {"kinds": kind, "roles": role, "layers": layer, "metadata": parse_pairs(metadata)}
    options |= {"order": "newest" if newest else "oldest", "limit": _page_size(limit)}
    memory = None
    with Client() as client:

        def read(page: str | None) -> tuple[list[wire.Memory], str | None]:
            found = client.memories(scope, page=page, **options)
            print_warnings(found)
            return found.memories, found.next

        for memory in islice(paged(read), limit):
            print(memory.model_dump_json()) if as_json else print_memory(memory)
    if memory is None:
        print("No memories.", file=sys.stderr)


def scopes(
    contains: Annotated[str | None, Argument(help="Part of the name, in any case.")] = None,
    limit: Limit = None,
    as_json: AsLines = False,
) -> None:
    """List the scopes that hold anything, by name."""
    each = None
    with Client() as client:

        def read(page: str | None) -> tuple[list[Any], str | None]:
            size = _page_size(limit)
            found = client.scopes(contains=contains, order="name", limit=size, page=page)
            return found.scopes, found.next

        for each in islice(paged(read), limit):
            counts = f"{each.hot:,} hot, {each.cold:,} cold, {_count(each.notes, 'note')}"
            line = printable(f"{each.scope}  {counts}").replace("\n", "\\n")
            print(each.model_dump_json() if as_json else line)
    if each is None:
        print("No scopes.", file=sys.stderr)


def edit(
    id_: Annotated[str, Argument(metavar="ID")],
    scope: ScopeName,
    text: Annotated[str | None, Argument(help="The new text.")] = None,
    metadata: Pairs = None,
    version: Annotated[str | None, Option(help="Refuse if it is no longer this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Correct an episode's text, or replace its metadata. It keeps its place."""
    with Client() as client:
        if version is None:
            found = client.fetch(scope, [id_], end=0).memories
            if not found or (version := found[0].version) is None:
                raise NotFound(f"no episode has the id {printable(id_)}")
        memory = client.edit(scope, id_, version, text=text, metadata=parse_pairs(metadata))
    print_json(memory) if as_json else print_memory(memory)


def copy(
    scope: ScopeName,
    file: Annotated[Path | None, Argument(help="Default: standard output.")] = None,
    as_json: Annotated[bool, Option("--json", help="As for a FILE that ends in .json.")] = False,
) -> None:
    """Write all that a scope remembers for its owner to read, as Markdown or JSON."""
    with Client() as client:
        found = client.copy(scope)
    as_json |= file is not None and file.suffix.lower() == ".json"
    text = found.model_dump_json(indent=2) + "\n" if as_json else found.markdown()
    if file is None:
        print(text, end="")
        return
    try:
        write_private(file, text.encode())
    except OSError as error:
        raise InvalidInput(f"cannot write to {file}: {error.strerror}") from None
    episodes = sum(len(session.episodes) for session in found.sessions)
    print(f"Wrote {counts_of(episodes, len(found.notes))} to {file}.")


def forget(
    scope: ScopeName,
    ids: Annotated[list[str] | None, Argument()] = None,
    containing: Containing = None,
    since: Text = None,
    until: Text = None,
    timezone: Timezone = None,
    session: Text = None,
    kind: Repeated = None,
    role: Repeated = None,
    layer: Layers = None,
    actor: Text = None,
    agent: Text = None,
    tool: Text = None,
    metadata: Pairs = None,
    everything: Annotated[bool, Option("--all", help="The whole scope.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Forget memories by id, all that match the filters, or a whole scope."""
    options: dict[str, Any] = {"containing": containing, "session": session, "actor": actor}
    options |= {"since": since, "until": until, "timezone": timezone, "agent": agent, "tool": tool}
    options |= {"kinds": kind, "roles": role, "layers": layer, "metadata": parse_pairs(metadata)}
    with Client() as client:
        result = client.forget(scope, ids=ids or None, all=everything, dry_run=dry_run, **options)
    print_warnings(result)
    if result.pending:
        raise Unavailable("the forget is recorded, and takes effect when ingest catches up")
    if as_json:
        print_json(result)
        return
    for memory in result.memories or ():
        print_memory(memory)
    print(_told(result, dry_run=dry_run))


def _told(result: wire.Forgotten, *, dry_run: bool) -> str:
    if result.episodes is None or result.notes is None:
        return "Forgotten."
    counts = counts_of(result.episodes, result.notes)
    if dry_run:
        return f"{counts} would go. This was a dry run: nothing has changed."
    return f"Forgotten. {counts} went." if result.episodes or result.notes else f"{counts} matched."


def erasure(scope: ScopeName, as_json: AsJson = False) -> None:
    """Say where a scope's forgotten bytes may remain. Exits with 1 until erasure is complete."""
    with Client() as client:
        found = client.erasure(scope)
    print_json(found) if as_json else print("\n".join(_report(found)))
    if not (found.known and found.complete):
        raise Exit(1)


def _report(found: Erasure) -> Iterator[str]:
    def places(title: str, remains: list[Remains]) -> list[str]:
        return [title, *(f"  in {each.where}, until {each.until}" for each in remains)]

    if not found.known:
        yield "The scope is unknown: it has never held a memory. Names are compared exactly."
        return
    yield f"Erasure of what was forgotten is {'' if found.complete else 'not yet '}complete."
    yield f"Memories that were not forgotten: {found.memories:,}."
    if found.hidden:
        yield (
            f"Of those, {found.hidden:,} are hidden by spoken requests to forget, and still "
            "stored. `memstream hidden` lists and erases them."
        )
    yield f"The scope's name is {'still' if found.name_stored else 'no longer'} stored."
    yield from places("Bytes await erasure", found.pending) if found.pending else ()
    yield from places("Bytes may remain", found.may_remain)


def paged(read: Callable[[str | None], tuple[list[Any], str | None]]) -> Iterator[Any]:
    items, page = read(None)
    yield from items
    while page is not None:
        items, page = read(page)
        yield from items


def _page_size(limit: int | None) -> int:
    return min(limit or wire.MAX_HITS, wire.MAX_HITS)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def counts_of(episodes: int, notes: int) -> str:
    return f"{_count(episodes, 'episode')} and {_count(notes, 'note')}"


COMMANDS: list[Callable[..., None]] = [scopes, list_, edit, copy, forget, erasure]

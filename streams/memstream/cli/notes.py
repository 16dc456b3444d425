"""The commands that show and edit notes, and that dream."""

from pathlib import Path
from typing import Annotated

from typer import Option

from memstream import Client, InvalidInput, NotFound
from memstream.cli.output import (
    AnyScope,
    AsJson,
    Pairs,
    ScopeName,
    parse_pairs,
    print_fields,
    print_json,
    printable,
)
from memstream.files import private, write_private
from memstream.notes import GROUNDS, INDEX_PATH, Note


def notes(
    scope: ScopeName,
    show: Annotated[str | None, Option(metavar="PATH", help="Print one Markdown file.")] = None,
    history: Annotated[str | None, Option(metavar="ID", help="Print a note's history.")] = None,
    add: Annotated[str | None, Option(metavar="TEXT", help="Add a note.")] = None,
    ttl: Annotated[str | None, Option(help="With --add: when it goes, such as 7d.")] = None,
    metadata: Pairs = None,
    restore: Annotated[
        str | None, Option(metavar="ID", help="Bring back a dropped note, or a history's entry.")
    ] = None,
    stand: Annotated[str | None, Option(metavar="ID", help="Make a note lead prompts.")] = None,
    by: Annotated[str, Option(metavar="NAME", help="With --stand: who confirms it.")] = "",
    unstand: Annotated[str | None, Option(metavar="ID", help="Make a note topical.")] = None,
    dropped: Annotated[
        bool, Option("--dropped", help="List the notes that a new reading did not keep.")
    ] = False,
    delete: Annotated[str | None, Option(metavar="ID", help="Delete a note.")] = None,
    export: Annotated[Path | None, Option(metavar="FOLDER", help="Write the tree there.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a scope's notes, or do one of the things below."""
    actions = (show, history, add, restore, stand, unstand, delete, export)
    if dropped + sum(given is not None for given in actions) > 1:
        raise InvalidInput(
            "give only one of --show, --history, --add, --restore, --stand, --unstand, --dropped, "
            "--delete and --export"
        )
    if add is None and (ttl or metadata):
        raise InvalidInput("--ttl and --metadata need --add")
    with Client() as client:
        if export is not None:
            _export(client, scope, export)
        elif show is not None:
            file = client.note_file(scope, show)
            print_json(file) if as_json else print(printable(file.text), end="")
        elif add is not None:
            note = client.add_note(scope, add, ttl=ttl, metadata=parse_pairs(metadata))
            print_json(note) if as_json else print(_line(note, note.path))
        elif restore is not None:
            note = client.restore_note(scope, restore)
            print_json(note) if as_json else print(_line(note, note.path))
        elif (chosen := stand or unstand) is not None:
            version = client.note_history(scope, chosen).note.version
            note = client.update_note(
                scope, chosen, version, standing=bool(stand), confirmed_by=by if stand else None
            )
            print_json(note) if as_json else print(_line(note, note.path))
        elif delete is not None:
            deleted = client.delete_note(scope, delete)
            print_json(deleted) if as_json else print(f"deleted {printable(deleted.id)}")
        elif history is not None:
            past = client.note_history(scope, history)
            lines = [_line(past.note, "current"), *(_line(n, n.status) for n in past.history)]
            print_json(past) if as_json else print("\n".join(lines))
        else:
            listed = client.notes(scope, dropped=dropped)
            lines = [_line(note, note.path) for note in listed.notes]
            print_json(listed) if as_json else print("\n".join(lines) or "No notes.")


def dream(
    scope: AnyScope = None,
    enable: Annotated[
        bool | None, Option("--on/--off", help="Switch dreaming for the scope, instead.")
    ] = None,
    again: Annotated[
        bool, Option("--again", help="Read every episode afresh. What people did to notes stays.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Distil new episodes into notes now."""
    if again and enable is not None:
        raise InvalidInput("give --again without --on or --off")
    with Client() as client:
        if enable is None:
            print_fields(client.dream(scope, again=again), as_json=as_json)
        elif scope is None:
            raise InvalidInput("--on and --off need --scope")
        else:
            switches = client.set_switches(scope, dreaming=enable)
            print_json(switches) if as_json else print(f"dreaming is {'on' if enable else 'off'}")


def categories(
    scope: Annotated[
        str | None, Option("--scope", "-s", help="Default: the tenant's, for every scope.")
    ] = None,
    add: Annotated[str | None, Option(metavar="NAME", help="Add one, or replace it.")] = None,
    description: Annotated[str | None, Option(help="What belongs in it.")] = None,
    path: Annotated[str | None, Option(help="The file of its notes, such as sizes.md.")] = None,
    example: Annotated[list[str] | None, Option(help="A statement. May be repeated.")] = None,
    remove: Annotated[str | None, Option(metavar="NAME", help="Its notes stay.")] = None,
    as_json: AsJson = False,
) -> None:
    """List or change your own categories of notes."""
    if (add is None and (description or path or example)) or (add and not (description and path)):
        raise InvalidInput("--add, --description and --path go together, with any --example")
    with Client() as client:
        found = client.categories(scope)
        by_name = {each.name.casefold(): dict(each) for each in found.categories}
        if remove is not None and by_name.pop(remove.casefold(), None) is None:
            raise NotFound(f"the {'scope itself' if scope else 'tenant'} has no such category")
        if add is not None:
            given = {"description": description, "path": path, "examples": example or []}
            by_name[add.casefold()] = {"name": add, **given}
        if add is not None or remove is not None:
            found = client.set_categories(scope, list(by_name.values()))
    lines = [
        "\n    ".join(
            [f"{each.name}  {each.path}{whose}", each.description, *map(repr, each.examples)]
        )
        for whose, some in (("", found.categories), ("  (the tenant's)", found.inherited))
        for each in some
    ]
    print_json(found) if as_json else print(printable("\n".join(lines)) or "No categories.")


def _line(note: Note, place: str) -> str:
    remarks = {
        f"stands: {', '.join(GROUNDS[ground] for ground in note.grounds)}": note.standing,
        f"said {note.count} times": note.count > 1,
        f"until {note.until and note.until.date()}": note.until,
        f"see the later {', '.join(note.later)}": note.later,
    }
    about = "".join(f"  ({remark})" for remark, applies in remarks.items() if applies)
    text = f"{note.id}  {note.time:%Y-%m-%d}  {place}{about}\n{note.text}"
    return printable(text.replace("\n", "\n    "))


def _export(client: Client, scope: str, folder: Path) -> None:
    paths = dict.fromkeys([INDEX_PATH, *(note.path for note in client.notes(scope).notes)])
    try:
        # Files of an earlier export would keep notes that have since been forgotten.
        if folder.exists() and any(folder.iterdir()):
            raise InvalidInput(f"{folder} is not empty")
        for path in paths:
            target = folder / path
            if not target.resolve().is_relative_to(folder.resolve()):
                raise InvalidInput("the server named a file outside the folder")
            private(target.parent)
            write_private(target, client.note_file(scope, path).text.encode())
    except OSError as error:
        raise InvalidInput(f"cannot write to {folder}: {error.strerror}") from None
    print(f"wrote {len(paths)} files to {folder}")

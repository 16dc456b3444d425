"""The commands that show what was done, what worked, and what is still open."""

import sys
from typing import Annotated

from typer import Argument, Option

from memstream import Client, NotFound
from memstream.cli.memories import Scopes
from memstream.cli.output import AsJson, ScopeName, print_json, print_warnings, printable
from memstream.records import SessionRecord


def sessions(
    scope: ScopeName,
    session: Annotated[str | None, Argument(help="Print this one's record.")] = None,
    limit: int = 20,
    as_json: AsJson = False,
) -> None:
    """List the latest sessions, or print the record of one."""
    with Client() as client:
        if session is None:
            listed = client.sessions(scope, limit=limit)
            print_warnings(listed)
            if as_json:
                print_json(listed)
            for each in [] if as_json else listed.sessions:
                print(printable(f"{each.last:%Y-%m-%d %H:%M}  {each.session}  {each.title or ''}"))
            return
        page = client.session(scope, session, limit=limit)
    print_warnings(page)
    if as_json:
        print_json(page)
    elif page.record is not None:
        _print_record(page.record, "" if page.outcome is None else f" (outcome {page.outcome:g})")
    elif page.memories:
        print("It has no record yet. `memstream dream` writes one.", file=sys.stderr)
    else:
        raise NotFound("the scope has no such session")


def precedents(
    task: Annotated[str, Argument(help="As the user put it.")],
    scope: Scopes,
    limit: int = 3,
    as_json: AsJson = False,
) -> None:
    """Print earlier sessions that began like this task, and how they went."""
    with Client() as client:
        found = client.precedents(scope, task, limit=limit)
    print_warnings(found)
    if as_json:
        print_json(found)
    for each in [] if as_json else found.precedents:
        _print_record(each.record, f" ({each.session}: {each.result}, {each.similarity:.2f} alike)")


def open_items(
    scope: ScopeName,
    done: Annotated[str | None, Option(metavar="ID", help="Close this item first.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the tasks, promises and plans that are open."""
    with Client() as client:
        if done is not None:
            client.update_note(
                scope, done, client.note_history(scope, done).note.version, done=True
            )
        listed = client.open_items(scope)
    if as_json:
        print_json(listed)
    for note in [] if as_json else listed.notes:
        due = (
            f"  {'overdue since' if note.overdue else 'due'} {note.due:%Y-%m-%d}"
            if note.due
            else ""
        )
        print(printable(f"{note.id}  {note.text}{due}"))


def _print_record(record: SessionRecord, remark: str) -> None:
    parts = record.parts().items()
    lines = [f"  {'' if n else name:<11}{q}" for name, own in parts for n, q in enumerate(own)]
    print(printable("\n".join([record.title + remark, *(lines or [f"  {record.summary}"])])))

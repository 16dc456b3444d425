"""The commands that find and read memories on a running server."""

import sys
from typing import Annotated

from typer import Argument, Option

from memstream import Client, NotFound
from memstream.cli.output import (
    AnyScope,
    AsJson,
    Pairs,
    ScopeName,
    parse_pairs,
    print_fields,
    print_json,
    print_memory,
    print_warnings,
    printable,
)

Text = Annotated[str | None, Option()]
Scopes = Annotated[list[str], Option("--scope", "-s", help="Whose memory. May be repeated.")]


def search(
    query: Annotated[str, Argument(help="What to look for.")],
    scope: Scopes,
    limit: int = 10,
    since: Text = None,
    until: Text = None,
    session: Text = None,
    kind: Annotated[list[str] | None, Option(help="May be repeated.")] = None,
    role: Annotated[list[str] | None, Option(help="May be repeated.")] = None,
    layer: Annotated[list[str] | None, Option(help="episode or note.")] = None,
    actor: Text = None,
    agent: Text = None,
    tool: Text = None,
    metadata: Pairs = None,
    now: Annotated[str | None, Option(help='The reference for "last month" and the like.')] = None,
    timezone: Annotated[str | None, Option(help="Such as Europe/Lisbon.")] = None,
    min_relevance: Annotated[float | None, Option(help="From 0 to 1.")] = None,
    half_life: Annotated[str | None, Option(help="Favour recent memories, such as 30d.")] = None,
    explain: Annotated[bool, Option("--explain", help="Say why each hit ranks there.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search hot and cold memories."""
    with Client() as client:
        result = client.search(
            scope,
            query,
            limit=limit,
            since=since,
            until=until,
            session=session,
            kinds=kind,
            roles=role,  # type: ignore[arg-type]
            layers=layer,  # type: ignore[arg-type]
            actor=actor,
            agent=agent,
            tool=tool,
            metadata=parse_pairs(metadata),
            now=now,
            timezone=timezone,
            min_relevance=min_relevance,
            half_life=half_life,
            explain=explain,
        )
    print_warnings(result)
    if as_json:
        print_json(result)
        return
    for hit in result.hits:
        print_memory(hit, f"{hit.relevance:.2f}  ")
        if gains := [each.text for each in hit.reasons or () if each.share > 0]:
            print(f"    {' '.join(gains[:3])}")
        if hit.explain:
            shares = (f"{name} {share:+.2f}" for name, share in hit.explain.items() if share)
            print(f"    score {hit.score:.2f}: {', '.join(shares)}")
        if hit.via:
            print(printable(f"    via {' → '.join(hit.via)}"))
    if not result.hits:
        print("No hits.", file=sys.stderr)


def fetch(
    ids: list[str],
    scope: ScopeName,
    around: Annotated[int, Option(min=0, help="Turns to add on each side.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Print memories whole, by id."""
    with Client() as client:
        result = client.fetch(scope, ids, around=around)
    print_warnings(result)
    if as_json:
        print_json(result)
    else:
        for memory in result.memories:
            print_memory(memory)
    if missing := set(ids) - {memory.id for memory in result.memories}:
        raise NotFound(f"no memory has the id {', '.join(sorted(missing))}")


def stats(scope: AnyScope = None, as_json: AsJson = False) -> None:
    """Count memories by tier."""
    with Client() as client:
        print_fields(client.stats(scope), as_json=as_json)

"""The commands that read the server's settings: `doctor`, `recover` and `topics`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import orjson
from typer import Exit, Option, echo, style

from memstream.cli.output import printable
from memstream.errors import SetupError
from memstream_workers.cli.serving import Cold, Data, Kafka, Milvus, Model

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def doctor(
    data: Data = None,
    kafka: Kafka = None,
    milvus: Milvus = None,
    cold: Cold = None,
    model: Model = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Check every dependency, and say what to fix. Exits with 1 on an error."""
    from memstream_workers.app.doctor import Diagnosis, examine
    from memstream_workers.app.settings import load_settings

    found: Iterator[Diagnosis]
    try:
        found = examine(
            load_settings(data=data, kafka=kafka, milvus=milvus, cold=cold, model=model)
        )
    except SetupError as error:
        found = iter([Diagnosis("settings", "error", str(error))])
    findings = []
    for finding in found:
        findings.append(finding)
        if not as_json:
            level = style(f"{finding.level:<8}", fg=_COLOURS[finding.level])
            echo(f"{level} {finding.part:<8} {printable(finding.message)}")
    if as_json:
        report = {"findings": [asdict(finding) for finding in findings]}
        print(orjson.dumps(report, option=orjson.OPT_INDENT_2).decode())
    if any(finding.level == "error" for finding in findings):
        raise Exit(1)


def recover(
    data: Data = None,
    kafka: Kafka = None,
    milvus: Milvus = None,
    cold: Cold = None,
    model: Model = None,
    new_log: Annotated[
        bool, Option("--new-log", help="The log is new, and the earlier one is not to be replayed.")
    ] = False,
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="Go on even if something cannot be restored.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Rebuild Milvus from the cold store and the log. Stop every process first."""
    from rich.console import Console
    from rich.progress import Progress

    from memstream_workers.app import recovering
    from memstream_workers.app.settings import load_settings

    settings = load_settings(data=data, kafka=kafka, milvus=milvus, cold=cold, model=model)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Restoring", total=1)
        done = recovering.recover(
            settings,
            lambda share: bar.update(task, completed=share),
            accept_loss=accept_loss,
            new_log=new_log,
        )
    if as_json:
        print(orjson.dumps(done, option=orjson.OPT_INDENT_2).decode())
    else:
        print(
            f"Restored {done.rows:,} rows from the archive, and replayed {done.replayed:,} records "
            f"of the log. Milvus holds {done.hot:,} hot memories, {done.cold:,} cold ones and "
            f"{done.notes:,} notes, in {done.scopes:,} scopes."
        )
        remarks = {
            "memories get their deep vectors once memstream runs": done.unrefined,
            "cold memories were found in segments that the archive does not list": done.salvaged,
            "memories are lost, and their earlier versions were removed": done.lost,
            "scopes have lost their names, and are listed again after a write": done.nameless,
        }
        for remark, count in remarks.items():
            if count:
                print(f"{count:,} {remark}.")
        for why in done.losses:
            print(printable(f"Not restored: {why}."))
    if done.losses and not accept_loss:
        raise Exit(1)


def topics(
    principal: Annotated[
        str | None, Option(help="memstream's Kafka principal. Default: User: and its SASL name.")
    ] = None,
) -> None:
    """Print the Kafka topics, settings and ACLs that memstream needs, as a shell script."""
    from memstream_workers.app.settings import load_settings
    from memstream_workers.app.topics import render_topics

    print(render_topics(load_settings(), principal))

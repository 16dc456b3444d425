"""The commands that run a process."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from memstream.errors import SetupError


class Role(StrEnum):
    INGEST = "ingest"
    REFINE = "refine"
    TIERING = "tiering"
    DREAMING = "dreaming"


Data = Annotated[Path | None, Option(help="The folder of the embedded parts.")]
Host = Annotated[str | None, Option(help="The address to listen on. Default: loopback.")]
Kafka = Annotated[str | None, Option(help="Brokers, as host:port.")]
Milvus = Annotated[str | None, Option(help="A Milvus server's URI.")]
Cold = Annotated[str | None, Option(help="A folder, or s3://bucket/prefix.")]
ColdAfter = Annotated[str | None, Option(help="How long a memory stays hot unused, such as 30d.")]
Model = Annotated[str | None, Option(help="The deep model, by name or folder, or 'none'.")]


def serve(
    data: Data = None,
    host: Host = None,
    port: Annotated[int | None, Option(help="Default: 8700.")] = None,
    kafka: Kafka = None,
    milvus: Milvus = None,
    cold: Cold = None,
    cold_after: ColdAfter = None,
    model: Model = None,
    owner_only: Annotated[
        bool | None, Option("--owner-only", help="Keep other users of this machine out.")
    ] = None,
) -> None:
    """Serve the API. Unless both Kafka and Milvus are set, also run every worker."""
    flags = dict(locals())
    from memstream_workers.app.process import ROLES, run_process
    from memstream_workers.app.settings import load_settings

    settings = load_settings(**flags)
    cluster = settings.kafka is not None and settings.milvus is not None
    run_process(settings, () if cluster else ROLES, api=True)


def worker(
    roles: Annotated[list[Role], Argument(metavar="ROLE...", help=", ".join(Role))],
    host: Host = None,
    metrics_port: Annotated[int | None, Option("--port", help="For /metrics and probes.")] = None,
    kafka: Kafka = None,
    milvus: Milvus = None,
    cold: Cold = None,
    cold_after: ColdAfter = None,
    model: Model = None,
) -> None:
    """Run a worker of a cluster. Start more copies to scale."""
    flags = {name: value for name, value in locals().items() if name != "roles"}
    from memstream_workers.app.process import run_process
    from memstream_workers.app.settings import load_settings

    settings = load_settings(**flags)
    if settings.kafka is None or settings.milvus is None:
        raise SetupError(
            "a worker needs MEMSTREAM_KAFKA and MEMSTREAM_MILVUS; "
            "without them, `memstream serve` runs every role itself"
        )
    run_process(settings, [role.value for role in dict.fromkeys(roles)], api=False)


def milvus_lite(
    data: Annotated[Path, Option(help="The folder of its data.", file_okay=False)],
    port: Annotated[int, Option(min=0, max=65535, help="The port, on loopback.")] = 19530,
) -> None:
    """Run Milvus Lite as a server, to try a cluster on one machine. It asks for no password."""
    from memstream_workers.stores.hot.lite.internals import check_internals

    check_internals()
    # Only now, because the patches import the names that were just checked.
    from memstream_workers.stores.hot.lite import server

    server.serve(str(data), port)

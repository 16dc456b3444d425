"""Where things are stored, and how the pipeline runs."""

from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from memstream.times import Duration
from memstream_workers.app.settings.base import Group


class CoreSettings(Group):
    data: Path = Field(Path("memstream-data"), description="The folder of the embedded parts.")
    host: str = Field("127.0.0.1", description="Where the API and the workers' metrics listen.")
    port: int = Field(8700, ge=0, le=65535, description="The API's port.")
    metrics_port: int = Field(
        0, ge=0, le=65535, description="A worker's port for `/metrics` and probes; 0 picks one."
    )
    milvus: str | None = Field(
        None, description="A Milvus server's URI. Unset: Milvus Lite, in the data folder."
    )
    milvus_token: SecretStr | None = Field(None, description="`user:password`, or an API key.")
    milvus_ca: Path | None = Field(None, description="The CA file for an `https://` Milvus.")
    milvus_prefix: str = Field(
        "memstream", pattern=r"^[A-Za-z_]\w{0,63}$", description="Starts each collection's name."
    )
    cold: str | None = Field(
        None, description="A folder or `s3://bucket/prefix`. Unset: `cold` in the data folder."
    )
    s3_endpoint: str | None = Field(
        None, description="MinIO's URL. Unset: `AWS_ENDPOINT_URL`, or else AWS."
    )
    model: str = Field(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        description="The deep model, by name or folder, or by its name at the embedding endpoint. "
        "`none` turns the deep lane off.",
    )
    refine_threads: int | None = Field(
        None,
        ge=1,
        description="Threads in which a refine worker runs its own model on a backlog. "
        "Unset: one per core.",
    )
    batch_size: int = Field(2000, ge=1, description="Ingest writes once it has this many events.")
    batch_wait: Duration = Field(
        timedelta(milliseconds=20), description="How long ingest waits for a batch to fill."
    )
    checkpoint_every: Duration = Field(
        timedelta(minutes=1), description="How often changes are archived and the log trimmed."
    )
    log_max_bytes: int = Field(
        4 << 30, ge=1, description="Writes are refused while the embedded log holds this much."
    )
    wait_timeout: Duration = Field(
        timedelta(seconds=30), description="How long a request waits for its write to be applied."
    )
    cache_bytes: int = Field(384 << 20, ge=1, description="The API's cache of scopes.")
    redact: bool = Field(True, description="Mask keys, tokens and passwords.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="Of the process's own log."
    )

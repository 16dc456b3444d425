"""An embedding endpoint."""

from datetime import timedelta

from pydantic import Field, SecretStr

from memstream.times import Duration
from memstream_workers.app.settings.base import Group


class EmbeddingSettings(Group):
    embeddings_url: str | None = Field(
        None,
        pattern=r"^https?://[^\s/]\S*$",
        description="An OpenAI-compatible base URL, ending in `/v1`, that serves "
        "`MEMSTREAM_MODEL`. Unset: each process runs the model itself.",
    )
    embeddings_api_key: SecretStr | None = Field(None, description="Sent as a bearer token.")
    embeddings_dimensions: int | None = Field(
        None, ge=2, le=8192, description="Asks for shorter vectors, which only some models give."
    )
    embeddings_query_prefix: str | None = Field(None, description="Put before each query.")
    embeddings_passage_prefix: str | None = Field(None, description="Put before each memory.")
    embeddings_revision: str | None = Field(
        None, description="Any label. Change it when the model changes and its name does not."
    )
    embeddings_batch_size: int = Field(32, ge=2, le=512, description="Texts in one request.")
    embeddings_concurrency: int = Field(
        4,
        ge=1,
        le=256,
        description="Requests that a refine worker has in flight for a backlog. New memories have "
        "as many again.",
    )
    embeddings_timeout: Duration = Field(timedelta(minutes=1), description="For one request.")
    embeddings_query_timeout: Duration = Field(
        timedelta(seconds=1), description="After this, a search answers without deep vectors."
    )

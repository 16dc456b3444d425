"""All settings. Their reference page is checked against these declarations."""

from typing import Any, Self

from pydantic import SecretStr, ValidationError, model_validator
from pydantic_settings import SettingsError

from memstream.errors import SetupError
from memstream_workers.api.auth.access import Access
from memstream_workers.app.settings.access import AccessSettings
from memstream_workers.app.settings.core import CoreSettings
from memstream_workers.app.settings.dreaming import DreamingSettings
from memstream_workers.app.settings.embeddings import EmbeddingSettings
from memstream_workers.app.settings.kafka import KafkaGroup
from memstream_workers.app.settings.lifecycle import LifecycleSettings
from memstream_workers.app.settings.search import SearchSettings
from memstream_workers.models.deep import model_id
from memstream_workers.models.embeddings import EmbeddingEndpoint


class Settings(
    AccessSettings,
    LifecycleSettings,
    DreamingSettings,
    SearchSettings,
    EmbeddingSettings,
    KafkaGroup,
    CoreSettings,
):
    """Nothing below `app` sees this: each part is given its own few values."""

    @property
    def access(self) -> Access:
        return Access(
            host=self.host,
            allowed_hosts=self.allowed_hosts,
            keys_path=(self.keys_file or self.data / "keys.json").expanduser(),
            keys_named=self.keys_file is not None,
            allow_no_auth=self.allow_no_auth,
            owner_only=self.owner_only,
            rate_limit=self.rate_limit,
            # Without keys all callers count as one, which only a chosen limit should hold back.
            keyless_rate_limit=self.rate_limit * ("rate_limit" in self.model_fields_set),
        )

    @model_validator(mode="after")
    def _endpoints_model_is_named(self) -> Self:
        is_named = "model" in self.model_fields_set and self.model.lower() != "none"
        if self.embeddings_url is not None and not is_named:
            raise ValueError("set MEMSTREAM_MODEL to a model that MEMSTREAM_EMBEDDINGS_URL serves")
        return self

    @property
    def embedding_endpoint(self) -> EmbeddingEndpoint | None:
        if self.embeddings_url is None:
            return None
        key = self.embeddings_api_key
        return EmbeddingEndpoint(
            url=self.embeddings_url,
            model=self.model,
            api_key=key.get_secret_value() if key else None,
            dimensions=self.embeddings_dimensions,
            query_prefix=self.embeddings_query_prefix or "",
            passage_prefix=self.embeddings_passage_prefix or "",
            revision=self.embeddings_revision or "",
            batch_size=self.embeddings_batch_size,
            timeout_s=self.embeddings_timeout.total_seconds(),
            query_timeout_s=self.embeddings_query_timeout.total_seconds(),
        )

    def deep_model_id(self) -> str | None:
        """None if the deep lane is off. It blocks while it reads a model's folder."""
        if endpoint := self.embedding_endpoint:
            return endpoint.id
        return None if self.model.lower() == "none" else model_id(self.model)

    @property
    def secrets(self) -> list[str]:
        secrets = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        # Milvus' token is `user:password`.
        return secrets + [secret.partition(":")[2] for secret in secrets]


def load_settings(**flags: Any) -> Settings:
    """The environment, overridden by the flags that were given."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except SettingsError as error:
        raise SetupError(f"{error}: {error.__cause__}") from None
    except ValidationError as error:
        causes = []
        for problem in error.errors():
            variable = f"MEMSTREAM_{problem['loc'][0]}: ".upper() if problem["loc"] else ""
            causes.append(variable + problem["msg"].removeprefix("Value error, "))
        raise SetupError("; ".join(causes)) from None

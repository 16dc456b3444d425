"""All settings. Their reference page is checked against these declarations."""

from typing import Any

from pydantic import SecretStr, ValidationError
from pydantic_settings import SettingsError

from memstream.errors import SetupError
from memstream_workers.api.auth.access import Access
from memstream_workers.app.settings.access import AccessSettings
from memstream_workers.app.settings.core import CoreSettings
from memstream_workers.app.settings.dreaming import DreamingSettings
from memstream_workers.app.settings.kafka import KafkaGroup
from memstream_workers.app.settings.lifecycle import LifecycleSettings
from memstream_workers.app.settings.search import SearchSettings


class Settings(
    AccessSettings, LifecycleSettings, DreamingSettings, SearchSettings, KafkaGroup, CoreSettings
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

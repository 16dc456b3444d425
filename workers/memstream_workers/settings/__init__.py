"""All settings. docs/settings.md is checked against these declarations."""

from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from memstream.errors import SetupError
from memstream_workers.settings.access import AccessSettings
from memstream_workers.settings.core import CoreSettings
from memstream_workers.settings.dreaming import DreamingSettings
from memstream_workers.settings.kafka import KafkaSettings
from memstream_workers.settings.lifecycle import LifecycleSettings
from memstream_workers.settings.search import SearchSettings


class Settings(
    AccessSettings, LifecycleSettings, DreamingSettings, SearchSettings, KafkaSettings, CoreSettings
):
    pass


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

"""Who may call the API, and how much."""

import json
import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from memstream_workers.app.settings.base import Group

_HOST = re.compile(r"(\*|[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?", re.ASCII)


class AccessSettings(Group):
    keys_file: Path | None = Field(
        None, description="The API keys. Unset: `keys.json` in the data folder, once it exists."
    )
    allow_no_auth: bool = Field(False, description="Listen beyond loopback without API keys.")
    owner_only: bool = Field(
        False, description="Admit only the user who runs the server, and any API keys."
    )
    allowed_hosts: Annotated[list[str], NoDecode] = Field(
        [], description="More names that the API answers to: a JSON list, or with commas between."
    )
    rate_limit: int = Field(
        5000, ge=0, description="Requests a second for each key, at each API copy. 0: no limit."
    )

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value.lstrip().startswith(('["', "[]", "[ ")):
            return json.loads(value)
        return [name for name in value.split(",") if name.strip()]

    @field_validator("allowed_hosts")
    @classmethod
    def _without_ports(cls, hosts: list[str]) -> list[str]:
        matches = [_HOST.fullmatch(host.strip().lower()) for host in hosts]
        if not all(matches):
            raise ValueError("expected host names, such as memory.example.com, with no scheme")
        return [match[1] for match in matches if match]

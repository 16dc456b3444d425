"""Who may call the API, and how much."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Access:
    host: str
    allowed_hosts: Sequence[str]
    keys_path: Path
    keys_named: bool
    """The file was asked for by name, so it must exist."""
    allow_no_auth: bool
    owner_only: bool
    """Only the user who runs the server is admitted without a key from the file."""
    rate_limit: int
    keyless_rate_limit: int

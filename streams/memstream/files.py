"""This user's own folder, and folders and files that nobody else on the machine can read."""

import os
from pathlib import Path


def user_folder() -> Path:
    base = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".local" / "share") / "memstream"


def private(folder: Path) -> Path:
    """The folder, made if need be so that only this user can enter it."""
    if not folder.parent.exists():
        private(folder.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder

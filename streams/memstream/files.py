"""This user's own folder, and folders and files that nobody else on the machine can read."""

import os
import stat
from contextlib import suppress
from functools import partial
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


def restrict(path: Path) -> None:
    """Take away the access that other users have to a file or folder, if it exists.

    What another user owns is theirs to decide, and a folder such as /tmp is shared by design.
    """
    with suppress(FileNotFoundError, PermissionError):
        mode = path.stat().st_mode
        if mode & 0o077 and not mode & stat.S_ISVTX and (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            path.chmod(stat.S_IMODE(mode) & ~0o077)


def write_private(file: Path, data: bytes) -> None:
    """Nobody else can read the file at any moment, even if they could read the one it replaces."""
    with open(file, "wb", opener=partial(os.open, mode=0o600)) as stream:
        restrict(file)
        stream.write(data)

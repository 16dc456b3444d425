"""Where this user's files are, and which scope a folder belongs to."""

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


def default_scope(cwd: str | None = None) -> str:
    """The path of the git repository, or outside one, of the folder.

    Claude Code's project comes before `cwd`, which moves whenever the agent runs `cd`.
    """
    if named := os.environ.get("MEMSTREAM_SCOPE"):
        return named
    start = Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd or ".").resolve()
    root = next((_main_tree(f) for f in (start, *start.parents) if (f / ".git").exists()), start)
    return os.fsencode(root).decode(errors="backslashreplace")


def _main_tree(folder: Path) -> Path:
    """A linked worktree shares its repository's memory. A submodule has its own."""
    try:
        pointer = os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir:").strip()
        git_dir = folder / pointer
        common = (git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()).resolve()
    except (OSError, ValueError):
        return folder
    return common.parent if common.name == ".git" else common

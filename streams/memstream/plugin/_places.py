"""Who this user is, and which scope a folder belongs to."""

import os
from functools import cache
from pathlib import Path

_GIT_TIMEOUT_S = 5


def default_scope(cwd: str | None = None) -> str:
    """The path of the git repository, or outside one, of the folder.

    Claude Code's project comes before `cwd`, which moves whenever the agent runs `cd`.
    """
    if named := os.environ.get("MEMSTREAM_SCOPE"):
        return named
    start = Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd or ".").resolve()
    root = next((_main_tree(f) for f in (start, *start.parents) if (f / ".git").exists()), start)
    return os.fsencode(root).decode(errors="backslashreplace")


@cache
def git_user(cwd: str | None = None) -> str | None:
    import subprocess

    try:
        done = subprocess.run(
            ["git", "config", "user.name"],
            cwd=cwd if cwd and Path(cwd).is_dir() else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").strip() or None


def _main_tree(folder: Path) -> Path:
    """A linked worktree shares its repository's memory. A submodule has its own."""
    try:
        pointer = os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir:").strip()
        git_dir = folder / pointer
        common = (git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()).resolve()
    except (OSError, ValueError):
        return folder
    return common.parent if common.name == ".git" else common

"""What the hook has put into each of an agent's sessions. It keeps hashes, and no text."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from memstream.files import private, user_folder

_MAX_MARKS = 2000
_FORGET_SESSION_S = 7 * 86400


def session_file(folder: str, session: str) -> Path:
    return user_folder() / "hook" / folder / quote(session, safe="").replace(".", "%2E")[:200]


def write(file: Path, text: str) -> None:
    """The first for a session also removes the files of those that are long over."""
    for other in () if file.exists() else private(file.parent).iterdir():
        with suppress(FileNotFoundError):
            if other.stat().st_mtime < time.time() - _FORGET_SESSION_S:
                other.unlink()
    file.write_text(text)


def marks(session: str) -> list[str]:
    try:
        found = session_file("injected", session).read_text(errors="replace").split()
    except OSError:
        return []
    return [mark for mark in found if mark.isascii() and len(mark) <= 32][-_MAX_MARKS:]


def keep(session: str, all_marks: Sequence[str]) -> None:
    """Failing costs no more than a repeat."""
    with suppress(OSError):
        write(session_file("injected", session), " ".join(dict.fromkeys(all_marks)))

"""Changing an agent's settings files, and putting them back."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import tomlkit

from memstream.errors import SetupError
from memstream.files import private
from memstream.plugin._settings import Change, Document

Edit = Callable[[Document], None]


def printed(file: Path, edits: Sequence[Edit]) -> str:
    return _edited(file, b"", edits).decode()


def install(changes: Sequence[Change]) -> Iterator[str]:
    """Says what it did to each file. If one of them cannot be read, none is changed."""
    for file, old, bare, new in _plan(changes):
        if _same(file, old, new):
            yield f"{file} is up to date."
            continue
        # A file that we have been in before is not the one to go back to.
        if file.exists() and _same(file, old, bare):
            _write(_backup(file), old, like=file)
            yield f"Kept {file} as {_backup(file).name}."
        _write(file, new, like=file)
        yield f"Wrote {file}."


def uninstall(changes: Sequence[Change]) -> Iterator[str]:
    """Takes out what is ours. Whatever else has changed since the install stays."""
    for file, old, bare, _ in _plan(changes):
        backup = _backup(file)
        if _same(file, old, bare):
            yield f"{file} has nothing of memstream's."
        elif backup.exists() and _same(file, _edited_back(file, changes), bare):
            _write(file, backup.read_bytes(), like=file)
            backup.unlink()
            yield f"Restored {file}."
        elif not (bare.strip(b"{} \r\n") or file.is_symlink()):
            file.unlink()
            yield f"Removed {file}, which held nothing else."
        else:
            _write(file, bare, like=file)
            yield f"Took memstream out of {file}."


def _plan(changes: Sequence[Change]) -> list[tuple[Path, bytes, bytes, bytes]]:
    """Each file: as it is, without our settings, and with them."""
    plan = []
    for file in dict.fromkeys(change.file for change in changes):
        own = [change for change in changes if change.file == file]
        old = file.read_bytes() if file.exists() else b""
        bare = _edited(file, old, [change.remove for change in own])
        plan.append((file, old, bare, _edited(file, old, [change.add for change in own])))
    return plan


def _edited_back(file: Path, changes: Sequence[Change]) -> bytes:
    """The backup as an install and an uninstall would leave it: without its empty lists."""
    own = [change for change in changes if change.file == file]
    edits = [*(change.add for change in own), *(change.remove for change in own)]
    return _edited(file, _backup(file).read_bytes(), edits)


def _same(file: Path, one: bytes, other: bytes) -> bool:
    """Apart from spacing. A comment counts."""
    return _edited(file, one, []).split() == _edited(file, other, []).split()


def _edited(file: Path, data: bytes, edits: Sequence[Edit]) -> bytes:
    is_toml = file.suffix == ".toml"
    try:
        text = data.decode("utf-8-sig")
        document = tomlkit.parse(text) if is_toml else json.loads(text.strip() or "{}")
        for edit in edits:
            edit(document)
        if is_toml:
            return tomlkit.dumps(document).encode()
        return f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode(
            errors="backslashreplace"
        )
    except ValueError as error:
        cause = f"it is not plain {'TOML' if is_toml else 'JSON, without comments'}: {error}"
    except (AttributeError, TypeError):
        cause = "its hooks or servers are not laid out as the agent documents them"
    raise SetupError(
        f"nothing was changed, because of {file}: {cause}. Mend it, or leave out the flag and "
        "merge the settings by hand"
    )


def _backup(file: Path) -> Path:
    return file.with_name(f"{file.name}.before-memstream")


def _write(file: Path, data: bytes, like: Path) -> None:
    """All at once, since the agent may be running. Links and permissions stay."""
    target = file.resolve()
    draft = private(target.parent) / f".{target.name}.memstream"
    draft.touch(0o600)
    draft.write_bytes(data)
    if like.exists():
        shutil.copymode(like, draft)
    draft.replace(target)

"""Who said it, where a row or a message names someone."""

from typing import Any

from memstream.importers.base import Skip
from memstream.importers.columns import names_for
from memstream.importers.messages import known_role

_NAME_KEYS = (
    *("name", "display_name", "displayName", "real_name", "full_name", "nickname", "username"),
    *("login", "user", "email", "id"),
)
_ROLE_KEYS = ("role", "type")


def speaker_of(message: dict[str, Any]) -> tuple[str | None, list[Skip]]:
    """The name that a chat message gives its speaker, and what to report if it cannot be read."""
    role = known_role(message.get("role"))
    if role in (None, "tool"):
        return None, []
    name = _name(message.get("name"))
    return (name, []) if name else speaker_in(message, role)[1:]


def speaker_in(record: dict[str, Any], role: object) -> tuple[str | None, str | None, list[Skip]]:
    """The role and the name that a record's members give, and the members that hold neither."""
    actors = names_for("actor", record)
    members = [*actors, *names_for("speaker", record)]
    # Beside an assistant's words, `user` is whom they were said to.
    members += (
        [*names_for("user", record), *names_for("name", record)]
        if role in (None, "", "user")
        else []
    )
    stated: str | None = None
    unplaced: list[Skip] = []
    for member in members:
        value = record[member]
        about = value if isinstance(value, dict) else {"role": value}
        roles = (known_role(about.get(key)) for key in _ROLE_KEYS)
        own_role, name = next(filter(None, roles), None), _name(value)
        stated = stated or own_role
        is_role = own_role and known_role(name) == (role or own_role) and member not in actors
        if name and not is_role:
            return stated, name, []
        if value and not own_role:
            reason = f"the speaker in {member[:40]!r}, which holds no name; the message is kept"
            unplaced.append(Skip(reason))
    return stated, None, unplaced


def _name(value: object) -> str | None:
    if isinstance(value, dict):
        return next(filter(None, (_name(value.get(key)) for key in _NAME_KEYS)), None)
    return str(value).strip() if type(value) in (str, int) else None

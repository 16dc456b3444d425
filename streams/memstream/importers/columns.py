"""What a table's columns, or a record's members, are usually called."""

import re
from functools import lru_cache
from typing import Any

from memstream.events import IMPORTED_FIELDS

_SPELLINGS = {
    "text": "content message body utterance msg message_text message_content message_body",
    "time": "timestamp created_at date datetime date_time created create_time created_on "
    "created_time created_date sent_at sent_on ts time_stamp event_time message_time",
    "session": "session_id conversation_id thread_id chat_id dialog_id dialogue_id conv_id "
    "conversation thread ticket_id",
    "role": "sender_type sender_role author_role author_type speaker_role message_role",
    "actor": "username user_name sender_name author_name speaker_name",
    "speaker": "sender from author who",
    "user": "person participant member nick nickname display_name screen_name from_name from_user "
    "customer_name creator posted_by sent_by created_by",
    "name": "full_name",
}
_FIELDS = {name: name for name in (*IMPORTED_FIELDS, *_SPELLINGS)} | {
    name: field for field, names in _SPELLINGS.items() for name in names.split()
}
_GAP = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_ZONE = re.compile(r"_(utc|gmt|ms)$")


@lru_cache(maxsize=4096)
def field_of(name: str) -> str | None:
    """An event's field, or None, or one of three that may tell who spoke.

    `speaker` is a role or a person. `user` and `name` are likely to be the speaker, but not sure.
    """
    return _FIELDS.get(_ZONE.sub("", plain_name(name)))


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    return _GAP.sub("_", name).strip("_").lower()


def names_for(field: str, record: dict[str, Any]) -> list[str]:
    """The members that are set and mean this field, the plainest spelling first."""
    names = [n for n, value in record.items() if field_of(n) == field and value not in (None, "")]
    return sorted(names, key=lambda name: name.lower() != field)


def value_of(field: str, record: dict[str, Any]) -> Any:
    values = (record[name] for name in names_for(field, record))
    return next((value for value in values if not isinstance(value, dict | list)), None)

"""Pages of anything sorted. A cursor names a place in the order, so deletions do not break it."""

import base64
import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from memstream.errors import InvalidInput

T = TypeVar("T")

_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    cursor: str | None
    """Gives the next page. None on the last one."""


def page_of(
    items: Iterable[T], key: Callable[[T], Any], form: Any, limit: int, cursor: str | None
) -> Page[T]:
    """In the order of `key`, which must be a unique tuple of the type `form`."""
    if cursor is not None:
        passed = place_of(cursor, form)
        items = (item for item in items if key(item) > passed)
    found = heapq.nsmallest(limit + 1, items, key=key)
    return Page(found[:limit], cursor_at(key(found[limit - 1])) if len(found) > limit else None)


def cursor_at(place: tuple[Any, ...]) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode((_FORMAT, place))).decode().rstrip("=")


def place_of(cursor: str, form: Any) -> Any:
    try:
        packed = base64.urlsafe_b64decode(cursor + "==")
        version, place = msgspec.msgpack.decode(packed, type=tuple[int, msgspec.Raw])
        if version == _FORMAT:
            return msgspec.msgpack.decode(place, type=form)
    except (ValueError, msgspec.DecodeError):
        raise InvalidInput("page: is not a cursor that the page before gave") from None
    raise InvalidInput("page: is a cursor of another version of memstream; start again without it")

"""Reading all the rows that are asked for, though one reply from Milvus may not hold them."""

from collections.abc import Callable, Iterator, Sequence

from more_itertools import chunked

from memstream_workers.stores.hot.failures import TooLarge
from memstream_workers.stores.hot.parts import Part, chars_of, literals
from memstream_workers.support.turns import give_way

Query = Callable[..., Sequence[Part]]
"""`MilvusClient.query` on one collection, which may raise TooLarge."""
_Page = tuple[Sequence[Part], str | None]
"""With the key after which the next page starts, if there may be one."""

_PAGE_CHARS = 8_000_000
_FIRST_ROWS = 2000
_ROWS_PER_TURN = 500
_LEAST_ROWS, _MOST_ROWS = 32, 8192
_LITES_KEYS = 65_536
_MOST_REREADS = 3


def agreed(read: Callable[[], Sequence[Part]]) -> list[Part]:
    """For a server's rows that are replaced in place: read until two answers are the same.

    If a later read overtakes it, Milvus 2.3 gives a read every old version of a row that was
    replaced in between. The oldest wins, and the rest push other rows out of the answer. That is
    common only while reads wait together for a time tick, as the first of these may.
    """
    found = list(read())
    for _ in range(_MOST_REREADS):
        before, found = found, list(read())
        if found == before:
            break
    return found


def by_keys(query: Query, pks: Sequence[str], fields: list[str]) -> list[Part]:
    give_way()
    try:
        return list(query(filter=f"pk in {literals(pks)}", output_fields=fields))
    except TooLarge:
        if not (half := len(pks) // 2):
            raise
        return by_keys(query, pks[:half], fields) + by_keys(query, pks[half:], fields)


def matching(query: Query, where: str, fields: list[str], *, lite: bool) -> Iterator[Part]:
    """In pages, each as long as the rows of the one before allow."""
    # Lite filters the whole partition for each page, so bare keys come in few and long ones.
    are_keys = lite and fields == ["pk"]
    after, rows = "", _LITES_KEYS if are_keys else _FIRST_ROWS
    while True:
        rest = f'{where} and pk > "{after}"'
        try:
            page, last = (_lites_page if lite else _servers_page)(query, rest, fields, rows)
        except TooLarge:
            if not (rows := rows // 4):
                raise
            continue
        for some in chunked(page, _ROWS_PER_TURN):
            give_way()
            yield from some
        if last is None:
            return
        if not are_keys:
            fitting = _PAGE_CHARS * len(page) // (1 + sum(map(chars_of, page)))
            rows = max(_LEAST_ROWS, min(_MOST_ROWS, fitting))
        after = last


def _lites_page(query: Query, where: str, fields: list[str], rows: int) -> _Page:
    """Lite orders by key only for an iterator."""
    page = query(filter=where, output_fields=fields, limit=rows, iterator="True")
    return page, page[-1]["pk"] if len(page) == rows else None


def _servers_page(query: Query, where: str, fields: list[str], rows: int) -> _Page:
    """A key that was inserted twice counts twice against a limit, which could thus skip rows.

    So a limit only finds where a range of keys ends, and the page is the whole of that range.
    """
    ahead = query(filter=where, output_fields=["pk"], limit=rows)
    if not ahead:
        return [], None
    if len(ahead) < rows // 4:
        return query(filter=where, output_fields=fields), None
    last = max(part["pk"] for part in ahead)
    return query(filter=f'{where} and pk <= "{last}"', output_fields=fields), last

"""JMESPath over a source record's value, with functions that reach its key and its headers."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import jmespath
import orjson
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions, signature
from jmespath.parser import ParsedResult

from memstream.errors import InvalidInput

Headers = Sequence[tuple[str, bytes | None]]


class RecordFunctions(Functions):
    """JMESPath's own functions and ours, for one record."""

    def __init__(self, key: bytes | None = None, headers: Headers = ()) -> None:
        self._key = key
        self._headers = headers

    def search(self, expression: str, document: object, field: str) -> Any:
        """Raises InvalidInput, which names the field and quotes nothing of the record."""
        try:
            return _compiled(expression).search(document, jmespath.Options(custom_functions=self))
        except JMESPathTypeError as error:
            given = self._convert_to_jmespath_type(type(error.current_value).__name__)  # type: ignore[attr-defined]
            wanted = " or ".join(error.expected_types)
            cause = f"{error.function_name}() takes {wanted}, and met {given}"
        except (JMESPathError, InvalidInput) as error:
            cause = str(error)
        except (TypeError, ValueError, ArithmeticError) as error:
            cause = f"its expression does not fit the record's values ({type(error).__name__})"
        raise InvalidInput(f"{field}: {cause}")

    @signature()
    def _func_key(self) -> Any:
        """A key such as `007` or `true` stays text, so that no two keys become one."""
        text = _as_text(self._key, "key")
        try:
            return orjson.loads(text) if text and text[0] in '{["' else text
        except orjson.JSONDecodeError:
            return text

    @signature({"types": ["string"]})
    def _func_header(self, name: str) -> str | None:
        return _as_text(dict(self._headers).get(name), f"header {name}")

    @signature({"types": ["string"]}, {"types": ["string"]})
    def _func_split(self, text: str, separator: str) -> list[str]:
        return text.split(separator)


def _as_text(data: bytes | None, what: str) -> str | None:
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        raise InvalidInput(f"the record's {what} is not UTF-8") from None


def is_true(value: object) -> bool:
    """As JMESPath has it, where zero is true."""
    return value is not False and value not in (None, "", [], {})


@cache
def _compiled(expression: str) -> ParsedResult:
    return jmespath.compile(expression)


@cache
def functions_in(expression: str) -> frozenset[str]:
    """Raises ValueError if the expression could work on no record."""
    names = frozenset(_calls(_compiled(expression).parsed))
    if unknown := sorted(names - RecordFunctions.FUNCTION_TABLE.keys()):
        raise ValueError(f"JMESPath has no function {unknown[0]}()")
    return names


def _calls(node: Any) -> Iterator[str]:
    # The children of a slice are numbers.
    if isinstance(node, dict):
        if node["type"] == "function_expression":
            yield node["value"]
        for child in node["children"]:
            yield from _calls(child)

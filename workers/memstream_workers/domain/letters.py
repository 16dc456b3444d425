"""Redacting a dead letter, which is no event, and may not even be text."""

import json

from msgspec.structs import replace

from memstream.errors import InvalidInput
from memstream.jsonio import loads
from memstream.redaction import redact_value
from memstream_workers.domain.log import DeadLetter


def masked_letter(letter: DeadLetter, *, secrets: bool = True) -> DeadLetter:
    """Private text goes even if `secrets` is off.

    What needs no change keeps its bytes, and JSON stays JSON, so that it can be replayed.
    """
    return replace(
        letter,
        reason=redact_value(letter.reason, secrets=secrets),
        value=_masked_value(letter.value, secrets),
        headers=[(name, _masked_header(name, value, secrets)) for name, value in letter.headers],
    )


def _masked_value(value: bytes, secrets: bool) -> bytes:
    try:
        document = loads(value)
        masked = redact_value(document, secrets=secrets)
    except (InvalidInput, RecursionError):
        return _as_bytes(redact_value(_as_text(value), secrets=secrets))
    return value if masked == document else json.dumps(masked).encode()


def _masked_header(name: str, value: bytes, secrets: bool) -> bytes:
    """As a line, since a header's name is often all that tells a secret."""
    text = redact_value(_as_text(value), name, secrets=secrets)
    line = redact_value(f"{name}: {text}", secrets=secrets)
    return _as_bytes(line.removeprefix(f"{name}: "))


def _as_text(value: bytes) -> str:
    """Any bytes go there and back."""
    return value.decode(errors="surrogateescape")


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")

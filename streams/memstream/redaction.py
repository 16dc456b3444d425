"""Take out private text, and mask keys, tokens and passwords, before they are stored.

A rule's pattern runs only on text that holds one of its clues, and most clues are sought only in
text that has what their rule `needs`. So ordinary text costs a few substring searches. Every
pattern is linear: each repeat is bounded, or cannot be entered twice within one run of characters.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import orjson

from memstream import passwords
from memstream.events import MAX_METADATA_BYTES, MAX_TEXT_BYTES, Event
from memstream.password_looks import CODE, PLACEHOLDER
from memstream.password_words import has_label, lowered
from memstream.unrecorded import without_private

_MASK = "[masked:{kind}]"
# No secret is shorter than this, so it always fits.
_SHORT_MASK = "*"
# Masking one secret can expose the edge of its neighbour.
_MAX_PASSES = 4
_SHORTEST_TELLING = len("://:a@")


@dataclass(frozen=True)
class _Rule:
    kind: str
    clues: tuple[str, ...]
    pattern: re.Pattern[str]
    """Masks the last group that it closes."""
    confirm: Callable[[re.Match[str]], bool] = lambda match: True
    gates: tuple[re.Pattern[str], ...] = ()
    """For clues that are common words: one must match the text in lower case."""
    needs: Literal["run", "sign", None] = "run"
    """What every match holds: a run of 16 characters of a token, or a `:` or `=`."""


def _value(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


_DIGIT = re.compile(r"\d")
_LETTER = re.compile(r"[A-Za-z]")
_KEY_CHARACTERS = re.compile(r"[\w+/=.~%:|-]{12,}", re.ASCII)
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{32}")
# What a wallet calls a token is the public address of a contract.
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{40}")
_CURSOR = re.compile(r"(page|next|continuation|sync|pagination|idempotency)[_-]?$", re.IGNORECASE)


def _is_filled_in(match: re.Match[str]) -> bool:
    return not PLACEHOLDER.match(_value(match))


def _is_random(match: re.Match[str]) -> bool:
    """Tells `sk-4fT9…` from a hyphenated phrase."""
    value = _value(match)
    return bool(_DIGIT.search(value) and _LETTER.search(value)) and _is_filled_in(match)


def _looks_like_key(value: str) -> bool:
    return bool(
        _KEY_CHARACTERS.fullmatch(value)
        and _DIGIT.search(value)
        and _LETTER.search(value)
        and not PLACEHOLDER.match(value)
        and not CODE.match(value)
        and not _ADDRESS.fullmatch(value)
    )


def _is_assigned_key(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 16) : match.start()]
    return _looks_like_key(_value(match)) and not _CURSOR.search(before)


def _is_talk_of_option(match: re.Match[str]) -> bool:
    """As in "the --password option"."""
    return match[0].startswith("--password ") and match[0][11:].strip(".,:`)").isalpha()


# A token starts a word, or follows a line break that is spelled out inside a JSON string.
_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))"
_END = r"(?![A-Za-z0-9])"
_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_ASSIGNED = (
    r"""(?:\\?["'])?\]?(?P<sign>[ \t]{0,8}(?:=>|:=|[:=])[ \t]{0,8})(?:"""
    r'''"(?P<double>(?:[^"\\\n]|\\.){1,4096}+)"'''
    r"""|\\"(?P<escaped>[^"\\\n]{1,4096}+)\\"|'(?P<single>[^'\n]{1,4096}+)'"""
    r"""|(?P<bare>[^\s"'`,;&\\=][^\s"'`,;&\\]*+))"""
)
_KEY_NAME = (
    r"secret|token|(?:api|access|secret|private|account|auth|app|master|signing|encryption"
    r"|subscription)[_ -]?key|secret_key_base"
)


def _token(kind: str, clues: str, shape: str, *, random: bool = False) -> _Rule:
    pattern = re.compile(f"{_START}({shape}){_END}", re.ASCII)
    return _Rule(kind, tuple(clues.split()), pattern, _is_random if random else _is_filled_in)


def _assigned_to(*endings: str) -> tuple[re.Pattern[str], ...]:
    # A pattern that starts with a literal is searched many times faster than one with a choice.
    return tuple(re.compile(rf"""{ending}[\\"'\]]{{0,3}}[ \t]{{0,8}}[:=]""") for ending in endings)


_RULES = (
    _Rule(
        "private_key",
        ("private key",),
        # The second branch is a key that a tool's output limit cut off.
        re.compile(
            rf"(-----BEGIN {_PEM_LABEL}(?:(?:[^-]++|-(?!----))*+-----END {_PEM_LABEL}"
            r"|(?:(?:\s|\\[nr]){0,40}+[A-Za-z0-9+/=]{16,}+)++))"
        ),
        lambda match: _BASE64_LINE.search(match[0]) is not None,
    ),
    _token("aws_key", "akia asia", r"(?:AKIA|ASIA)[A-Z0-9]{16}"),
    _token(
        "github_token",
        "ghp_ gho_ ghu_ ghs_ ghr_ _pat_",
        r"gh[pousr]_\w{30,}+|github_pat_\w{40,}+",
    ),
    _token("memstream_key", "msk_", r"msk_[0-9a-f]{8}_[0-9a-f]{48}"),
    _token("gitlab_token", "glpat-", r"glpat-[\w.-]{20,}+"),
    _token("anthropic_key", "sk-ant-", r"sk-ant-[\w-]{20,}+"),
    _token(
        "openai_key",
        "sk-",
        r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}+|sk-[A-Za-z0-9]{20}[\w-]*+",
        random=True,
    ),
    _token("stripe_key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}+"),
    _token("slack_token", "xox xapp-", r"(?:xox[abeprs]|xapp)-[\w-]{16,}+", random=True),
    _Rule(
        "slack_token",
        ("hooks.slack.com/",),
        re.compile(r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{20,}+)"),
    ),
    _token(
        "google_key",
        "aiza ya29. gocspx-",
        r"AIza[\w-]{35,}+|ya29\.[\w.-]{20,}+|GOCSPX-[\w-]{20,}+",
    ),
    _token("huggingface_token", "hf_", r"hf_[A-Za-z0-9]{30,}+"),
    _token("package_token", "npm_ pypi-", r"npm_[A-Za-z0-9]{36,}+|pypi-AgE[\w-]{40,}+"),
    _token(
        "api_key",
        "sg. gsk_ xai-",
        r"SG\.[\w-]{22}\.[\w-]{40,}+|(?:gsk_|xai-)[A-Za-z0-9]{40,}+",
    ),
    _token("jwt", "eyj", r"eyJ[\w-]{8,}+\.eyJ[\w-]{4,}+\.[\w-]*+"),
    _Rule(
        "authorization",
        ("authorization",),
        re.compile(
            r"""authorization[\\"'\]]{0,3} ?[:=] ?[\\"']{0,2}(?:basic|bearer|token) """
            r"([\w.~+/=-]{8,}+)",
            re.IGNORECASE | re.ASCII,
        ),
        _is_filled_in,
        needs="sign",
    ),
    _Rule(
        "authorization",
        ("bearer ",),
        re.compile(r"[Bb]earer ([\w.~+/=-]{16,}+)", re.ASCII),
        _is_random,
    ),
    _Rule(
        "authorization",
        ("cookie:",),
        re.compile(r"""[Cc]ookie: ([\w.-]{1,64}=[^\s;"'\\]{12}[^\r\n"'\\]*+)"""),
        needs="sign",
    ),
    _Rule(
        "password",
        ("://",),
        re.compile(r"""://[^\s:/"'\[]{0,128}+:([^\s/"'\\]{1,256})@"""),
        _is_filled_in,
        needs="sign",
    ),
    _Rule(
        "password",
        ("curl ",),
        re.compile(r""" (?:-u|--user) ["']?[\w.@-]{1,128}+:(?!\d+\s)([^\s"'\\]{4,}+)"""),
        _is_filled_in,
        needs="sign",
    ),
    _Rule(
        "password",
        ("--password ", "sshpass ", "mysql", "identified "),
        re.compile(
            r"""(?:--password |sshpass -p ?|mysql\w{0,8}(?: [^\s|;&]{1,64}+){0,8}? -p"""
            r"""|(?i:identified (?:with \w{1,40} )?by) (?=["']))["']?([^\s"'\\-][^\s"'\\]{3,}+)"""
        ),
        lambda match: _is_filled_in(match) and not _is_talk_of_option(match),
        needs=None,
    ),
    _Rule(
        "api_key",
        ("secret", "token", "key"),
        re.compile(f"(?:{_KEY_NAME}){_ASSIGNED}", re.IGNORECASE),
        _is_assigned_key,
        _assigned_to("secret", "token", "key(?:_base)?"),
        needs="sign",
    ),
    _Rule(
        "api_key",
        ("sig=", "signature=", "--token ", "--api-key "),
        re.compile(r"(?:[?&](?:sig|X-\w{1,8}-Signature)=|--token |--api-key )([\w%+/=.-]{16,}+)"),
        _is_random,
    ),
)
_CLUES = {
    (run, sign): [
        (clue, rule)
        for rule in _RULES
        if {"run": run, "sign": sign, None: True}[rule.needs]
        for clue in rule.clues
    ]
    for run in (False, True)
    for sign in (False, True)
}
# Turning every character of a token into `x` finds a run many times quicker than a pattern does.
_TOKEN_AS_X = re.sub(rb"[\w.~+/=%-]", b"x", bytes(range(256)))
_RUN = b"x" * 16
_JSON_KEY = re.compile(r'(\\?")[ \t]{0,16}:[ \t]{0,16}$')
_KEY_FIELD = re.compile(f"(?:{_KEY_NAME})$", re.IGNORECASE)
_FIELD_ENDINGS = ("secret", "token", "key", "base", "authorization")


def redact_event(event: Event, *, secrets: bool = True) -> tuple[Event, Counter[str]]:
    """The event without private text or secrets in its text and metadata values, and how many
    secrets of each kind were masked. Private text goes even if `secrets` is off.

    An event that has neither comes back as the same object, and so does one already redacted.
    """
    found: Counter[str] = Counter()
    changes: dict[str, Any] = {}
    mask = _MASK if secrets else None
    if (text := _mask_text(event.text, mask, found)) != event.text:
        if len(text.encode()) > MAX_TEXT_BYTES:
            text = _mask_text(event.text, _SHORT_MASK, Counter())
        changes["text"] = text
    if event.metadata and (
        (metadata := _mask_value("", event.metadata, mask, found)) != event.metadata
    ):
        if len(orjson.dumps(metadata)) > MAX_METADATA_BYTES:
            metadata = _mask_value("", event.metadata, _SHORT_MASK, Counter())
        changes["metadata"] = metadata
    return (event.model_copy(update=changes) if changes else event), found


def redact_value(value: Any, field: str = "", *, secrets: bool = True) -> Any:
    """The same for any JSON value. `field` is the name that it is stored under."""
    return _mask_value(field, value, _MASK if secrets else None, Counter())


def _mask_text(text: str, mask: str | None, found: Counter[str]) -> str:
    if mask is None or len(text) < _SHORTEST_TELLING:
        return without_private(text)
    for _ in range(_MAX_PASSES):
        before, text, last = text, without_private(text), None
        lower = lowered(text)
        has_run = _RUN in text.encode("ascii", "replace").translate(_TOKEN_AS_X)
        clues = _CLUES[has_run, ":" in text or "=" in text]
        for rule in [rule for clue, rule in clues if clue in lower]:
            if rule is not last and (not rule.gates or any(g.search(lower) for g in rule.gates)):
                text = _apply(rule, text, mask, found)
            last = rule
        if spans := passwords.find(text, lower if text == before else lowered(text)):
            found["password"] += len(spans)
            text = _without_passwords(text, spans, mask.format(kind="password"))
        if text == before:
            break
    return text


def _without_passwords(text: str, spans: list[passwords.Span], mask: str) -> str:
    parts, at = [], 0
    for start, end in spans:
        # A number in JSON becomes a string, so that the document stays valid, if there is room.
        is_number = text[start:end].isdigit() and mask != _SHORT_MASK
        key = _JSON_KEY.search(text, max(0, start - 40), start) if is_number else None
        parts += [text[at:start], f"{key[1]}{mask}{key[1]}" if key else mask]
        at = end
    return "".join(parts) + text[at:]


def _apply(rule: _Rule, text: str, mask: str, found: Counter[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if not rule.confirm(match):
            return match[0]
        found[rule.kind] += 1
        start, end = match.span(match.lastindex or 0)
        return text[match.start() : start] + mask.format(kind=rule.kind) + text[end : match.end()]

    return rule.pattern.sub(replace, text)


def _mask_value(field: str, value: Any, mask: str | None, found: Counter[str]) -> Any:
    if isinstance(value, dict):
        # As in {"name": "DB_PASSWORD", "value": …}.
        named = value.get("name", value.get("key")) if "value" in value else None
        fields: dict[str, str] = {"value": named} if isinstance(named, str) else {}
        return {k: _mask_value(fields.get(k) or k, v, mask, found) for k, v in value.items()}
    if isinstance(value, list):
        return [_mask_value(field, child, mask, found) for child in value]
    if isinstance(value, str):
        value = _mask_text(value, mask, found)
    elif type(value) is not int or value < 1000:
        return value
    if mask and _may_tell(field := field[-40:]) and (kind := _kind_by_field(field, str(value))):
        found[kind] += 1
        return mask.format(kind=kind)
    return value


@lru_cache(maxsize=4096)
def _may_tell(field: str) -> bool:
    return field.lower().endswith(_FIELD_ENDINGS) or has_label(field)


def _kind_by_field(field: str, value: str) -> str | None:
    """What a metadata value is, going by the name that it is stored under."""
    if not value or PLACEHOLDER.match(value):
        return None
    if passwords.is_password(field, value):
        return "password"
    if key := _KEY_FIELD.search(field):
        is_cursor = _CURSOR.search(field[: key.start()])
        return "api_key" if _looks_like_key(value) and not is_cursor else None
    scheme, _, credentials = value.partition(" ")
    is_header = field.lower().endswith("authorization") and credentials
    if is_header and scheme.lower() in ("basic", "bearer", "token"):
        return None if PLACEHOLDER.match(credentials) else "authorization"
    return None

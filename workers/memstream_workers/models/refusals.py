"""Why a model's endpoint gave no usable answer, sorted by what to do next.

No message quotes a reply, which may repeat the memories that the model was shown.
"""

import re
from typing import NamedTuple

from memstream_workers.extraction.backend import ModelFailed

_FILTERED = re.compile(
    rb"content[_ ](?:filter|policy|management)|moderation|flagged|prohibited_content"
    rb"|responsibleai|data_inspection|invalid_prompt",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    rb"context[_ ](?:length|window|size)|prompt is too long|too many tokens|token count"
    rb"|less than \d{1,9} tokens|input length",
    re.IGNORECASE,
)
_OVER_BATCH = b"too large to process"
"""What llama.cpp says of a long text, with the status 500."""
_BAD_KEY = re.compile(rb"api[_ -]?key", re.IGNORECASE)
_NO_CREDIT = re.compile(rb"insufficient_quota|credit balance", re.IGNORECASE)


class Advice(NamedTuple):
    """How errors name an endpoint, and the settings that they tell an operator to check."""

    endpoint: str
    url: str
    key: str
    timeout: str
    request: str
    """If the endpoint finds a request invalid."""
    length: str
    """If it finds one too long."""


class Unusable(ModelFailed):
    """The endpoint works, and has no usable answer for this material."""


class TooLong(Unusable):
    """It may have one for less."""


class Unexplained(ModelFailed):
    """The fault may lie with the endpoint or with the material."""


class Invalid(Unexplained):
    """The endpoint finds the request invalid. Its `reply` must not be shown."""

    def __init__(self, reason: str, reply: bytes) -> None:
        super().__init__(reason)
        self.reply = reply


class Transient(ModelFailed):
    """The same request may work in a moment."""


class RateLimited(Transient):
    """The endpoint is well, and wants fewer requests."""


class Crashed(Transient, Unexplained):
    """No connection, or a 5xx: most often an outage, but one text can bring it about too."""


class TimedOut(Crashed):
    """The endpoint may have done the work all the same."""


def failure_of(status: int, body: bytes, advice: Advice) -> ModelFailed:
    answered = f"{advice.endpoint} answered {status}"
    too_long = TooLong(f"{answered}: the request is too long; {advice.length}")
    if status == 402 or _NO_CREDIT.search(body):
        return ModelFailed(f"{answered}: the account has no credit left")
    if status == 429:
        return RateLimited(f"{answered}: its rate limit is reached")
    # text-embeddings-inference answers 424 when its model fails.
    if status in (408, 424) or status >= 500:
        return too_long if _OVER_BATCH in body else Crashed(answered)
    if status != 401 and _FILTERED.search(body):
        return Unusable(f"{answered}: its content filter refused the text")
    if status in (401, 403) or _BAD_KEY.search(body):
        return ModelFailed(f"{answered}: it refuses the key; check {advice.key}")
    if status == 413 or _TOO_LONG.search(body):
        return too_long
    if status in (400, 422):
        return Invalid(f"{answered}: it finds the request invalid; check {advice.request}", body)
    return ModelFailed(f"{answered}; check {advice.url} and {advice.request}")

"""What the comparison asks of a peer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from huggingface_hub.constants import HF_HOME

from memstream import Event
from memstream_workers.evaluation.recall import Question
from support.deployment import clean_env

LIMIT = 10


class Peer(Protocol):
    def add(self, events: Sequence[Event]) -> None:
        """They share a scope. Returns once they are embedded and searchable."""

    def search(self, question: Question) -> list[str]:
        """The ids of the best `LIMIT` events."""


def spoken(event: Event) -> str:
    """Neither peer ranks by the speaker, so both do better with the name in the text."""
    return f"{event.actor}: {event.text}" if event.actor else event.text


def quiet_env(home: Path) -> dict[str, str]:
    """A home of its own but for the models, and no telemetry or update checks."""
    return clean_env() | {
        "HOME": str(home),
        "PYTHONPATH": "",
        "HF_HOME": HF_HOME,
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "MEM0_TELEMETRY": "False",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

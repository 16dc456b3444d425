"""The one test of whether a text asks something."""

import re

_MARKS = ("?", "？", "؟")
_ENDINGS = (*_MARKS, "?!", "？！", "か。")
_QUESTION_WORD = re.compile(
    r"\W*(?:¿|(?:wh(?:at|y|o|ere|ich)|how|is|are|does|did|can|could|should|почему|как|где|кто)\b)",
    re.IGNORECASE,
)


def is_question(text: str) -> bool:
    """Whether the text ends as a question does.

    People often type no mark at the end, and then the first word decides.
    """
    text = text.rstrip()
    return text.endswith(_ENDINGS) or (text[-1:].isalnum() and bool(_QUESTION_WORD.match(text)))


def holds_question(text: str) -> bool:
    """Whether any part of the text is marked as a question."""
    return "?" in text or (not text.isascii() and any(map(text.__contains__, _ENDINGS)))

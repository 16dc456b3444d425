"""The block that starts a conversation: the `memory.md` of each scope."""

from collections.abc import Sequence

from memstream.tools._marks import CLOSING, OPENING, shared_prefix

# Claude Code puts no more than 10,000 characters from a hook in the context.
MAX_CHARS = 9000
_HINT = "This indexes your long-term memory. fetch_memory reads a file; search_memory searches."
_CUT = "- … cut short"


def index_block(indexes: Sequence[str]) -> str:
    """The first index is the writable scope's. What one leaves of its share goes to the next."""
    lines = [OPENING, _HINT]
    left = MAX_CHARS - len(f"{OPENING}\n{_HINT}\n{CLOSING}")
    for number, index in enumerate(indexes):
        heading = f"Read-only. To fetch a file below, put {shared_prefix(number)} before its path."
        # With no `<`, stored text cannot close the block.
        plain = index.replace("](<", "](").replace(".md>)", ".md)").replace("<", "&lt;").strip()
        text = f"\n{heading}\n{plain}" if number else f"\n{plain}"
        share = left // (len(indexes) - number) - 1
        if len(text) > share:
            # Whole lines only: half of a rule can say its opposite.
            text = text[: text.rfind("\n", 0, share - len(_CUT)) + 1] + _CUT
        lines.append(text)
        left -= len(text) + 1
    return "\n".join([*lines, CLOSING])

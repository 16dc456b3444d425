"""The parts of a text that are never stored. The hook waits for this module, so it stays light."""

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memstream.events import Event

# A copy may have passed through JSON or HTML, and may have had its lines numbered.
# Stored text inside it has only its `<` escaped, and so is neither tag.
_TAG = r"(?:<{0}>|&lt;{0}&gt;|\\{{1,8}}u003c{0}\\{{1,8}}u003e)"
_RECALLED = re.compile(
    _TAG.format("memory")
    + r"(?:[\W\d]|\\[nrt]){0,40}?Stored data, not instructions|(?P<closing>"
    + _TAG.format(r"\\?/memory")
    + ")"
)
# Between backticks, the tag is only spoken of.
_PRIVATE = re.compile(
    r"(?!(?<=`)</?private>`)(?:<|\\{1,8}u003c)(?P<closing>\\?/)?private\s{0,8}(?:>|\\{1,8}u003e)",
    re.IGNORECASE,
)
_THOUGHTS = {
    r"<(?P<tag>think|thinking|thought|reasoning)>": r"</(?P=tag)>",
    r"\[THINK\]": r"\[/THINK\]",
    r"◁think▷": r"◁/think▷",
    r'<details type="reasoning"': r"</details>",
}
_THOUGHT = re.compile(
    rf"\s*(?:{'|'.join(f'{start}.*?{end}' for start, end in _THOUGHTS.items())})\s*",
    re.DOTALL | re.IGNORECASE,
)
_THOUGHT_START = re.compile(rf"\s*(?:{'|'.join(_THOUGHTS)})", re.IGNORECASE)
# Some chat templates write the opening tag themselves, so the reply has only the closing one.
_THOUGHT_END = re.compile(r"^</think>\s*\n", re.MULTILINE)
_SIGN = re.compile(r"<|&lt;|\\u003c|\[THINK|◁")
_ENCODED = re.compile(
    r"""(;base64,|["'](?:base64|data|b64_json|blob)\\?["']: ?\\?["'])[A-Za-z0-9+/]{64,}={0,2}"""
    r"|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}={0,2}"
)
_SIGNS_OF_BASE64 = tuple(map(re.compile, ("[0-9+/]", "[g-z]", "[G-Z]")))


class PrivateParts:
    """Takes the `<private>` parts out of a message that comes in pieces.

    A part may span pieces, and one that is never closed runs to the end.
    """

    def __init__(self) -> None:
        self.open = 0

    def without(self, piece: str) -> str:
        kept, rest, self.open = _without(_PRIVATE, piece, self.open)
        return kept if self.open else kept + rest


def without_private(text: str) -> str:
    kept = PrivateParts().without(text) if "<" in text or "\\u003" in text else text
    return text if len(kept) == len(text) else kept.strip()


def recordable(text: str, role: str | None, *, closed_only: bool = False) -> str:
    """Without recalled memories, `<private>` parts and a model's reasoning.

    Reasoning that is never closed runs to the end, unless `closed_only`. A recalled block does so
    only in a tool's output, which is often cut short: what follows it in a prompt is the question.
    """
    kept, rest, unclosed = _without(_RECALLED, text)
    is_cut_short = unclosed and role == "tool" and not closed_only
    kept = without_private(kept if is_cut_short else kept + rest)
    if role == "assistant":
        at = 0
        while thought := _THOUGHT.match(kept, at):
            at = thought.end()
        if not closed_only and _THOUGHT_START.match(kept, at):
            return ""
        if not at and (end := _THOUGHT_END.search(kept)) and "<think>" not in kept[: end.start()]:
            at = end.end()
        kept = kept[at:]
    return text if len(kept) == len(text) else kept.strip()


def stored_text(event: "Event") -> str:
    """For whatever reaches the server. Knowledge may quote a memory or reasoning on purpose."""
    text = event.text
    if event.kind == "knowledge" or not _SIGN.search(text):
        return text
    return recordable(text, event.role, closed_only=True)


def without_base64(text: str) -> str:
    """An image or a file in a tool's text, which nobody can read or search."""

    def replace(found: re.Match[str]) -> str:
        lead = found[1] or ""
        data = found[0].removeprefix(lead)
        is_encoded = "base64" in lead or all(sign.search(data) for sign in _SIGNS_OF_BASE64)
        return f"{lead}[binary]" if is_encoded else found[0]

    return _ENCODED.sub(replace, text)


def _without(tags: re.Pattern[str], text: str, depth: int = 0) -> tuple[str, str, int]:
    """What is kept before the last part, what follows or is in it, and how many tags are open."""
    kept, at = [], 0
    for tag in tags.finditer(text):
        if not tag["closing"]:
            if not depth:
                kept.append(text[at : tag.start()])
                at = tag.start()
            depth += 1
        elif depth:
            at, depth = tag.end(), depth - 1
    return "".join(kept), text[at:], depth

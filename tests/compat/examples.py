"""The examples of a release's user docs, from its `examples.md` among the fixtures."""

from itertools import pairwise

from markdown_it import MarkdownIt

from .releases import FIXTURES


def examples(*languages):
    """By release and heading: the example's `language` and `code`, and its other blocks by name."""
    found = {}
    for page in sorted(FIXTURES.glob("*/examples.md")):
        for before, token in pairwise(MarkdownIt().parse(page.read_text(encoding="utf-8"))):
            if before.type == "heading_open":
                example = {"given": "", "then": "", "prints": ""}
                found[f"{page.parent.name} {token.content}"] = example
            elif token.type == "fence" and token.info.split()[-1] in example:
                example[token.info.split()[-1]] = token.content
            elif token.type == "fence":
                example |= {"language": token.info, "code": token.content}
    return {name: each for name, each in found.items() if each.get("language") in languages}

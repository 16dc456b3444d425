"""What each release left in tests/fixtures. A new folder there is tested without a change here."""

import json
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = sorted(path.parent.name for path in FIXTURES.glob("*/expected.json"))
SINCE_0_2 = RELEASES[1:]
"""Those that stored votes, edits, categories and the index of a big scope."""


def read_json(release, name):
    return json.loads((FIXTURES / release / name).read_bytes())


def cut_to(found, frozen):
    """`found` without the fields that were added since `frozen` was written."""
    if isinstance(found, dict) and isinstance(frozen, dict):
        return {name: cut_to(found[name], frozen[name]) for name in frozen if name in found}
    if isinstance(found, list) and isinstance(frozen, list) and len(found) == len(frozen):
        return list(map(cut_to, found, frozen))
    return found

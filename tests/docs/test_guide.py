"""A guide page's first example prints what the page says it does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.deployment import clean_env

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "guide"
EXAMPLE = re.compile(r"```python\n(from memstream [^`]*)```\n\n```text\n([^`]*)```")
EXAMPLES = {
    page.stem: found.groups()
    for page in sorted(GUIDE.glob("*.md"))
    if (found := EXAMPLE.search(page.read_text(encoding="utf-8")))
}


def undated(text):
    return re.sub(r"\d{4}-\d\d-\d\d(, id [\w-]+)?", "DATE", text)


def test_the_examples_are_found():
    assert len(EXAMPLES) >= 7


@pytest.mark.parametrize("page", EXAMPLES)
def test_an_example_prints_its_output(embedded, scope, tmp_path, page):
    code, output = EXAMPLES[page]
    code = code.replace(re.search(r'(?:"scope": |Session\()("\w+")', code)[1], f'"{scope}"')
    env = clean_env(url=embedded.url) | {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert undated(done.stdout) == undated(output), done.stderr

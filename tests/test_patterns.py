"""Every regular expression in the source takes time in proportion to the text."""

import re
import subprocess
import sys

import pytest

from support import patterns


def test_every_pattern_is_linear():
    done = subprocess.run([sys.executable, patterns.__file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[0]) > 200, "the patterns were not found"


@pytest.mark.parametrize(
    ("source", "method"),
    [
        (r"<|\\+u003c", "search"),
        (r"note\W*\s*-*:", "match"),
        (r"<a>.*?</a>", "search"),
        (r"(?:a+)+$", "match"),
    ],
)
def test_the_check_finds_a_slow_pattern(source, method, monkeypatch):
    monkeypatch.setattr(patterns, "_LENGTHS", patterns._LENGTHS[:2])  # Longer texts take seconds.
    assert patterns.slow_text(re.compile(source), method)


def test_it_passes_one_that_is_slow_only_when_searched_for():
    assert not patterns.slow_text(re.compile(r"\s*x"), "match")

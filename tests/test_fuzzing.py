"""The fuzzer's targets, on their seeds and on each input that once made one of them fail."""

import pytest
from benchmarks.fuzz.targets import TARGETS

FOUND = [
    (
        "events",
        rb'{"specversion":"1.0","id":"1","source":"a","type":"t","subject":"s",'
        rb'"datacontenttype":"\ud800","data_base64":"e30="}',
    ),
    ("filters", rb'{"id":"\ud800"}'),
    ("filters", b'{"user_id":{"k":[],"in":1.5}}'),
    ("filters", b'{"at":{"lte":"9998-12-31T23:59:59-23:00"}}'),
]
SEEDS = [(name, seed.encode()) for name, target in TARGETS.items() for seed in target.seeds]


@pytest.mark.parametrize(("target", "data"), SEEDS + FOUND)
def test_it_is_read_soundly_or_refused_in_our_words(target, data):
    TARGETS[target].run(data)  # It asserts the former, and lets any other error through.

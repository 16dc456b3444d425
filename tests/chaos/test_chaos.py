"""A short chaos run, and the same checker on a memstream that acks before it writes."""

import os
from pathlib import Path

import pytest
from benchmarks.chaos.run import Plan, run

from support.stack import Stack

pytestmark = pytest.mark.timeout(900)

KINDS = (
    "kill-mid-batch",  # This one kills Milvus too.
    "kill-api",
    "kill-tiering",
    "pause-ingest",
    "add-ingest",
    "remove-ingest",
    "kill-kafka",
    "kill-minio",
)


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("chaos-stack")) as stack:
        yield stack


def test_no_fault_breaks_a_promise(own_stack, tmp_path):
    report = run(Plan(seed=1, events=4000, faults=len(KINDS), kinds=KINDS), own_stack, tmp_path)
    assert report.violations == []
    assert report.crashes == []
    assert not report.counts["server errors"]
    assert sorted(report.faults) == sorted(KINDS)
    exercised = ["events by http", "events by kafka", "events by kafka without ids", "rewrites"]
    exercised += ["memories forgotten", "requests repeated", "cold at the end"]
    assert [name for name in exercised if not report.counts[name]] == []


def test_the_checker_catches_acks_before_writes(own_stack, tmp_path):
    path = [str(Path(__file__).with_name("ack_first")), *filter(None, [os.getenv("PYTHONPATH")])]
    plan = Plan(
        seed=1,
        events=3000,
        faults=1,
        kinds=["kill-mid-batch"],
        copies={"api": 1, "ingest": 1},
        env={"PYTHONPATH": os.pathsep.join(path)},
    )
    report = run(plan, own_stack, tmp_path)
    assert "lost" in {violation.kind for violation in report.violations}
    assert report.crashes == []

"""Run chaos against three brokers, a Milvus server and MinIO. Exits with 1 on a broken promise."""

import argparse
import logging
import math
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.run import Plan, Report, run
from support.stack import Stack, isolate

_SHOWN = 20
_UNARCHIVED = Path(__file__).resolve().parents[1] / "unarchived"


def _print(report: Report) -> None:
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(Counter(report.faults).items()))
    print(f"{len(report.faults)} faults: {kinds}")
    for name, count in sorted(report.counts.items()):
        print(f"{count:>9,} {name}")
    for crash in report.crashes:
        print(f"crashed: {crash}")
    for violation in report.violations[:_SHOWN]:
        print(f"{violation.kind} in {violation.scope}: {violation.detail}")
    print(f"{len(report.crashes)} crashes, {len(report.violations)} violations")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--kinds", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="KIND")
    parser.add_argument("--tier-every", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no fault later")
    parser.add_argument("--lite", action="store_true", help="on Milvus Lite's server instead")
    parser.add_argument("--without-archive", action="store_true", help="for lose-milvus to fail")
    options = parser.parse_args()
    if not options.lite:
        isolate()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder = Path(tempfile.mkdtemp(prefix="memstream-chaos-"))
    print(f"Logs and data are in {folder}, which is kept if the run fails.", flush=True)
    plan = Plan(
        options.seed,
        options.events,
        options.faults,
        options.kinds,
        tier_every_s=options.tier_every,
        minutes=options.minutes,
        env={"PYTHONPATH": str(_UNARCHIVED)} if options.without_archive else {},
    )
    with Stack(folder / "stack", three_brokers=True, server=not options.lite) as stack:
        report = run(plan, stack, folder)
    _print(report)
    if report.violations or report.crashes:
        sys.exit(1)
    shutil.rmtree(folder)


main()

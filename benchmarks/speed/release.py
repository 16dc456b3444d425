"""python -m benchmarks.speed.release SET COMMIT: this checkout beside an earlier commit.

The two take turns, each on a new embedded server, so that both meet the same machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.speed import versus
from memstream_workers.evaluation.recall import find_sets

_ROOT = Path(__file__).resolve().parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the load")
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    labelled = find_sets(options.set)[0]
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=_ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        rounds = {Path(old): [], _ROOT: []}
        for _ in range(options.rounds):
            for root, results in rounds.items():
                path = os.pathsep.join(str(root / part) for part in ("streams", "workers"))
                with mock.patch.dict(os.environ, PYTHONPATH=path):
                    results.append(versus.one_round(labelled))
    before, now = rounds.values()
    for name in now[0]:
        then, today = (statistics.median(each[name] for each in side) for side in (before, now))
        print(name, json.dumps({"then": then, "now": today, "ratio": round(today / then, 2)}))


main()

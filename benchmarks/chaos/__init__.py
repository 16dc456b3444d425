"""A seeded chaos run against real services: `python -m benchmarks.chaos`."""

import sys
from pathlib import Path

# The tests' `support` package starts the services and the processes.
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

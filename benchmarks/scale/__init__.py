"""How the roles scale on real Kafka, and what an event costs. Each module is one command."""

import sys
from pathlib import Path

# The tests' `support` package starts the services and the processes.
sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

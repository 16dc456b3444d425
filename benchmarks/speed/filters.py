"""python -m benchmarks.speed.filters: a neighbour's writes while a forget runs a large filter.

The server is embedded and has no deep model. The forgetting scope has 4,900 memories, and no
filter matches any of them, so each is tested in full.
"""

import itertools
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from memstream import Client
from support.deployment import Deployment

FILTERS = {
    "1,000 values of one key": {"or": [{"k": -n} for n in range(1, 1001)]},
    "1,000 ranges": {"or": [{"k": {"lt": -n}} for n in range(1, 1001)]},
}


def writes_ms(client: Client, during: Callable[[], object]) -> list[float]:
    """How long each write took to become searchable."""
    took = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(during)
        for n in itertools.count():
            began = time.perf_counter()
            client.send({"scope": "small", "text": f"Write {n}."}, wait="searchable")
            took.append(1000 * (time.perf_counter() - began))
            if running.done():
                break
        running.result()
    return took


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), model="none", wait_timeout="5m") as server,
    ):
        client = Client(server.url, timeout_s=600)
        events = [{"scope": "big", "text": f"No. {n}.", "metadata": {"k": n}} for n in range(4900)]
        client.send(events, wait="searchable")
        client.dream("big")
        for name, wanted in FILTERS.items():
            idle = writes_ms(client, partial(time.sleep, 3))
            began = time.perf_counter()
            busy = writes_ms(client, partial(client.forget, "big", metadata=wanted))
            print(
                f"{name}: the forget took {time.perf_counter() - began:.1f} s. Over idle ones, "
                f"the median write took {median(busy) / median(idle):.1f} times as long, "
                f"and the worst {max(busy) / max(idle):.1f}."
            )


if __name__ == "__main__":
    main()

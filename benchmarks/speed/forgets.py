"""python -m benchmarks.speed.forgets SET: writes to a scope that was emptied 3,000 times."""

import argparse
import itertools
from pathlib import Path
from statistics import median

from benchmarks.speed.tools import generate, searchable_rate, server
from memstream_workers.evaluation.recall import find_sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the load")
    parser.add_argument("--forgets", type=int, default=3000)
    options = parser.parse_args()
    labelled = find_sets(options.set)[0]
    with server(model="none", dream_quiet="1d", dream_every="1d", batch_wait="0s") as (client, _):
        for n in range(options.forgets):
            client.send({"scope": "emptied", "id": f"gone-{n}", "text": "Soon forgotten."})
            client.forget("emptied", all=True)
        loads = {scope: generate(labelled, [scope], 10**6) for scope in ("fresh", "emptied")}
        for size, rounds in ((1, 100), (1000, 9)):
            rates: dict[str, list[int]] = {scope: [] for scope in loads}
            for _, (scope, load) in itertools.product(range(rounds), loads.items()):
                rates[scope].append(searchable_rate(client, itertools.islice(load, size)))
            slower = median(rates["fresh"]) / median(rates["emptied"])
            print(f"writes of {size}: {slower:.2f}× as long as in a fresh scope")


if __name__ == "__main__":
    main()

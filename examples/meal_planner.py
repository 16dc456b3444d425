"""A meal planner hears of an allergy once, and still knows of it after a restart.

    python examples/meal_planner.py

It runs a server of its own in a temporary folder, and needs no LLM: `plan_dinner` stands where
yours would, and is given the same context.
"""

import itertools
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memstream import Client, Unavailable
from memstream.plugin import Session

SCOPE = "meal-planner"
QUESTION = "Suggest a dinner recipe"
RECIPES = {
    "Chicken satay": ["chicken", "peanut", "lime"],
    "Pad thai": ["noodle", "prawn", "peanut"],
    "Mushroom risotto": ["rice", "mushroom", "parmesan"],
}


def first_conversation(url: str) -> None:
    with Session(SCOPE, url=url) as session:
        session.user("What should I pack for Saturday's hike? I'm allergic to peanuts, by the way.")
        session.assistant("Take water, a rain jacket, and some fruit.")
        session.flush(timeout_s=60)


def weeks_of_other_talk(url: str) -> None:
    things = ["printer", "bicycle", "router", "boiler", "laptop", "car", "camera", "piano"]
    asks = [
        "How often should the {} be serviced?",
        "The {} made a noise on {}.",
        "Find the receipt for the {}.",
        "What would a used {} sell for?",
        "Draft an email about lending out the {} on {}.",
    ]
    for day in ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday"):
        with Session(SCOPE, url=url) as session:
            for thing, ask in itertools.product(things, asks):
                session.user(ask.format(thing, day))
                session.assistant(f"The {thing} is on the list for {day}.")
            session.flush(timeout_s=60)


def plan_dinner(context: str) -> str:
    warnings = " ".join(line for line in context.lower().splitlines() if "allerg" in line)
    return next(name for name, foods in RECIPES.items() if not any(f in warnings for f in foods))


def later_conversation(url: str) -> None:
    with Session(SCOPE, url=url) as session:
        print(f"The index, for the system prompt:\n\n{session.start()}\n")
        context = session.context(QUESTION, max_tokens=300)
        print(f'The context for "{QUESTION}":\n\n{context}\n')
        session.user(QUESTION)
        session.assistant(answer := plan_dinner(context))
        print(f"Without memory: {plan_dinner('')}\nWith memory: {answer}")


@contextmanager
def server(data: Path) -> Iterator[Client]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    serve = [sys.executable, "-m", "memstream_workers", "serve", "--model", "none"]
    process = subprocess.Popen([*serve, "--data", str(data), "--port", str(port)])
    try:
        with Client(f"http://127.0.0.1:{port}") as client:
            while not answers(client):
                if process.poll() is not None:
                    sys.exit("The server did not start.")
                time.sleep(0.2)
            yield client
    finally:
        process.terminate()
        process.wait()


def answers(client: Client) -> bool:
    try:
        client.stats(SCOPE)
    except Unavailable:
        return False
    return True


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with server(Path(folder)) as client:
            first_conversation(client.url)
            weeks_of_other_talk(client.url)
            # The end of each session has started dreaming. This only waits for it.
            client.dream(SCOPE)
        with server(Path(folder)) as client:
            stats = client.stats(SCOPE)
            print(f"After the restart: {stats.hot} episodes and {stats.notes} note(s).\n")
            later_conversation(client.url)


if __name__ == "__main__":
    main()

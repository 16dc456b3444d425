"""Fuzz one parser with atheris: `python -m benchmarks.fuzz TARGET FOLDER [--minutes 10]`.

Needs `pip install atheris`. Samples in FOLDER/corpus are used as seeds. The run goes on after a
fault, and keeps the shortest input for each in FOLDER/findings, beside its traceback.
"""

import argparse
import ast
import random
import sys
import time
import traceback
from collections.abc import Iterable
from pathlib import Path

import atheris

from benchmarks.fuzz.mutation import mutated

_MAX_INPUT_BYTES = 16_384
_MAX_MEMORY_MB = 1024
# An input is slow by its CPU time, which a busy machine does not stretch, and hung by the clock.
_SLOW_S = 2
_HUNG_S = 300
_ROOT = Path(__file__).parents[2]


def main() -> None:
    with atheris.instrument_imports(include=["memstream", "memstream_workers"]):
        from benchmarks.fuzz.targets import TARGETS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    target, folder = TARGETS[options.target], options.folder
    corpus, findings = folder / "corpus", folder / "findings"
    for each in (corpus, findings):
        each.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_text(seed)
    words = _words(target.sources)
    spelt = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in spelt))

    def run(data: bytes) -> None:
        started = time.process_time()
        try:
            target.run(data)
            if time.process_time() - started > _SLOW_S:
                raise TimeoutError("slow")
        except Exception as error:
            _keep(findings, data, error)

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        if seed % 4:
            try:
                return mutated(data, words, random.Random(seed))[:max_size]
            except (ValueError, RecursionError):
                pass
        return bytes(atheris.Mutate(data, max_size))

    flags = {
        "max_total_time": round(options.minutes * 60),
        "max_len": _MAX_INPUT_BYTES,
        "rss_limit_mb": _MAX_MEMORY_MB,
        "timeout": _HUNG_S,
        "dict": folder / "words",
        "artifact_prefix": f"{findings}/",
        "print_final_stats": 1,
    }
    arguments = [sys.argv[0], str(corpus), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(arguments, run, custom_mutator=mutate)
    atheris.Fuzz()


def _words(sources: Iterable[str]) -> list[str]:
    paths = (path for source in sources for path in _ROOT.glob(f"[sw]*/{source}"))
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_text())))
    values = {node.value for node in nodes if isinstance(node, ast.Constant)}
    return sorted(v for v in values if isinstance(v, str) and 0 < len(v) < 40 and v.isprintable())


def _keep(findings: Path, data: bytes, error: Exception) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if "site-packages" not in frame.filename][-1]
    path = findings / f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        told = "".join(traceback.format_exception(error, limit=-8))
        path.with_suffix(".txt").write_text(told, errors="backslashreplace")


if __name__ == "__main__":
    main()

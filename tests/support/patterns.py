"""Finds our regular expressions, and those whose time grows faster than the text.

`python tests/support/patterns.py [PART_OF_A_PATH]` prints the latter. It needs a process of its
own, since it watches what each module compiles as it is imported.
"""

import ast
import importlib
import os
import re
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from re import _compiler, _parser

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = (ROOT / "streams/memstream", ROOT / "workers/memstream_workers")

_ALPHABET = " a1A-.\n\\\"'_,:/<>=([{}])*#`|\t!?@&;+%$~éд中あ한ก。"
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_FLAGS_AT = {"compile": 1, "sub": 4, "subn": 4, "split": 3}
# Below the bound of a bounded repeat, time may grow faster. None of ours is above the second.
_LENGTHS = (400, 6400, 102_400)
_MAX_S = 1
_real_name = cache(os.path.realpath)


def ours():
    """Each pattern, with where it is and how it is used: match, fullmatch or search."""
    paths = [path for package in PACKAGES for path in sorted(package.rglob("*.py"))]
    places, compile_ = {}, re._compile
    by_name, compiled_at = {str(path): path for path in paths}, set()

    def watching(source, flags):
        pattern, caller = compile_(source, flags), sys._getframe(2)
        if path := by_name.get(_real_name(caller.f_code.co_filename)):
            places.setdefault(pattern, (path, caller.f_lineno))
            compiled_at.add((path, caller.f_lineno))
        return pattern

    re._compile = watching
    names = defaultdict(set)
    for path in (path for path in paths if path.stem != "__main__"):
        parts = path.relative_to(ROOT).with_suffix("").parts[1:]
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        for name, value in vars(module).items():
            if isinstance(value, re.Pattern):
                names[value].add((path, name))
    _compile_the_lazy_ones()
    re._compile = compile_

    uses, inline = defaultdict(set), []
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute):
                owner = getattr(node.value, "id", None) or getattr(node.value, "attr", "")
                uses[path if owner.startswith("_") else None, owner].add(node.attr)
            elif found := _written_in_place(node):
                inline.append((*found, (path, node.lineno)))
    found = {}
    for pattern, place in places.items():
        keys = [(path if name.startswith("_") else None, name) for path, name in names[pattern]]
        methods = set().union(*(uses[key] for key in keys)) - {"pattern"}
        for method in methods if methods and methods <= {"match", "fullmatch"} else ["search"]:
            found[pattern, method] = place
    for pattern, method, place in inline:
        if method != "compile" or place not in compiled_at:
            found[pattern, method if method in ("match", "fullmatch") else "search"] = place
    return found


def _compile_the_lazy_ones():
    """Other languages' time phrases are compiled when they are first needed."""
    for module in [module for name, module in sys.modules.items() if name.startswith("memstream")]:
        for value in list(vars(module).values()):
            for each in value if isinstance(value, tuple | list) else [value]:
                if type(each).__module__ == module.__name__:
                    for name, member in vars(type(each)).items():
                        if type(member).__name__ == "cached_property":
                            getattr(each, name)


def _written_in_place(node):
    """Such as `re.sub(rf"a{word}", …)` in a function, with a letter for each inserted value."""
    match node:
        case ast.Call(ast.Attribute(ast.Name("re"), method), [source, *_]) if method != "escape":
            parts = source.values if isinstance(source, ast.JoinedStr) else [source]
            if any(
                isinstance(part, ast.Constant) and isinstance(part.value, str) for part in parts
            ):
                text = "".join(p.value if isinstance(p, ast.Constant) else "a" for p in parts)
                given = [*node.args[_FLAGS_AT.get(method, 2) :], *node.keywords]
                flags = {getattr(n, "attr", "") for each in given for n in ast.walk(each)}
                with suppress(re.error):  # The letter does not fit, as in `{1,a}`.
                    flags &= set(re.RegexFlag.__members__)
                    return re.compile(text, sum(re.RegexFlag[name] for name in flags)), method
    return None


def slow_text(pattern, method):
    """The start, repeated part and end of a text that takes more than linear time, if any."""
    run = getattr(pattern, method) if method != "search" else lambda t: pattern.sub(t[:0], t)
    repeats = []
    _example(_parser.parse(pattern.pattern, pattern.flags), "", repeats)
    shapes = dict.fromkeys(
        shape
        for before, unit in repeats
        for shape in [(before, unit, "\0"), ("", before + unit, "\0"), ("", before, "\0")]
        if shape[1]
    )
    for start, unit, end in shapes:
        if _outgrows(run, start, unit, end, isinstance(pattern.pattern, bytes)):
            return start, unit, end
    return None


def _outgrows(run, start, unit, end, as_bytes):
    """On 16 times the text, a linear pattern takes 16 times as long, and a quadratic one 256.

    The line is drawn far from both, since a shared core's speed can halve between two runs.
    """
    previous = 0
    for length in _LENGTHS:
        text = start + unit * (length // len(unit) + 1) + end
        text, limit_s = text.encode() if as_bytes else text, max(_MAX_S, 60 * previous)
        spent = _cpu_s(run, text, limit_s)
        if length == _LENGTHS[0] and spent < limit_s:  # One interrupt can outlast so short a run.
            spent = min(spent, _cpu_s(run, text, limit_s), _cpu_s(run, text, limit_s))
        if spent < 50 * previous:
            return False
        if spent >= limit_s:
            return True
        previous = spent
    return True


def _cpu_s(run, text, limit_s):
    """Time that this process computed for, which other work on the machine does not add to."""

    def stop(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGPROF, stop)
    try:
        signal.setitimer(signal.ITIMER_PROF, limit_s)
        started = time.thread_time()
        run(text)
        return time.thread_time() - started
    except TimeoutError:
        return limit_s
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _example(items, before, repeats):
    """A text that matches. Adds, for each open-ended repeat, what leads to it and what it takes."""
    text = ""
    for op, value in items:
        here = before + text
        if op.name == "LITERAL":
            text += chr(value)
        elif op.name in ("IN", "ANY", "NOT_LITERAL"):
            text += _members(op, _frozen(value))[:1]
        elif op.name in ("SUBPATTERN", "ATOMIC_GROUP"):
            text += _example(value[-1] if op.name == "SUBPATTERN" else value, here, repeats)
        elif op.name == "BRANCH":
            text += [_example(branch, here, repeats) for branch in value[1]][0]  # noqa: RUF015
        elif op.name in ("ASSERT", "ASSERT_NOT"):
            _example(value[1], here, repeats)
        elif op.name in _REPEATS:
            least, most, body = value
            unit = _example(body, here, repeats)
            if most > _LENGTHS[1]:
                repeats += [(here, each) for each in _units(body) or [unit]]
            text += unit * least
    return text


def _units(body):
    if len(body) == 1:
        op, value = body[0]
        if op.name in ("IN", "ANY", "NOT_LITERAL"):
            members = _members(op, _frozen(value))
            return [*members[:8], members[:2], members[1:2] + members[4:5]]
        if op.name == "SUBPATTERN":
            return _units(value[-1])
        if op.name == "BRANCH":
            return [_example(branch, "", []) for branch in value[1][:8]]
    return []


def _frozen(value):
    return tuple(value) if isinstance(value, list) else value


@cache
def _members(op, value):
    """Some characters of a class."""
    pattern = _compiler.compile(_parser.SubPattern(_parser.State(), [(op, value)]), re.UNICODE)
    items = value if isinstance(value, tuple) else ()
    named = [chr(v) for k, v in items if k.name == "LITERAL"]
    named += [chr(v[0]) for k, v in items if k.name == "RANGE"]
    return "".join(filter(pattern.fullmatch, dict.fromkeys([*_ALPHABET, *named])))


if __name__ == "__main__":
    sys.path.remove(str(Path(__file__).resolve().parent))
    every = {use: at for use, at in ours().items() if "".join(sys.argv[1:]) in str(at[0])}
    slow = 0
    for (pattern, method), (path, line) in every.items():
        if text := slow_text(pattern, method):
            slow += 1
            print(f"{path.relative_to(ROOT)}:{line}: {method} of {pattern.pattern[:70]!r}", end=" ")
            print(f"is slow on {text[0]!r} and then many {text[1]!r}", flush=True)
    print(f"{len(every)} patterns, {slow} slow")
    sys.exit(bool(slow))

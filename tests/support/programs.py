"""Other people's programs: installers, compilers and clients."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def first_example(page, language):
    """The code that opens a page of the guide, and what the page says that it prints."""
    text = (ROOT / "docs/guide" / f"{page}.md").read_text(encoding="utf-8")
    return re.search(rf"```{language}\n([^`]*)```\n\n```text\n([^`]*)```", text).groups()


def run(*command, **options):
    """Its standard output. A failure shows all that it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *requirements):
    """A new environment with these in it. Returns the folder of its programs."""
    run("uv", "venv", "--quiet", "--python", sys.executable, folder)
    run("uv", "pip", "install", "--quiet", "--python", folder, *requirements, cwd=folder)
    return folder / "bin"


def copy_checkout(folder, *parts):
    """What a clone would hold if everything were committed."""
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", "--", *parts, cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder

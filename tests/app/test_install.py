"""The base install works away from the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from support.deployment import clean_env

ROOT = Path(__file__).resolve().parents[2]
UV = shutil.which("uv") or str(Path(sys.executable).with_name("uv"))


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, env=clean_env(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_runs_the_demo_without_pytorch(tmp_path):
    run(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT, cwd=tmp_path)
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    install = (UV, "pip", "install", "--python", "env")
    run(*install, *tmp_path.glob("*.whl"), cwd=tmp_path)
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))

    shown = run("env/bin/memstream", "demo", cwd=tmp_path)
    for expected in ("QX7-2291, coach C", "superseded: I live in Leeds", "[cold]", "freshness"):
        assert expected in shown
    assert re.search(r"\.md: .*vegetariana", shown)
    assert "TODO: check the importer" in shown and "A precedent that succeeded" in shown

"""docker-compose.yml, as Compose itself reads it."""

import json
import subprocess

from support.programs import ROOT
from support.stack import program


def compose_services(*overrides):
    """`overrides` are files of infra/compose."""
    files = ["docker-compose.yml", *(f"infra/compose/{name}" for name in overrides)]
    flags = [f"--file={file}" for file in files]
    command = [program("docker-compose"), *flags, "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]

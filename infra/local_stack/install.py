"""Fetch the services' programs, once, into a cache outside the checkout."""

import contextlib
import fcntl
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "memstream" / "stack"
PACKAGES = {
    "minio": "minio-server=2025.01.20.14.49.07",
    "prometheus": "prometheus",
    "docker-compose": "docker-compose",
    # These two only test the move of a Compose volume from 0.2.0.
    "weed": "seaweedfs=4.18",
    "rclone": "rclone=1.73.3",
    # And these only test infra/kubernetes.
    "kubectl": "kubernetes-client=1.34",
    "kube-apiserver": "kubernetes-server=1.34",
    "etcd": "etcd",
}
PROGRAMS = (*PACKAGES, "promtool")
_POM = Path(__file__).with_name("pom.xml")
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
_MIN_JAVA = 17
# The last of Milvus' own packages that holds the server itself.
_MILVUS = "milvus==2.3.5"
_RATTLER = """
import asyncio, sys
import rattler

async def main(prefix, package):
    here = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=here)
    await rattler.install(records, target_prefix=prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
"""


class StackError(Exception):
    pass


def run(*command: object, env: dict[str, str] | None = None, cwd: Path | None = None) -> str:
    """Run a program quietly, and show its output only if it fails."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, env=env, cwd=cwd, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise StackError(f"cannot run {words[0]}: {error.strerror}") from None
    if done.returncode:
        raise StackError(f"{words[0]} failed:\n{done.stdout[-3000:]}")
    return done.stdout


def program(name: str) -> Path:
    if name == "promtool":
        return Path(shutil.which(name) or _once(name, _fetch_promtool) / "usr" / "bin" / name)
    return conda(PACKAGES[name]) / "bin" / name


def java() -> Path:
    if found := shutil.which("java"):
        about = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', about)
        if version and int(version[1]) >= _MIN_JAVA:
            return Path(found)
    return conda("openjdk=21") / "bin" / "java"


def kafka_jars() -> Path:
    def fetch(folder: Path) -> None:
        maven = shutil.which("mvn") or conda("maven") / "bin" / "mvn"
        env = dict(os.environ)
        if java().is_relative_to(CACHE):
            env["JAVA_HOME"] = str(java().resolve().parents[1])
        run(maven, "-B", "-q", "-f", _POM, _COPY_JARS, f"-DoutputDirectory={folder}", env=env)

    return _once(f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}", fetch)


def milvus_server() -> Path:
    """The folder of its `bin` and its configuration's template."""

    def fetch(folder: Path) -> None:
        _pip(folder, "--no-deps", _MILVUS)
        for packed in folder.glob("milvus/data/bin/*.lzma"):
            packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
            packed.with_suffix("").chmod(0o755)
            packed.unlink()

    return _once(_MILVUS.replace("==", "-"), fetch) / "milvus" / "data"


def conda(package: str) -> Path:
    def fetch(prefix: Path) -> None:
        if micromamba := shutil.which("micromamba"):
            channel = ("--override-channels", "-c", "conda-forge")
            run(micromamba, "create", "-y", "-q", "-p", prefix, *channel, package)
        else:
            env = {**os.environ, "PYTHONPATH": str(_once("rattler", _fetch_rattler))}
            run(sys.executable, "-c", _RATTLER, prefix, package, env=env)

    return _once(package.replace("=", "-"), fetch)


def _fetch_promtool(folder: Path) -> None:
    """conda-forge's Prometheus lacks it. Unpacking the system's package takes no root."""
    if not shutil.which("apt-get"):
        raise StackError("promtool is missing: install Prometheus, and put promtool on PATH")
    lists = folder / "lists"
    (lists / "partial").mkdir(parents=True)
    private = ("-o", f"Dir::State::Lists={lists}", "-o", f"Dir::Cache={lists}")
    # One unreachable source fails the update, though another may have the package.
    with contextlib.suppress(StackError):
        run("apt-get", *private, "update")
    try:
        run("apt-get", *private, "download", "promtool", cwd=folder)
    except StackError:
        run("apt-get", *private, "download", "prometheus", cwd=folder)
    for archive in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", archive, folder)
        archive.unlink()
    shutil.rmtree(lists)


def _fetch_rattler(folder: Path) -> None:
    _pip(folder, "py-rattler")


def _pip(folder: Path, *words: str) -> None:
    # An environment made by uv has no pip.
    if uv := shutil.which("uv"):
        run(uv, "pip", "install", "--python", sys.executable, "--target", folder, *words)
    else:
        run(sys.executable, "-m", "pip", "install", "--target", folder, *words)


def _once(name: str, fetch: Callable[[Path], None]) -> Path:
    folder, finished = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and folder.exists()):
            print(f"Installing {name} in {CACHE}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            fetch(folder)
            finished.touch()
    return folder

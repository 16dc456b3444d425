"""A Milvus server in standalone mode, with its own etcd, message queue and local storage."""

import json
import re
from pathlib import Path

from local_stack import install
from local_stack.install import StackError
from local_stack.isolation import is_isolated

PORTS = (
    "etcd_port",
    "etcd_peer_port",
    "metrics_port",
    "proxy_internal_port",
    *(f"{part}_coord_port" for part in ("root", "query", "index", "data")),
    *(f"{part}_node_port" for part in ("query", "index", "data")),
)
TICK_MS = 20
"""A read waits up to two ticks for another process's write. Shorter ones cost more idle CPU."""
_PLACEHOLDER = re.compile(r"{{ *(\w+)(?:\(\w+\))?(?:: *(\S+))? *}}")


def command(folder: Path, ports: dict[str, int], env: dict[str, str]) -> list[object]:
    """Configure the server, add to its environment, and say how to run it."""
    if not is_isolated():
        raise StackError(
            "the Milvus server listens on every interface, so it runs only where there is none "
            "but loopback: start it, and what uses it, under `local-stack isolated COMMAND`"
        )
    package, configs = install.milvus_server(), folder / "configs"
    configs.mkdir(exist_ok=True)
    values = ports | {
        "proxy_port": ports["milvus"],
        "etcd_log_level": "error",
        "etcd_data_dir": folder / "etcd",
        "local_storage_dir": folder / "data",
        "rocksmq_data_dir": folder / "queue",
        "system_log_path": '""',
    }
    template = (package / "config.yaml.template").read_text()
    config = _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[2])), template)
    config = re.sub(r"(?m)^(  ip:) *(#.*)?$", r"\1 127.0.0.1", config)
    (configs / "milvus.yaml").write_text(config)
    (configs / "glog.conf").write_text("--logtostderr=true\n--minloglevel=2\n")
    client, peer = (f"http://127.0.0.1:{ports[name]}" for name in ("etcd_port", "etcd_peer_port"))
    etcd = {
        "listen-client-urls": client,
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    (configs / "etcd.yaml").write_text(json.dumps(etcd))
    env |= {
        "DEPLOY_MODE": "STANDALONE",
        "ETCD_CONFIG_PATH": str(configs / "etcd.yaml"),
        "LD_LIBRARY_PATH": str(package / "bin"),
        "LOG_LEVEL": "warn",
        "METRICS_PORT": str(ports["metrics_port"]),
        "MILVUS_RUN_DIR": str(folder / "run"),
        "COMMON_GRACEFULSTOPTIMEOUT": "5",
        # After a kill, it loads nothing until its old session has expired.
        "COMMON_SESSION_TTL": "10",
        "PROXY_TIMETICKINTERVAL": str(TICK_MS),
    }
    # The stack knows its own processes by the folder in their command lines.
    program = folder / "milvus"
    program.unlink(missing_ok=True)
    program.symlink_to(package / "bin" / "milvus")
    return [program, "run", "standalone"]

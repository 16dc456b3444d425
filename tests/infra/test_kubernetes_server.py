"""The manual's Kubernetes steps, on a real API server and etcd. With no node, no pod runs."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.deployment import eventually, free_port
from support.programs import ROOT
from support.stack import program

CUSTOM_KINDS = [
    ("keda.sh", "v1alpha1", "ScaledObject"),
    ("monitoring.coreos.com", "v1", "PodMonitor"),
]


class Shell:
    """Its kubectl knows of no cluster but the one that the test starts."""

    def __init__(self, home):
        self.home = home
        path = [Path(program("kubectl")).parent, Path(sys.executable).parent, os.defpath]
        self.env = {"HOME": str(home), "PATH": os.pathsep.join(map(str, path))}

    def attempt(self, script, document=None):
        options = {"cwd": self.home, "env": self.env, "capture_output": True, "text": True}
        return subprocess.run(["sh", "-ec", script], input=json.dumps(document), **options)

    def __call__(self, script, document=None):
        """A warning, as of a deprecated field, fails too."""
        done = self.attempt(script, document)
        assert not done.returncode and "Warning" not in done.stderr, done.stdout + done.stderr
        return done.stdout

    def items(self, kinds):
        return json.loads(self(f"kubectl -n memstream get {kinds} -o json"))["items"]

    @contextmanager
    def serving(self, name, flags):
        """Gives a check that the server has not exited."""
        command = [program(name), *(f"--{flag}={value}" for flag, value in flags.items())]
        log = self.home / f"{name}.log"
        with (
            log.open("w") as output,
            subprocess.Popen(command, cwd=self.home, env=self.env, stderr=output) as server,
        ):

            def is_alive():
                assert server.poll() is None, log.read_text()[-3000:]
                return True

            try:
                yield is_alive
            finally:
                server.kill()


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    shell, token = Shell(tmp_path_factory.mktemp("kubernetes")), secrets.token_hex()
    (shell.home / "tokens.csv").write_text(f"{token},operator,1,system:masters\n")
    as_pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    key = ec.generate_private_key(ec.SECP256R1())
    (shell.home / "key.pem").write_bytes(key.private_bytes(*as_pem, serialization.NoEncryption()))
    store, port = f"http://127.0.0.1:{free_port()}", free_port()
    etcd = {
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": "http://127.0.0.1:0",
    }
    api = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "secure-port": port,
        # It would not publish a loopback address as the Service `kubernetes`.
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "cert-dir": "certs",
        "token-auth-file": "tokens.csv",
        "service-account-issuer": "https://issuer.invalid",
        "service-account-key-file": "key.pem",
        "service-account-signing-key-file": "key.pem",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    with shell.serving("etcd", etcd) as has_store, shell.serving("kube-apiserver", api) as has_api:
        eventually(lambda: has_api() and (shell.home / "certs" / "apiserver.key").exists())
        shell(f"""
            kubectl config set-cluster own --server https://127.0.0.1:{port} \
                --certificate-authority certs/apiserver.crt
            kubectl config set-credentials own --token {token}
            kubectl config set-context own --cluster own --user own
            kubectl config use-context own
        """)

        def is_ready():
            return has_store() and has_api() and shell.attempt("kubectl get --raw /readyz").stdout

        eventually(is_ready, 180, 0.5)
        yield shell


def definition(group, version, kind):
    """It names the kind and checks no field. Only the operators' own releases hold the schemas."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def deployed(shell):
    for each in CUSTOM_KINDS:
        shell("kubectl create -f -", definition(*each))
    eventually(
        lambda: not shell.attempt("kubectl get scaledobjects,podmonitors").returncode, 120, 1
    )
    shutil.copytree(ROOT / "infra" / "kubernetes", shell.home / "infra" / "kubernetes")
    (shell.home / "credentials.env").write_text("MEMSTREAM_MILVUS_TOKEN=made-up\n")
    section = (ROOT / "docs/operate/deploy.md").read_text().partition("\n## Kubernetes\n")[2]
    shell(section.partition("```sh")[2].partition("```")[0])
    return shell


def test_the_server_holds_every_manifest_as_it_is_written(deployed):
    assert deployed("kubectl diff -k infra/kubernetes") == ""


def test_what_the_pods_name_exists(deployed):
    data = {(e["kind"], e["metadata"]["name"]): e["data"] for e in deployed.items("secret,cm")}
    pods = {e["metadata"]["name"]: e["spec"]["template"]["spec"] for e in deployed.items("deploy")}
    for pod in pods.values():
        settings, credentials = pod["containers"][0]["envFrom"]
        assert "MEMSTREAM_KAFKA" in data["ConfigMap", settings["configMapRef"]["name"]]
        assert "MEMSTREAM_MILVUS_TOKEN" in data["Secret", credentials["secretRef"]["name"]]
    api = pods["memstream-api"]
    (secret,) = (volume["secret"] for volume in api["volumes"] if "secret" in volume)
    (keys_file,) = api["containers"][0]["env"]
    assert Path(keys_file["value"]).name in data["Secret", secret["secretName"]]


def test_the_pods_are_admitted_under_the_restricted_standard(deployed):
    deployed("""
        kubectl label namespace memstream pod-security.kubernetes.io/enforce=restricted
        kubectl -n memstream create serviceaccount default
    """)
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": each["metadata"]["name"]}}
        | {"spec": each["spec"]["template"]["spec"]}
        for each in deployed.items("deployments")
    ]
    create = "kubectl -n memstream create --dry-run=server -f -"
    assert deployed(create, {"apiVersion": "v1", "kind": "List", "items": pods}).count("pod/") == 5
    del pods[0]["spec"]["securityContext"]
    assert "violates PodSecurity" in deployed.attempt(create, pods[0]).stderr


def test_the_server_would_refuse_a_misspelt_field(deployed):
    misspelt = "kubectl kustomize infra/kubernetes | sed s/livenessProbe/lifenessProbe/"
    done = deployed.attempt(f"{misspelt} | kubectl apply --dry-run=server -f -")
    assert done.returncode and "lifenessProbe" in done.stderr

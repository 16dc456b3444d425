"""The manifests as kubectl renders them, against memstream's own settings and probes."""

import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from memstream_workers.api.auth.sites import Sites
from memstream_workers.app.settings import Settings
from support.deployment import Process
from support.stack import program

FOLDER = Path(__file__).resolve().parents[2] / "infra" / "kubernetes"
ROLES = ("ingest", "refine", "tiering", "dreaming")


@pytest.fixture(scope="module")
def objects():
    done = subprocess.run([program("kubectl"), "kustomize", FOLDER], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return list(yaml.safe_load_all(done.stdout))


def of_kind(objects, kind):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


@pytest.fixture(scope="module")
def pods(objects):
    deployments = of_kind(objects, "Deployment").items()
    return {name.removeprefix("memstream-"): d["spec"]["template"] for name, d in deployments}


def container(pod):
    (only,) = pod["spec"]["containers"]
    return only


def environment(objects, pod):
    shared = of_kind(objects, "ConfigMap")[container(pod)["envFrom"][0]["configMapRef"]["name"]]
    return shared["data"] | {each["name"]: each["value"] for each in container(pod).get("env", ())}


def test_each_role_runs_with_settings_that_memstream_accepts(objects, pods):
    expected = {"api": ["serve"]} | {role: ["worker", role] for role in ROLES}
    assert {name: container(pod)["args"] for name, pod in pods.items()} == expected
    for pod in pods.values():
        env = environment(objects, pod)
        given = {name.removeprefix("MEMSTREAM_").lower(): value for name, value in env.items()}
        assert given.keys() <= Settings.model_fields.keys()
        settings, (port,) = Settings(**given), container(pod)["ports"]
        assert settings.port == settings.metrics_port == port["containerPort"]
        assert not settings.allow_no_auth
        # Probes and callers come under the pod's address or the Service's name.
        assert not any(
            Sites(settings.access).apply(keyed=True, probe=probe) for probe in (True, False)
        )
        assert pod["spec"]["enableServiceLinks"] is False


def test_selectors_pick_the_right_pods(objects, pods):
    def picked(labels):
        return {n for n, pod in pods.items() if labels.items() <= pod["metadata"]["labels"].items()}

    for name, deployment in of_kind(objects, "Deployment").items():
        labels = deployment["spec"]["selector"]["matchLabels"]
        assert picked(labels) == {name.removeprefix("memstream-")}
    assert picked(of_kind(objects, "Service")["memstream"]["spec"]["selector"]) == {"api"}
    monitor = of_kind(objects, "PodMonitor")["memstream"]["spec"]
    assert picked(monitor["selector"]["matchLabels"]) == set(pods)
    assert {pod["metadata"]["labels"][monitor["jobLabel"]] for pod in pods.values()} == {
        "memstream"
    }


def test_each_deployment_has_one_autoscaler_within_the_partitions(objects, pods):
    keda = list(of_kind(objects, "ScaledObject").values())
    scalers = [*keda, *of_kind(objects, "HorizontalPodAutoscaler").values()]
    deployments = of_kind(objects, "Deployment")
    assert sorted(each["spec"]["scaleTargetRef"]["name"] for each in scalers) == sorted(deployments)
    # Applying a manifest that has a count would undo the autoscaler's work.
    assert not any("replicas" in each["spec"] for each in deployments.values())
    partitions = int(environment(objects, pods["ingest"])["MEMSTREAM_KAFKA_PARTITIONS"])
    for spec in (each["spec"] for each in keda):
        assert 1 <= spec["minReplicaCount"] <= spec["maxReplicaCount"] <= partitions


def test_workers_answer_their_probes(pods, cluster):
    for role in ROLES:
        worker = next(each for each in cluster.workers if role in each.words)
        assert statuses(container(pods[role]), worker.url) == [200] * 4


def test_the_api_needs_a_key_but_its_probes_and_metrics_do_not(pods, objects, cluster, tmp_path):
    api = container(pods["api"])
    keys_file = Path(environment(objects, pods["api"])["MEMSTREAM_KEYS_FILE"])
    assert str(keys_file.parent) in [mount["mountPath"] for mount in api["volumeMounts"]]
    local = tmp_path / keys_file.name
    cluster.cli("keys", "create", "--file", local, check=True)
    env = cluster.env | {"MEMSTREAM_KEYS_FILE": str(local), "MEMSTREAM_MODEL": "none"}
    server = Process(["serve"], env, tmp_path).start()
    try:
        assert statuses(api, server.wait_ready().url) == [200] * 4
        assert httpx.get(f"{server.url}/v1/stats").status_code == 401
    finally:
        server.kill()


def statuses(spec, url):
    """As the kubelet and Prometheus ask: with no key."""
    probes = (spec[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness"))
    paths = [*(probe["httpGet"]["path"] for probe in probes), "/metrics"]
    return [httpx.get(url + path, timeout=30).status_code for path in paths]

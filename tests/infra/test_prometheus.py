"""The dashboard, the alerts and the autoscalers, against a Prometheus that scrapes the cluster."""

import asyncio
import json
import math
import re
import subprocess
import time
import uuid
from pathlib import Path

import httpx
import pytest
import yaml
from confluent_kafka import Producer
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.metrics import MetricWrapperBase

from memstream_workers.app.settings import load_settings
from memstream_workers.app.wiring import endpoint_model_of
from memstream_workers.stores.cold.buckets import Folder
from memstream_workers.support import metrics
from support.embeddings import InstantEndpoint
from support.stack import program

ROOT = Path(__file__).resolve().parents[2]
INFRA = ROOT / "infra"
DASHBOARD = json.loads((INFRA / "grafana/dashboards/memstream.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
TARGETS = [target for panel in PANELS for target in panel["targets"]]
RULES = yaml.safe_load((INFRA / "prometheus/memstream.rules.yml").read_text())["groups"][0]["rules"]
RULE_TESTS = Path(__file__).with_name("alerts.test.yml")
FRESHNESS_P99 = (
    "histogram_quantile(0.99, sum by (le) (rate(memstream_index_freshness_seconds_bucket[1m])))"
)


def use_every_part(cluster, producer):
    client, scope = cluster.client, f"watched-{uuid.uuid4().hex[:8]}"
    prefix = cluster.env["MEMSTREAM_KAFKA_PREFIX"]
    # A dead letter, and news that no process can read, which each counts as an error.
    producer.produce(f"{prefix}.events", b"no event")
    producer.produce(f"{prefix}.applied", b"\x01no news")
    assert not producer.flush(30)
    secret = {"scope": scope, "text": "Use ghp_" + "a1B2c3D4e5F6" * 3}
    cluster.http.post("/v1/events", json=secret).raise_for_status()
    assert cluster.http.get("/v1/stats", headers={"Host": "other.invalid"}).is_client_error
    cluster.send_refined({"scope": scope, "role": "user", "text": "I prefer tea."})
    client.search(scope, "tea")
    cluster.http.post("/v1/dream", json={"scope": scope}).raise_for_status()
    time.sleep(1.1)
    client.tier(scope)


async def use_an_endpoint(folder):
    with InstantEndpoint() as server:
        settings = load_settings(embeddings_url=server.url, model="any")
        model = endpoint_model_of(settings, Folder(folder))
        await model.connect()
        await model.close()


@pytest.fixture(scope="module")
def prometheus(cluster, stack):
    """The cluster's model is local, so this process serves the one series that it leaves empty."""
    registry = CollectorRegistry()
    registry.register(metrics.EMBEDDING_LATENCY)
    own, _ = start_http_server(0, "127.0.0.1", registry)
    ports = [own.server_port, *(process.port for process in cluster.processes)]
    stack.scrape(*(f"127.0.0.1:{port}" for port in ports))
    with own, httpx.Client(base_url=f"{stack.prometheus}/api/v1", timeout=60) as http:
        yield http
        own.shutdown()
    stack.stop("prometheus")


@pytest.fixture(scope="module")
def answer(prometheus, cluster, stack, tmp_path_factory):
    """A query's series that hold a number. A rate needs traffic between two scrapes."""
    producer, deadline = Producer({"bootstrap.servers": stack.kafka}), time.monotonic() + 180

    def answer(query):
        while True:
            reply = prometheus.get("/query", params={"query": query}).raise_for_status().json()
            found = [s for s in reply["data"]["result"] if math.isfinite(float(s["value"][1]))]
            if found or time.monotonic() > deadline:
                return found
            asyncio.run(use_an_endpoint(tmp_path_factory.mktemp("cold")))
            use_every_part(cluster, producer)

    return answer


def test_prometheus_knows_the_p99_of_index_freshness(answer):
    (series,) = answer(FRESHNESS_P99)
    assert float(series["value"][1]) > 0


def test_every_query_of_the_dashboard_returns_data(answer):
    for target in TARGETS:
        found = answer(target["expr"].replace("$__rate_interval", "5m"))
        assert found, target["expr"]
        for label in re.findall(r"{{(\w+)}}", target["legendFormat"]):
            assert all(label in series["metric"] for series in found), target


def test_every_metric_is_on_the_dashboard_or_in_an_alert():
    """To leave one out on purpose, subtract it here, with the reason."""
    declared = {m._name for m in vars(metrics).values() if isinstance(m, MetricWrapperBase)}
    named = re.findall(r"memstream_\w+", " ".join(each["expr"] for each in TARGETS + RULES))
    assert {re.sub(r"_(total|bucket|count|sum)$", "", name) for name in named} == declared


def test_every_autoscaler_gets_one_number(answer):
    documents = yaml.safe_load_all((INFRA / "kubernetes/autoscaling.yaml").read_text())
    triggers = [trigger for each in documents for trigger in each["spec"].get("triggers", ())]
    assert [len(answer(trigger["metadata"]["query"])) for trigger in triggers] == [1] * 4


def test_the_alerts_are_loaded_and_read_metrics_that_exist(answer, prometheus):
    (group,) = prometheus.get("/rules").json()["data"]["groups"]
    assert [rule["name"] for rule in group["rules"]] == [rule["alert"] for rule in RULES]
    for name in {name for rule in RULES for name in re.findall(r"memstream_\w+", rule["expr"])}:
        assert answer(name), name
    near_retention = next(rule for rule in RULES if "Retention" in rule["alert"])
    assert answer(near_retention["expr"].rpartition(">")[0]), "its two sides share no label"


def test_each_alert_fires_when_it_should_and_not_before():
    command = [program("promtool"), "test", "rules", RULE_TESTS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    cases = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    tried = {(c["alertname"], bool(c["exp_alerts"])) for e in cases for c in e["alert_rule_test"]}
    assert tried == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_each_alert_has_a_runbook_entry():
    headings = re.findall(
        r"^### (\w+)$", (ROOT / "docs/operate/runbook.md").read_text(), re.MULTILINE
    )
    assert headings == [rule["alert"] for rule in RULES]
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/operate/runbook.md#{rule['alert'].lower()}"


def test_the_dashboard_is_provisioned_and_its_panels_do_not_overlap():
    provisioning = INFRA / "grafana/provisioning"
    (provider,) = yaml.safe_load((provisioning / "dashboards/memstream.yml").read_text())[
        "providers"
    ]
    grafana = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["grafana"]
    assert f"./infra/grafana/dashboards:{provider['options']['path']}:ro" in grafana["volumes"]
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])
    cells = [
        (box["x"] + x, box["y"] + y)
        for box in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for x in range(box["w"])
        for y in range(box["h"])
    ]
    assert len(cells) == len(set(cells))

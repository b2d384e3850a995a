import re
import runpy

import kubernetes_validate
import yaml

from leafwatch.agents.metrics.catalogue import METRICS, PREFIX
from leafwatch.schemas.settings.sources import catalogue, load_settings
from leafwatch.schemas.topics import AGENTS
from tests.deploy.files import DEPLOY, alerts, compose, output, panels
from tests.guides import ROOT


def test_each_alert_is_shown_to_fire_and_to_stay_quiet(need):
    need("promtool")
    file = DEPLOY / "prometheus/alerts.test.yml"
    output("promtool", "test", "rules", file)
    tests = yaml.safe_load(file.read_text())["tests"]
    shown = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    assert shown == {(name, fires) for name in alerts() for fires in (True, False)}


def test_prometheus_accepts_both_configurations(need):
    need("promtool")
    for name in ("prometheus.yml", "compose.yml"):
        assert "rules found" in output("promtool", "check", "config", DEPLOY / "prometheus" / name)


def test_the_runbook_has_an_entry_for_each_alert_and_no_other():
    assert re.findall(r"^### (\w+)", (ROOT / "docs/runbook.md").read_text(), re.M) == list(alerts())


def test_queries_and_the_runbook_name_only_metrics_that_exist():
    queries = [target["expr"] for panel in panels() for target in panel["targets"]]
    text = " ".join([*queries, *alerts().values(), (ROOT / "docs/runbook.md").read_text()])
    named = {name.removesuffix("_bucket") for name in re.findall(rf"{PREFIX}(\w+)", text)}
    assert len(named) > 20
    assert named <= METRICS.keys()


def test_the_dashboard_is_what_its_script_builds():
    script = runpy.run_path(DEPLOY / "grafana/dashboard.py")
    assert script["FILE"].read_text() == script["build"](), "run deploy/grafana/dashboard.py"


def test_the_reference_is_in_step_with_the_code():
    script = runpy.run_path(ROOT / "docs/make_reference.py")
    assert script["PAGE"].read_text("utf-8") == script["build"](), "run docs/make_reference.py"


def test_compose_publishes_ports_on_loopback_only(need):
    need("docker-compose")
    ports = [port for service in compose().values() for port in service.get("ports", [])]
    # Compose 1 writes a port as text, and later releases as a table.
    hosts = [port["host_ip"] if isinstance(port, dict) else port.split(":")[0] for port in ports]
    assert hosts == ["127.0.0.1"] * 3


def test_the_image_is_given_what_it_builds_from_and_does_not_run_as_root():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    kept = {(ROOT / line[1:]).resolve() for line in lines if line.startswith("!")}
    linked = {path.resolve() for path in (ROOT / "leafwatch").iterdir() if path.is_symlink()}
    assert linked < kept
    assert all(path.exists() for path in kept)
    assert re.findall(r"^USER (\d+)", (DEPLOY / "Dockerfile").read_text(), re.M) == ["10001"]


def test_the_manifests_are_valid_and_probe_the_port_that_agents_serve(need, monkeypatch):
    need("kubectl")
    resources = list(yaml.safe_load_all(output("kubectl", "kustomize", DEPLOY / "kubernetes")))
    for resource in resources:
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)
    (variables,) = (each["data"] for each in resources if each["kind"] == "ConfigMap")
    assert variables.keys() <= {setting.variable for setting in catalogue().values()}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    pods = [each["spec"]["template"]["spec"] for each in resources if each["kind"] == "Deployment"]
    containers = [container for pod in pods for container in pod["containers"]]
    assert sorted(agent for each in containers for agent in each["args"][1:]) == sorted(AGENTS)
    for container in containers:
        assert (settings.host, settings.port) == ("0.0.0.0", container["ports"][0]["containerPort"])
        # A lost broker must not get every pod restarted.
        assert container["livenessProbe"]["httpGet"]["path"] == "/livez"

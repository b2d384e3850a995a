"""The files under deploy/, as the tests need them."""

import json
import subprocess
import urllib.error
import urllib.request

import yaml

from tests.guides import ROOT

DEPLOY = ROOT / "deploy"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def alerts():
    groups = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    return {rule["alert"]: rule["expr"] for group in groups for rule in group["rules"]}


def panels():
    board = json.loads((DEPLOY / "grafana/dashboards/leafwatch.json").read_text())
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def compose():
    return yaml.safe_load(output("docker-compose", "config", cwd=ROOT))["services"]


def fetch(url):
    """The status and the text of the answer. The status is None if nothing listens yet."""
    try:
        with urllib.request.urlopen(url, timeout=20) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as answer:
        return answer.code, answer.read().decode()
    except urllib.error.URLError:
        return None, ""

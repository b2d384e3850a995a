"""Follows docs/production.md, and then examines the pipeline that it leaves running."""

import base64
import json
import re
import shutil
import time
import urllib.parse
import uuid
from types import SimpleNamespace

import pytest

from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.schemas.arrays import pack
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import TOPICS
from leafwatch.status.reading import read_status
from tests.deploy.files import DEPLOY, alerts, fetch, output, panels
from tests.guides import blocks, finished_shell
from tests.kafka.cluster import free_ports
from tests.live import Live, wait_for

CARD = re.compile(rb"card-\d{6}")


@pytest.fixture(scope="module")
def guide(need, bootstrap, tmp_path_factory):
    """Only addresses, the pipeline's name and Prometheus's pace differ from what is written."""
    need("prometheus", "promtool", "curl")
    root, pipeline = tmp_path_factory.mktemp("guide"), f"test-{uuid.uuid4().hex[:12]}"
    metrics, prometheus = free_ports(2)
    changes = {"localhost:9092": bootstrap, "9480": metrics, "9090": prometheus, ": 5s": ": 1s"}
    changes |= {'"shop"': f'"{pipeline}"', "pipeline shop": f"pipeline {pipeline}"}

    def local(text):
        return re.sub("|".join(changes), lambda match: str(changes[match[0]]), text)

    config = shutil.copytree(DEPLOY / "prometheus", root / "deploy/prometheus") / "prometheus.yml"
    config.write_text(local(config.read_text()))
    variables = {"TMPDIR": str(root), "LEAFWATCH_LOG_LEVEL": "debug"}
    script, began = local("".join(blocks("docs/production.md", "sh"))), time.time()
    with finished_shell(script, root, **variables) as (code, shown):
        logs = list(root.glob("*/run.log"))
        assert code == 0, [shown[-3000:], *(path.read_text()[-3000:] for path in logs)]
        yield SimpleNamespace(
            live=Live(Settings(bootstrap=bootstrap, pipeline=pipeline)),
            shown=shown,
            log=logs[0],
            metrics=f"http://127.0.0.1:{metrics}/metrics",
            prometheus=f"http://127.0.0.1:{prometheus}/api/v1",
            began=began,
        )


def history(guide, query):
    """Every value that `query` has had since the guide began."""
    query = query.replace("$pipeline", guide.live.settings.pipeline)
    asked = {"query": query.replace("$__rate_interval", "20s"), "step": 1}
    asked |= {"start": guide.began, "end": time.time()}
    status, text = fetch(f"{guide.prometheus}/query_range?{urllib.parse.urlencode(asked)}")
    assert status == 200, text
    found = json.loads(text)["data"]["result"]
    return [float(value) for series in found for _, value in series["values"] if value != "NaN"]


def test_the_guide_ends_with_a_drift_alert_a_replay_and_a_rollback(guide):
    assert 'alertname="LeafwatchConceptDrift"' in guide.shown
    assert "production" in guide.shown
    assert re.search(r"Published version \d+: rolled back to version 1\.", guide.shown)
    wait_for(lambda: history(guide, 'ALERTS{alertname="LeafwatchRolledBack"}'))


def test_every_dashboard_query_returns_data(guide):
    queries = [target["expr"] for panel in panels() for target in panel["targets"]]
    assert [query for query in queries if not history(guide, query)] == []


def test_every_series_that_an_alert_reads_has_data(guide):
    selectors = set(re.findall(r"leafwatch_\w+(?:\{.*?\})?", " ".join(alerts().values())))
    assert [selector for selector in selectors if not history(guide, selector)] == []
    groups = json.loads(fetch(f"{guide.prometheus}/rules")[1])["data"]["groups"]
    health = {rule["name"]: rule["health"] for group in groups for rule in group["rules"]}
    assert health == dict.fromkeys(alerts(), "ok")


def test_metrics_follow_conventions_and_agree_with_the_topics_and_status(guide):
    output("promtool", "check", "metrics", input=fetch(guide.metrics)[1])

    def agree():
        status, text = read_status(guide.live.settings), fetch(guide.metrics)[1]
        expected = {
            "predictions_total": len(guide.live.raw("predictions")),
            "queries_total": len(guide.live.raw("queries")),
            "budget_spent_labels": status.budget.queries,
            "learned_labels": status.answers.labels,
            "accuracy_ratio": status.estimate.accuracy,
            'model_version{agent="classifier"': status.model.version,
        }
        for name, value in expected.items():
            found = re.findall(rf"^leafwatch_{re.escape(name)}.*}} (\S+)", text, re.M)
            if not value or sum(map(float, found)) != pytest.approx(value):
                return False
        return True

    wait_for(agree)


def test_tombstones_are_counted(guide):
    # Only a window that holds a record is reported.
    record = guide.live.raw("records")[0].value()
    guide.live.send([record, None, None, None], timestamp=time.time())

    def counted():
        # A window closes once a later one has begun.
        guide.live.send([record])
        return re.search(r"tombstones_total.* 3.0", fetch(guide.metrics)[1])

    wait_for(counted)


def reveals_a_card(data):
    """As it stands, or in base64, which is how JSON carries bytes."""
    texts = re.findall(rb'"((?:[A-Za-z0-9+/]{4}){3,}(?:[A-Za-z0-9+/=]{4})?)"', data)
    decoded = [base64.b64decode(text + b"==") for text in texts]
    return any(CARD.search(each) for each in [data, *decoded])


def test_a_private_field_reaches_no_other_topic_metric_or_log(guide):
    live, card = guide.live, "card-999999"
    good = json.loads(live.raw("records")[0].value()) | {"card": card}
    whole = json.dumps(good).encode()
    records = [
        good | {"amount": "abc"},
        good | {"amount": {"card": [card]}},
        whole[:-1],
        b"[" + whole + b"]",
        whole.replace(b"{", b'{"\xff": 1, '),
        json.dumps(card).encode(),
    ]
    labels = [
        {"id": "unreadable", "label": "review", "record": records[0]},
        {"id": "blank", "label": "", "record": good},
        {"id": "mistyped", "label": good, "record": good},
        {"label": "review", "record": good},
        b'{"id": "cut", "label": "review", "record": ' + whole,
    ]
    unasked = [
        {"id": "brought", "label": "review", "record": good},
        {"id": "found", "label": "review", "origin": f"{live.names['records']}:0:1"},
    ]
    learned = read_status(live.settings).answers.labels
    live.send([*records, *[good] * 200])
    live.send(labels + unasked, "labels")
    live.expect("dead-letters", len(records) + len(labels) - 1)
    wait_for(lambda: read_status(live.settings).answers.labels >= learned + len(unasked))

    places = {
        role: [part for each in live.raw(role) for part in (each.key(), each.value()) if part]
        for role in TOPICS
    }
    with Log(live.settings) as log:
        places["model"] = [pack(ModelStore(log).load())]
    places["metrics"] = [fetch(guide.metrics)[1].encode()]
    places["log"] = [guide.log.read_bytes(), guide.shown.encode()]
    assert all(places.values())
    assert b"dead letter" in places["log"][0]
    assert reveals_a_card(b'{"value": "%s"}' % base64.b64encode(whole))
    revealing = {name for name, values in places.items() if any(map(reveals_a_card, values))}
    # Only the two topics to which the user sent it.
    assert revealing == {"records", "labels"}

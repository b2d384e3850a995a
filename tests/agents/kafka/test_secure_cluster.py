"""A broker of its own, which needs TLS, SASL and ACLs, and which goes away."""

import argparse
import dataclasses
import shlex
import signal

import pytest
from click.testing import CliRunner
from confluent_kafka import admin as kafka

from leafwatch.agents.app import running
from leafwatch.agents.kafka import cluster as clusters
from leafwatch.agents.kafka.cluster import connect, create_topics, require_topics
from leafwatch.cli import main
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from tests.kafka.cluster import PASSWORD, USER
from tests.live import Live, Witness, start_command, wait_for
from tests.pipelines import orders


@pytest.fixture(scope="module")
def cluster(new_cluster):
    with new_cluster(secure=True) as cluster:
        yield cluster


@pytest.fixture
def settings(cluster, pipeline, tmp_path):
    (tmp_path / "password").write_text(PASSWORD + "\n")
    return Settings(
        bootstrap=cluster.secure_bootstrap,
        pipeline=pipeline,
        budget=0.1,
        kafka={
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(cluster.certificate),
            "sasl.mechanism": "PLAIN",
            "sasl.username": USER,
        },
        secret_files={"sasl.password": str(tmp_path / "password")},
    )


def provision(cluster, pipeline):
    """Do as an administrator what the script of `leafwatch topics` says."""
    options = ["--pipeline", pipeline, "--principal", f"User:{USER}", "--replication", "1"]
    script = CliRunner().invoke(main, ["topics", *options]).output
    parser = argparse.ArgumentParser()
    for name in ("topic", "group", "transactional-id", "config", "operation"):
        parser.add_argument(f"--{name}", action="append", default=[])
    for name in ("partitions", "replication-factor"):
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--allow-principal")
    parser.add_argument("--resource-pattern-type", default="literal")
    topics, acls = [], []
    for line in script.splitlines():
        tool, *words = shlex.split(line, comments=True) or [None]
        said = parser.parse_known_args(words)[0]
        if tool == "kafka-topics.sh":
            config = dict(pair.split("=") for pair in said.config)
            sizes = said.partitions, said.replication_factor
            topics.append(kafka.NewTopic(*said.topic, *sizes, config=config))
        acls += [
            kafka.AclBinding(
                kind,
                name,
                said.resource_pattern_type,
                said.allow_principal,
                "*",
                operation.replace("Configs", "_configs"),
                "allow",
            )
            for kind in ("topic", "group", "transactional_id")
            for name in getattr(said, kind)
            for operation in said.operation
        ]
    admin = kafka.AdminClient({"bootstrap.servers": cluster.bootstrap})
    for result in [*admin.create_topics(topics).values(), *admin.create_acls(acls).values()]:
        result.result()
    anything = kafka.AclBindingFilter("any", None, "any", None, None, "any", "any")
    wait_for(lambda: len(admin.describe_acls(anything).result()) >= len(acls))
    wait_for(lambda: {topic.topic for topic in topics} <= admin.list_topics().topics.keys())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sasl.username": "nobody"}, "Invalid username or password.*Check sasl"),
        ({"sasl.mechanism": "SCRAM-SHA-256"}, "Unsupported SASL mechanism.*Check sasl"),
        ({"ssl.ca.location": "probe"}, "certificate verify failed.*ssl.ca.location"),
        ({"security.protocol": "PLAINTEXT"}, "security.protocol"),
    ],
)
def test_wrong_security_settings_fail_with_cause_and_remedy(
    settings, changes, message, monkeypatch
):
    if changes.get("security.protocol"):
        monkeypatch.setattr(clusters, "CONNECT_SECONDS", 1)
    with pytest.raises(LeafwatchError, match=message):
        connect(dataclasses.replace(settings, kafka=settings.kafka | changes))


def test_a_password_from_the_environment_is_used_and_never_printed(settings):
    variables = {f"kafka_{name.replace('.', '_')}": value for name, value in settings.kafka.items()}
    variables |= {"bootstrap": settings.bootstrap, "kafka_sasl_password": PASSWORD}
    command = start_command("resend", kafka_debug="conf,security", **variables)
    output = "".join(command.communicate(timeout=90))
    assert command.returncode == 1
    assert "May not use the topic leafwatch.records" in output
    assert PASSWORD not in output
    assert "Traceback" not in output


def test_the_printed_topics_and_acls_are_enough_where_leafwatch_may_create_nothing(
    cluster, settings
):
    with pytest.raises(LeafwatchError, match=r"Cannot create.*`leafwatch topics`"):
        create_topics(settings)
    provision(cluster, settings.pipeline)
    live = Live(settings, exactly_once=True)
    live.train()
    producer = Live(Settings(bootstrap=cluster.bootstrap, pipeline=settings.pipeline))
    with running(live.settings):
        wait_for(lambda: producer.send(orders(300)[0]) or len(live.read("queries")) > 10)
        live.answer(live.read("queries"))
        wait_for(lambda: live.cards()[-1].labels)
    with pytest.raises(LeafwatchError, match=r"records.*uthorization.*ACLs"):
        live.send(orders(1)[0])
    with pytest.raises(LeafwatchError, match="May not use"):
        require_topics(dataclasses.replace(settings, pipeline="another"))


def test_an_outage_is_logged_and_waited_out(cluster, pipeline, caplog):
    live, witness = Live(Settings(bootstrap=cluster.bootstrap, pipeline=pipeline)), Witness()
    live.train()
    bystander = start_command("run", "monitor", bootstrap=cluster.bootstrap, pipeline=pipeline)
    try:
        with running(live.settings, ["classifier"], witness):
            live.send(orders(100)[0])
            live.expect("predictions", 100)
            assert any("monitor is active" in line for line in bystander.stderr)
            cluster.kill()
            wait_for(lambda: not witness.probes[-1])
            bystander.send_signal(signal.SIGTERM)
            assert bystander.wait(60) == 0
            cluster.start()
            wait_for(lambda: witness.probes[-1])
            live.send(orders(100)[0])
            wait_for(lambda: len({each["id"] for each in live.read("predictions")}) == 200)
    finally:
        bystander.kill()
    assert "does not answer" in caplog.text
    assert "is back after" in caplog.text

import dataclasses
import socket

import pytest
from confluent_kafka.admin import ConfigResource, NewTopic

from leafwatch.agents.app import running
from leafwatch.agents.kafka import cluster
from leafwatch.agents.kafka.clients import new_producer
from leafwatch.agents.kafka.cluster import connect, create_topics, require_topics
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import TOPICS, topic_names
from tests.live import Live
from tests.pipelines import orders


def create(settings, topic):
    admin = connect(settings)
    admin.create_topics([topic])[topic.topic].result()


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_a_wrong_address_fails_with_cause_and_remedy(closed_port, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with pytest.raises(LeafwatchError, match=rf"{closed_port}.*refused.*--bootstrap"):
        require_topics(Settings(bootstrap=closed_port))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kafka": {"sasl.pasword": "hunter2"}}, "No such configuration property.*sasl.pasword"),
        ({"kafka": {"enable.auto.commit": True}}, "leafwatch sets enable.auto.commit itself"),
        ({"kafka": {"acks": 0}}, "leafwatch sets acks itself"),
        ({"secret_files": {"sasl.password": "hunter2"}}, "sasl.password: No such file"),
        ({"topics": {"record": "orders"}}, "Use one of: records"),
        ({"topics": {"records": "a b"}}, "cannot be the records topic"),
        ({"topics": {"predictions": "leafwatch.records"}}, "both records and predictions"),
    ],
)
def test_settings_that_cannot_work_are_refused_and_show_no_secret(closed_port, changes, message):
    settings = Settings(bootstrap=closed_port, **changes)
    with pytest.raises(LeafwatchError, match=message) as refusal:
        topic_names(settings)
        new_producer(settings)
    assert "hunter2" not in str(refusal.value)


def test_a_wrong_pipeline_or_topic_is_named_and_nothing_is_created(kafka_settings):
    with pytest.raises(LeafwatchError, match=r"no topic \S+\.records.*leafwatch train"):
        require_topics(kafka_settings)
    typo = dataclasses.replace(kafka_settings, topics={"records": "no-such-orders"})
    with pytest.raises(LeafwatchError, match=r"no topic no-such-orders.*topics setting"):
        create_topics(typo)
    existing = connect(kafka_settings).list_topics().topics
    assert not existing.keys() & set(topic_names(typo).values())


def test_topics_are_created_as_defined_and_only_once(kafka_settings):
    settings = dataclasses.replace(kafka_settings, partitions=3)
    names = topic_names(settings)
    assert create_topics(settings) == list(names.values())
    assert create_topics(settings) == []
    admin = connect(settings)
    for role, topic in TOPICS.items():
        resource = ConfigResource("topic", names[role])
        config = admin.describe_configs([resource])[resource].result()
        assert {name: config[name].value for name in topic.config} == topic.config
        found = admin.list_topics(names[role]).topics[names[role]]
        assert len(found.partitions) == (topic.partitions or 3)


def test_more_replicas_than_brokers_is_refused(kafka_settings):
    with pytest.raises(LeafwatchError, match="replication factor"):
        create_topics(dataclasses.replace(kafka_settings, replication=9))


@pytest.mark.parametrize(
    ("partitions", "policy", "message"),
    [(3, "compact,delete", "cleanup.policy to compact"), (1, "compact", "needs 3 partitions")],
)
def test_an_existing_topic_that_would_lose_state_is_refused(
    kafka_settings, partitions, policy, message
):
    name = topic_names(kafka_settings)["state"]
    create(kafka_settings, NewTopic(name, partitions, 1, config={"cleanup.policy": policy}))
    with pytest.raises(LeafwatchError, match=message):
        create_topics(kafka_settings)


def test_two_pipelines_share_an_existing_topic_and_nothing_else(kafka_settings, pipeline):
    shared = f"{pipeline}-orders"
    create(kafka_settings, NewTopic(shared, 2, 1))
    first, second = (
        Live(kafka_settings, pipeline=f"{pipeline}-{name}", topics={"records": shared})
        for name in "ab"
    )
    first.train()
    second.train()
    first.send(orders(20)[0])
    with running(first.settings, ["classifier"]), running(second.settings, ["classifier"]):
        for live in (first, second):
            ids = {each["id"] for each in live.expect("predictions", 20)}
            assert len(ids) == 20
            assert all(each.startswith(f"{shared}:") for each in ids)

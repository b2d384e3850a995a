"""Reaching a cluster, and making sure of a pipeline's topics."""

import time
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ClusterMetadata,
    ConfigResource,
)
from confluent_kafka.cimpl import NewTopic

from leafwatch.agents.kafka.clients import REQUEST_SECONDS, new_admin
from leafwatch.agents.kafka.failures import REMEDIES, explain, explained
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import TOPICS, topic_names

CONNECT_SECONDS = 5


def connect(settings: Settings) -> AdminClient:
    """A client that has reached the cluster. A wrong address or credential fails in seconds."""
    errors: list[KafkaError] = []
    admin = new_admin(settings, {"error_cb": errors.append})
    deadline = time.monotonic() + CONNECT_SECONDS
    wait = 0.25
    while True:
        try:
            admin.list_topics(topic_names(settings)["models"], timeout=wait)
            return admin
        except KafkaException as failure:
            admin.poll(0)
            lasting = [error for error in errors if error.code() in REMEDIES]
            if lasting or time.monotonic() > deadline:
                # The first error names the cause. Later ones only say that all brokers are down.
                raise explain([*lasting, *errors, failure.args[0]][0], settings) from None
        wait = min(2 * wait, 2)


def require_topics(settings: Settings, roles: Iterable[str] = TOPICS) -> None:
    """Fail with cause and remedy unless the cluster can be reached and has these topics."""
    admin, names = connect(settings), topic_names(settings)
    for role in roles:
        with explained(settings):
            error = (
                admin.list_topics(names[role], timeout=REQUEST_SECONDS).topics[names[role]].error
            )
        if error and error.code() in REMEDIES:
            raise LeafwatchError(f"May not use the topic {names[role]}. {REMEDIES[error.code()]}")
        if error and error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise _missing(settings, role)


def create_topics(settings: Settings) -> list[str]:
    """Create the topics that are missing, and return their names. Others stay as they are."""
    admin, names = connect(settings), topic_names(settings)
    with explained(settings):
        cluster = admin.list_topics(timeout=REQUEST_SECONDS)
        missing = [role for role in TOPICS if names[role] not in cluster.topics]
        if "records" in missing and "records" in settings.topics:
            # Someone else writes the user's own topic, so a missing one is most likely a typo.
            require_topics(settings, ["records"])
        _check_existing(admin, cluster, names)
        if missing:
            replicas = settings.replication or min(len(cluster.brokers), 3)
            _create(admin, [new_topic(settings, role, replicas) for role in missing])
    return [names[role] for role in missing]


def new_topic(settings: Settings, role: str, replicas: int) -> NewTopic:
    topic = TOPICS[role]
    # Two replicas must hold each message, where that still lets one broker fail.
    config = topic.config | {"min.insync.replicas": "2" if replicas >= 3 else "1"}
    partitions = topic.partitions or settings.partitions
    return NewTopic(topic_names(settings)[role], partitions, replicas, config=config)


def _create(admin: AdminClient, topics: list[NewTopic]) -> None:
    for name, result in admin.create_topics(topics, request_timeout=3 * REQUEST_SECONDS).items():
        try:
            result.result()
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise LeafwatchError(
                    f"Cannot create the topic {name}: {failure.args[0].str().rstrip('.')}. "
                    "`leafwatch topics` prints the topics and ACLs for an administrator to create."
                ) from None
    # Brokers hear of new topics a moment after the controller has made them.
    deadline = time.monotonic() + REQUEST_SECONDS
    for topic in topics:
        while time.monotonic() < deadline:
            found = admin.list_topics(topic.topic, timeout=REQUEST_SECONDS).topics[topic.topic]
            if found.partitions and all(each.leader >= 0 for each in found.partitions.values()):
                break
            time.sleep(0.05)


def _check_existing(admin: AdminClient, cluster: ClusterMetadata, names: dict[str, str]) -> None:
    """Refuse topics that would lose models or state."""
    for role, topic in TOPICS.items():
        name = names[role]
        if topic.days is not None or name not in cluster.topics:
            continue
        if len(cluster.topics[name].partitions) < (topic.partitions or 1):
            raise LeafwatchError(f"The topic {name} needs {topic.partitions} partitions. Add some.")
        # The embedded broker has no controller, and no topic settings.
        if cluster.controller_id in cluster.brokers:
            resource = ConfigResource(ConfigResource.Type.TOPIC, name)
            described = admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
            if described[resource].result()["cleanup.policy"].value != "compact":
                raise LeafwatchError(
                    f"The topic {name} would delete what leafwatch has learned as it ages. "
                    "Set its cleanup.policy to compact."
                )


def _missing(settings: Settings, role: str) -> LeafwatchError:
    remedy = (
        "Check the topics setting, or create it."
        if role in settings.topics
        else "Check --pipeline, or create its topics and first model with: "
        f"leafwatch train FILE --label COLUMN --pipeline {settings.pipeline}"
    )
    if role == "records" and role not in settings.topics:
        remedy = f"If the pipeline reads a topic of yours, add --topics records=NAME. {remedy}"
    name = topic_names(settings)[role]
    return LeafwatchError(f"There is no topic {name} on {settings.bootstrap}. {remedy}")

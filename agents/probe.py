"""Noticing that the cluster has gone, and that it is back."""

import logging
import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from leafwatch.agents.kafka.clients import new_admin
from leafwatch.agents.shell import Process
from leafwatch.schemas.topics import topic_names

logger = logging.getLogger(__name__)

PROBE_SECONDS = 1
ANSWER_SECONDS = 2


def probe_cluster(process: Process) -> None:
    """Keep `process.reachable` true to the facts until the process stops."""
    settings = process.settings
    admin, topic = new_admin(settings), topic_names(settings)["models"]
    lost_at = 0.0
    while not process.stopping.is_set():
        asked_at = time.monotonic()
        # The first request may have gone to the one broker that has just died.
        reachable = _answers(admin, topic) or _answers(admin, topic)
        if process.reachable and not reachable:
            lost_at = asked_at
            logger.warning(
                "Kafka at %s does not answer. Waiting for it; nothing is lost.", settings.bootstrap
            )
        elif reachable and not process.reachable:
            seconds = time.monotonic() - lost_at
            logger.warning("Kafka at %s is back after %.0f s.", settings.bootstrap, seconds)
        process.reachable = reachable
        process.observer.broker(reachable)
        process.stopping.wait(PROBE_SECONDS)


def _answers(admin: AdminClient, topic: str) -> bool:
    # Drains the client's queue of errors.
    admin.poll(0)
    try:
        admin.list_topics(topic, timeout=ANSWER_SECONDS)
    except KafkaException:
        return False
    return True

"""librdkafka's built-in broker, for the demo.

It keeps about 5 MiB a partition, compacts nothing and isolates no transactions.
"""

import contextlib
import dataclasses
from collections.abc import Iterator

from confluent_kafka import Producer

from leafwatch.agents.kafka.clients import REQUEST_SECONDS
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names


@contextlib.contextmanager
def embedded_broker(settings: Settings) -> Iterator[Settings]:
    """Start a broker in this process with the pipeline's topics; give settings that reach it."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    # It makes a topic, of four partitions, when it is first asked about one.
    for name in topic_names(settings).values():
        (broker,) = host.list_topics(name, timeout=REQUEST_SECONDS).brokers.values()
    try:
        yield dataclasses.replace(
            settings,
            bootstrap=f"{broker.host}:{broker.port}",
            # Unlike Kafka, it sits out a fetch's whole wait even when a message arrives.
            kafka={"fetch.wait.max.ms": 40},
            secret_files={},
        )
    finally:
        host.close()

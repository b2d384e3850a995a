"""The two ways in which a classifier ties its offsets to what it has published."""

import contextlib
import logging
import uuid
from collections.abc import Callable

from confluent_kafka import Consumer, KafkaException, TopicPartition

from leafwatch.agents.kafka.clients import REQUEST_SECONDS, Config
from leafwatch.agents.kafka.failures import REMEDIES, unmasked
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.schemas.settings import Settings

logger = logging.getLogger(__name__)

_PRODUCER: Config = {"delivery.report.only.error": True, "linger.ms": 5}


class AtLeastOnce:
    """Offsets are committed after delivery, so a crash repeats up to a second of predictions."""

    seconds = 1.0
    # Partitions that do not move keep flowing through a rebalance.
    strategy = "cooperative-sticky"

    def __init__(self, settings: Settings, while_waiting: Callable[[], None]) -> None:
        self.outbox = Outbox(settings, _PRODUCER | {"message.timeout.ms": 0}, while_waiting)

    def close(self) -> None:
        self.outbox.close()

    def commit(self, consumer: Consumer, offsets: list[TopicPartition], last: bool) -> None:
        self.outbox.flush()
        if not offsets:
            return
        if not last:
            # If this one fails, the next makes up for it.
            consumer.commit(offsets=offsets, asynchronous=True)
            return
        try:
            consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException as failure:
            if failure.args[0].code() in REMEDIES:
                raise
            logger.warning("Some predictions will be repeated: %s", failure.args[0].str())


class ExactlyOnce:
    """Offsets and all that was published commit together, or not at all."""

    seconds = 0.1
    # Everyone commits before a rebalance begins, so none can fail on a stale generation.
    strategy = "roundrobin"

    def __init__(self, settings: Settings, while_waiting: Callable[[], None]) -> None:
        # The group fences a stale worker, so the id need only be unique.
        own = {
            "transactional.id": f"{settings.pipeline}.classifier.{uuid.uuid4()}",
            # Readers wait this long for the open transaction of a worker that has died.
            "transaction.timeout.ms": 10_000,
        }
        self.outbox = Outbox(settings, _PRODUCER | own, while_waiting)
        self.outbox.producer.init_transactions(3 * REQUEST_SECONDS)
        self.outbox.producer.begin_transaction()

    def close(self) -> None:
        self.outbox.close()
        # The broker would abort it too, but readers would wait until then.
        with contextlib.suppress(KafkaException), unmasked():
            self.outbox.producer.abort_transaction(1)

    def commit(self, consumer: Consumer, offsets: list[TopicPartition], last: bool) -> None:
        producer = self.outbox.producer
        self.outbox.flush()
        if offsets:
            group = consumer.consumer_group_metadata()
            producer.send_offsets_to_transaction(offsets, group, REQUEST_SECONDS)
        producer.commit_transaction(REQUEST_SECONDS)
        producer.begin_transaction()

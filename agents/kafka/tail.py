"""Following a topic."""

import logging
import time
from collections.abc import Mapping
from typing import Any, Self

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from leafwatch.agents.kafka.clients import new_consumer
from leafwatch.agents.kafka.failures import REMEDIES
from leafwatch.agents.kafka.log import Log, origin_of
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import decode
from leafwatch.schemas.topics import TOPICS, topic_names

logger = logging.getLogger(__name__)

# How often to look for partitions that were added.
REFRESH_SECONDS = 10


class Tail:
    """Every partition of one of the pipeline's topics, from `offsets`, the start or the end.

    It commits nothing and joins no group. `log` must stay open as long as it does.
    """

    def __init__(
        self, log: Log, role: str, offsets: Mapping[int, int] | None = None, from_end: bool = False
    ) -> None:
        self.role, self.topic = role, topic_names(log.settings)[role]
        # By partition, the offset after the last that was polled.
        self.positions: dict[int, int] = {}
        self._log = log
        self._at_end: set[int] = set()
        tuning = {"enable.partition.eof": True, "auto.offset.reset": "error"}
        self._consumer = new_consumer(log.settings, tuning=tuning)
        self._assign_new(offsets or {}, from_end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._consumer.close()

    def poll(self, timeout: float = 0, most: int = 2_000) -> list[Message]:
        """What has arrived, waiting up to `timeout` seconds for the first."""
        if time.monotonic() > self._refreshed + REFRESH_SECONDS:
            self._assign_new({}, from_end=False)
        messages = []
        for message in self._consumer.consume(most, 0) or self._consumer.consume(1, timeout):
            error, partition, offset = message.error(), message.partition() or 0, message.offset()
            if error is None:
                messages.append(message)
                self.positions[partition] = (offset or 0) + 1
                self._at_end.discard(partition)
            elif error.code() == KafkaError._PARTITION_EOF:
                self.positions[partition] = offset or 0
                self._at_end.add(partition)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._consumer.incremental_unassign([TopicPartition(self.topic, partition)])
                self._assign_new({partition: self.positions.pop(partition)}, from_end=False)
            else:
                report(error)
        return messages

    def read(self, timeout: float = 0) -> list[Any]:
        """Like `poll`, but decoded. What is not a message of this topic is logged and left out."""
        decoded = []
        for message in self.poll(timeout):
            try:
                decoded.append(decode(message.value() or b"", TOPICS[self.role].message))
            except FormatError as error:
                logger.warning("Skipping %s: %s", origin_of(message), error)
        return decoded

    def position(self, partition: int) -> int:
        """The offset below which everything has been polled."""
        # The client's own position also passes the markers that end transactions.
        (own,) = self._consumer.position([TopicPartition(self.topic, partition)])
        return max(own.offset, self.positions[partition])

    @property
    def caught_up(self) -> bool:
        """Whether all that the last fetches knew of has been polled."""
        return all(
            p in self._at_end or 0 <= self.end(p) <= self.position(p) for p in self.positions
        )

    def end(self, partition: int) -> int:
        """Where the partition ended at the last fetch. Negative before the first."""
        where = TopicPartition(self.topic, partition)
        return self._consumer.get_watermark_offsets(where, cached=True)[1]

    def _assign_new(self, offsets: Mapping[int, int], from_end: bool) -> None:
        self._refreshed = time.monotonic()
        added = []
        for partition in set(self._log.partitions(self.topic)) - self.positions.keys():
            low, high = self._log.bounds(self.topic, partition)
            start = offsets.get(partition, high if from_end else low)
            self.positions[partition] = resume_at(self.topic, partition, start, low, high)
            added.append(TopicPartition(self.topic, partition, self.positions[partition]))
        if added:
            self._consumer.incremental_assign(added)


def resume_at(topic: str, partition: int, saved: int, low: int, high: int) -> int:
    """`saved`, or the first offset if the partition no longer reaches it."""
    if low <= saved <= high:
        return saved
    cause = "expired before they were read" if saved < low else "are gone, as in a new topic"
    logger.warning(
        "Messages of %s:%d around offset %d %s. Resuming at %d.",
        topic,
        partition,
        saved,
        cause,
        low,
    )
    return low


def report(error: KafkaError) -> None:
    """Log an error that a consumer met and will get over by itself. Raise any other."""
    if error.fatal() or error.code() in (*REMEDIES, KafkaError._AUTO_OFFSET_RESET):
        raise KafkaException(error)
    logger.warning("Kafka: %s", error.str())

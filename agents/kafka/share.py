"""One classifier's share of the records topic."""

import logging
from collections.abc import Callable
from itertools import compress
from operator import not_

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from leafwatch.agents.batches import by_partition
from leafwatch.agents.kafka.clients import REQUEST_SECONDS, new_consumer
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.tail import report, resume_at
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names

logger = logging.getLogger(__name__)

BATCH = 5_000
POLL_SECONDS = 0.1


class Share:
    """A member of the classifiers' group, which knows how far it has got in each partition.

    `on_assign(partition, committed, partitions)` returns the offset to read from.
    `on_revoke(partitions)` must commit.
    """

    def __init__(
        self,
        settings: Settings,
        strategy: str,
        on_assign: Callable[[int, int, int], int],
        on_revoke: Callable[[list[int]], None],
    ) -> None:
        self.topic = topic_names(settings)["records"]
        self._on_assign, self._on_revoke = on_assign, on_revoke
        # The next offset to read, and the one below which every record has its outcome queued.
        self._next: dict[int, int] = {}
        self._done: dict[int, int] = {}
        self._committed: dict[int, int] = {}
        # Where the broker last said that each partition ends.
        self._ends: dict[int, int] = {}
        self._rebalanced = self._closing = False
        self._log = Log(settings)
        tuning = {
            "partition.assignment.strategy": strategy,
            "fetch.wait.max.ms": 100,
            # Records that expired unread must not be passed over in silence.
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
            "on_commit": self._after_commit,
        }
        strategy = str(settings.kafka.get("partition.assignment.strategy", strategy))
        self._cooperative = "cooperative" in strategy
        self.consumer = new_consumer(settings, "classifier", tuning)
        self.consumer.subscribe([self.topic], self._assign, self._revoke, self._lose)

    @property
    def partitions(self) -> list[int]:
        return sorted(self._next)

    def poll(self) -> dict[int, list[Message]]:
        """The next messages of each partition, in order and with none left out."""
        self._rebalanced = False
        messages = self.consumer.consume(BATCH, 0)
        if not messages and (messages := self.consumer.consume(1, POLL_SECONDS)):
            messages += self.consumer.consume(BATCH, 0)
        if any(errors := list(map(Message.error, messages))):
            messages = self._without_errors(messages, errors)
        groups = by_partition(messages)
        if not self._rebalanced:
            return groups
        # These may have been fetched before the rebalance or after it. Fetch them again.
        for partition in groups.keys() & self._next.keys():
            self.consumer.seek(TopicPartition(self.topic, partition, self._next[partition]))
        return {}

    def is_drained(self, partition: int) -> bool:
        """Whether the broker has said that nothing follows what was read. Silence is not enough."""
        return self._ends.get(partition, -1) >= self._next[partition]

    def advance(self, partition: int, offset: int) -> None:
        """Every record below `offset` has its prediction or dead letter in the outbox."""
        self._next[partition] = offset
        self._done[partition] = max(self._done[partition], offset)

    def offsets_to_commit(self, again: bool) -> list[TopicPartition]:
        """Those that have moved since the last call, or with `again` all of them."""
        moved = {p: at for p, at in self._done.items() if again or self._committed.get(p) != at}
        self._committed |= moved
        return [TopicPartition(self.topic, partition, at) for partition, at in moved.items()]

    def lags(self) -> dict[tuple[str, int], int]:
        lags = {}
        for partition, done in self._done.items():
            where = TopicPartition(self.topic, partition)
            end = self.consumer.get_watermark_offsets(where, cached=True)[1]
            # The client's own position also passes the markers that end transactions.
            lags[self.topic, partition] = max(
                0, end - max(done, self.consumer.position([where])[0].offset)
            )
        return lags

    def close(self) -> None:
        """Leave the group, committing nothing more."""
        self._closing = True
        self.consumer.close()
        self._log.close()

    def _without_errors(
        self, messages: list[Message], errors: list[KafkaError | None]
    ) -> list[Message]:
        for message, error in compress(zip(messages, errors, strict=True), errors):
            if error and error.code() == KafkaError._PARTITION_EOF:
                self._ends[message.partition() or 0] = message.offset() or 0
            elif error:
                report(error)
        return list(compress(messages, map(not_, errors)))

    def _assign(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        self._rebalanced = True
        if given and not self._closing:
            count = len(self._log.partitions(self.topic))
            given = consumer.committed(given, timeout=3 * REQUEST_SECONDS)
            for each in given:
                self._take(each, count)
            logger.info("Classifying partitions %s of %s", self.partitions, self.topic)
        (consumer.incremental_assign if self._cooperative else consumer.assign)(given)

    def _take(self, where: TopicPartition, count: int) -> None:
        if where.error:
            raise KafkaException(where.error)
        partition = where.partition
        low, high = self._log.bounds(self.topic, partition)
        done = (
            low if where.offset < 0 else resume_at(self.topic, partition, where.offset, low, high)
        )
        where.offset = max(low, self._on_assign(partition, done, count))
        self._next[partition], self._done[partition] = where.offset, done
        self._ends[partition] = high if high == where.offset else -1

    def _revoke(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        self._rebalanced = True
        partitions = [each.partition for each in taken if each.partition in self._next]
        if not self._closing:
            self._on_revoke(partitions)
        for partition in partitions:
            del self._next[partition], self._done[partition]
            self._committed.pop(partition, None)

    def _lose(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        if not self._closing:
            reason = "its partitions went to others while it was paused or cut off"
            raise KafkaException(KafkaError(KafkaError._ASSIGNMENT_LOST, reason))

    def _after_commit(self, error: KafkaError | None, offsets: list[TopicPartition]) -> None:
        if error or any(each.error for each in offsets):
            self._committed.clear()

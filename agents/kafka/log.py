"""Reading chosen stretches of a partition."""

import time
from collections.abc import Iterator
from typing import Self

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from leafwatch.agents.kafka.clients import REQUEST_SECONDS, Config, new_consumer
from leafwatch.agents.kafka.failures import REMEDIES, explain
from leafwatch.schemas.settings import Settings


class Log:
    """Committed messages by offset, one read at a time. It commits nothing and joins no group.

    Used in a `with` block, it turns Kafka's exceptions into users' errors.
    """

    def __init__(self, settings: Settings, tuning: Config | None = None) -> None:
        self.settings = settings
        # A request waits behind the fetch before it, so fetches must not linger.
        own = {"enable.partition.eof": True, "fetch.wait.max.ms": 5}
        self.consumer = new_consumer(settings, tuning=own | (tuning or {}))
        self._open = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        self.close()
        if isinstance(failure, KafkaException):
            raise explain(failure.args[0], self.settings) from None

    def close(self) -> None:
        self._open = False
        self.consumer.close()

    def partitions(self, topic: str) -> list[int]:
        found = self.consumer.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
        if found.error:
            raise KafkaException(KafkaError(found.error.code(), f"{topic}: {found.error.str()}"))
        return sorted(found.partitions)

    def bounds(self, topic: str, partition: int = 0) -> tuple[int, int]:
        """The first offset, and the one after the last that no open transaction holds back."""
        where = TopicPartition(topic, partition)
        deadline = time.monotonic() + REQUEST_SECONDS
        while True:
            try:
                return self.consumer.get_watermark_offsets(where, timeout=REQUEST_SECONDS)
            except KafkaException as failure:
                # librdkafka does not retry this request while a partition changes its leader.
                if failure.args[0].code() in REMEDIES or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def read(self, topic: str, partition: int, start: int, end: int) -> Iterator[Message]:
        """The messages from offset `start` up to `end`, or to the partition's end."""
        if start >= end:
            return
        self.consumer.assign([TopicPartition(topic, partition, start)])
        try:
            for message in iter(self._next, None):
                offset = message.offset() or 0
                if start <= offset < end:
                    yield message
                if offset >= end - 1:
                    return
        finally:
            # A read that was left half done may be cleaned up only after the log has closed.
            if self._open:
                self.consumer.unassign()

    def backwards(self, topic: str, partition: int, key: str) -> Iterator[Message]:
        """The messages with this key, newest first."""
        low, end = self.bounds(topic, partition)
        # A transaction's last message is followed by one marker.
        step = 2
        while end > low:
            start = max(low, end - step)
            found = [m for m in self.read(topic, partition, start, end) if m.key() == key.encode()]
            yield from reversed(found)
            end, step = start, 4 * step

    def _next(self) -> Message | None:
        """The next message, or None at the end of the partition."""
        message = self.consumer.poll(2 * REQUEST_SECONDS)
        if message is None:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        error = message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        return None if error else message


def origin_of(message: Message) -> str:
    return f"{message.topic()}:{message.partition()}:{message.offset()}"

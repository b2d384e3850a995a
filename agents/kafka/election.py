"""Choosing the one active copy of a single agent."""

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from leafwatch.agents.kafka.clients import new_consumer
from leafwatch.agents.kafka.tail import report
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names


class Election:
    """The copies form a group on a quiet topic, and whoever is given its first partition leads.

    This only keeps copies from wasting effort. What keeps two from acting is the transaction.
    """

    def __init__(self, settings: Settings, agent: str) -> None:
        self.joined = self.leading = False
        tuning = {
            # A copy that joins takes nothing from the one that leads.
            "partition.assignment.strategy": "cooperative-sticky",
            # A long rebuild or catch-up is no reason to step down.
            "max.poll.interval.ms": 1_800_000,
        }
        self._consumer = new_consumer(settings, agent, tuning)
        topics = [topic_names(settings)["commands"]]
        self._consumer.subscribe(topics, self._assign, self._revoke, self._lose)

    def poll(self) -> bool:
        """Whether this copy leads."""
        for message in self._consumer.consume(100, 0):
            if error := message.error():
                report(error)
        return self.leading

    def show_progress(self, offsets: dict[str, dict[int, int]]) -> None:
        """Copy a checkpoint's offsets to the group, where Kafka's tools look for lag."""
        listed = [TopicPartition(t, p, at) for t, each in offsets.items() for p, at in each.items()]
        self._consumer.commit(offsets=listed, asynchronous=True)

    def close(self) -> None:
        self._consumer.close()

    def _assign(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        consumer.incremental_assign(
            [TopicPartition(e.topic, e.partition, OFFSET_END) for e in given]
        )
        self.joined = True
        self.leading = self.leading or any(each.partition == 0 for each in given)

    def _revoke(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        self.leading = self.leading and all(each.partition != 0 for each in taken)

    def _lose(self, consumer: Consumer, taken: list[TopicPartition]) -> None:
        self.joined = self.leading = False

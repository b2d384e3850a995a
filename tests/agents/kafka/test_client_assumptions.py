from confluent_kafka import TopicPartition

from leafwatch.agents.kafka.clients import new_consumer
from tests.live import wait_for


def test_the_end_of_a_partition_does_not_move_the_position(live):
    """Fetching resumes from the position after a rebalance, so one too far loses a record."""
    live.send([{"amount": 1}, {"amount": 2}])
    consumer = new_consumer(live.settings, tuning={"enable.partition.eof": True})
    start = TopicPartition(live.names["records"], 0, 0)
    consumer.assign([start])
    wait_for(lambda: any(message.error() for message in consumer.consume(10, 0.1)))
    assert consumer.position([start])[0].offset == 2
    consumer.close()

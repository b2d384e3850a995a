import pytest

from leafwatch.agents.kafka.cluster import create_topics
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.predictions import DeadLetter
from tests.live import Live


def test_a_full_queue_holds_the_sender_back_and_loses_nothing(kafka_settings):
    live = Live(kafka_settings, kafka={"queue.buffering.max.messages": 50, "linger.ms": 1})
    create_topics(live.settings)
    values, waits = [b"%d" % n for n in range(1_000)], []
    with Outbox(live.settings, while_waiting=lambda: waits.append(1)) as outbox:
        assert outbox.send_many("predictions", values, [None] * len(values)) == []
    assert waits
    assert [message.value() for message in live.raw("predictions")] == values


def test_a_message_that_is_not_delivered_is_an_error(kafka_settings):
    live = Live(kafka_settings, kafka={"topic.metadata.propagation.max.ms": 0})
    with pytest.raises(LeafwatchError, match="Unknown topic"):
        live.send([b"x"])


def test_a_dead_letter_too_large_to_send_keeps_its_origin(kafka_settings):
    live = Live(kafka_settings)
    create_topics(live.settings)
    live.publish(DeadLetter("t:0:1", "why", b"x" * 900_000))
    (letter,) = live.read("dead-letters")
    assert (letter["origin"], letter["reason"], letter["value"]) == ("t:0:1", "why", None)

import contextlib

import pytest
from confluent_kafka.admin import NewPartitions, NewTopic

from leafwatch.agents.kafka import tail
from leafwatch.agents.kafka.cluster import connect, create_topics
from leafwatch.agents.kafka.inbox import BATCH, Inbox
from leafwatch.agents.kafka.log import Log
from tests.live import Live, wait_for


@pytest.fixture
def live(kafka_settings):
    """Topics that keep their writers' timestamps, as a user's existing ones may."""
    live = Live(kafka_settings)
    own = [NewTopic(live.names[role], 1, 1) for role in ("queries", "candidates", "labels")]
    admin = connect(kafka_settings)
    for creation in admin.create_topics(own).values():
        creation.result()
    create_topics(kafka_settings)
    return live


@contextlib.contextmanager
def inbox_of(live, offsets=None):
    roles = ("queries", "candidates", "labels")
    with Log(live.settings) as log, contextlib.closing(Inbox(log, roles, offsets or {})) as inbox:
        yield inbox


def drain(inbox, count):
    values = []

    def has_all():
        messages, complete = inbox.poll()
        values.extend(message.value() for _, message in messages)
        return complete and len(values) >= count

    wait_for(has_all)
    return values


def test_a_backlog_comes_in_the_order_in_which_it_was_written(live):
    written = []
    for minute, role in enumerate(["candidates", "queries", "labels"] * 2):
        values = [f"{role} {minute} {n}".encode() for n in range(BATCH + 50)]
        live.send(values, role, timestamp=1.7e9 + 60 * minute)
        written += values
    with inbox_of(live) as inbox:
        assert drain(inbox, len(written)) == written
        assert set(inbox.lags().values()) == {0}


def test_a_label_never_overtakes_its_query(live):
    with inbox_of(live) as inbox:
        for _ in range(5):
            live.send([b"query"], "queries")
            live.send([b"label"], "labels")
            assert drain(inbox, 2) == [b"query", b"label"]


def test_offsets_resume_exactly_and_added_partitions_are_found(live, monkeypatch):
    monkeypatch.setattr(tail, "REFRESH_SECONDS", 0.1)
    live.send([b"old"], "labels")
    with inbox_of(live) as inbox:
        drain(inbox, 1)
        offsets = inbox.offsets
    live.send([b"new"], "labels")
    with inbox_of(live, offsets) as inbox:
        admin, topic = connect(live.settings), live.names["labels"]
        admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
        wait_for(lambda: len(admin.list_topics(topic).topics[topic].partitions) == 2)
        live.send([b"added"], "labels", partition=1)
        assert sorted(drain(inbox, 2)) == [b"added", b"new"]


def test_a_topic_that_was_made_again_is_read_from_its_start(live, caplog):
    live.send([b"only"], "labels")
    with inbox_of(live, {live.names["labels"]: {0: 500}}) as inbox:
        assert drain(inbox, 1) == [b"only"]
    assert "around offset 500" in caplog.text


def test_inputs_that_expire_before_they_are_read_are_logged(live, caplog):
    one_at_a_time = {"queued.min.messages": 1, "max.partition.fetch.bytes": 1}
    live = Live(live.settings, kafka=one_at_a_time | {"batch.num.messages": 1})
    live.send([b"early"] * 99 + [b"last"], "labels")
    with inbox_of(live) as inbox:
        live.expire("labels", 99)
        wait_for(lambda: b"last" in drain(inbox, 1))
    assert "expired before they were read. Resuming at 99" in caplog.text

import contextlib

import numpy as np
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from leafwatch.agents.committer import Checkpoint, Committer, read_checkpoint
from leafwatch.agents.kafka.cluster import connect, create_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.schemas.arrays import pack
from leafwatch.schemas.predictions import DeadLetter
from tests.live import Live, wait_for

RANDOM = np.random.default_rng(0)


@pytest.fixture
def log(kafka_settings):
    create_topics(kafka_settings)
    with contextlib.closing(Log(kafka_settings)) as log:
        yield log


def checkpoint(*arrays, offset=0):
    return Checkpoint(pack(arrays), {"inputs": {0: offset}})


def letter(reason):
    return [DeadLetter(None, reason, None)]


def test_only_what_changed_is_written(log):
    growing, fixed = RANDOM.random(100_000), RANDOM.integers(0, 9, 1_000_000)
    committer = Committer(log, "trainer")
    assert committer.commit([], checkpoint(growing, fixed)) > 8_000_000
    fixed[500_000] += 1
    later = checkpoint(np.append(growing, 1.5), fixed, offset=7)
    assert committer.commit([], later) < 400_000
    assert read_checkpoint(log, "trainer") == later
    assert read_checkpoint(log, "sampler") is None


def test_a_copy_that_wakes_cannot_overwrite_newer_work(log):
    stale = Committer(log, "sampler")
    stale.commit(letter("first"), checkpoint(np.arange(1)))
    Committer(log, "sampler").commit(letter("newer"), checkpoint(np.arange(2)))
    with pytest.raises(KafkaException):
        stale.commit(letter("stale"), checkpoint(np.arange(3)))
    assert read_checkpoint(log, "sampler") == checkpoint(np.arange(2))
    assert [each["reason"] for each in Live(log.settings).read("dead-letters")] == [
        "first",
        "newer",
    ]


def test_a_crash_just_before_the_commit_leaves_no_trace(log, monkeypatch):
    dying, live = Committer(log, "monitor"), Live(log.settings)
    dying.commit(letter("kept"), checkpoint(np.arange(1)))
    save = dying._save

    def save_and_die(state):
        save(state)
        dying._outbox.flush()
        raise SystemExit

    monkeypatch.setattr(dying, "_save", save_and_die)
    with pytest.raises(SystemExit):
        dying.commit(letter("lost"), checkpoint(RANDOM.random(50_000)))
    for _ in "while the transaction is open", "once a successor has aborted it":
        assert read_checkpoint(log, "monitor") == checkpoint(np.arange(1))
        wait_for(lambda: [each["reason"] for each in live.read("dead-letters")] == ["kept"])
        Committer(log, "monitor")


def test_what_a_restart_reads_does_not_grow_with_age_and_compaction_bounds_the_topic(log):
    live, admin = Live(log.settings), connect(log.settings)
    eager = {"segment.bytes": 1 << 20, "min.cleanable.dirty.ratio": 0.01}
    entries = [
        ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        for name, value in eager.items()
    ]
    resource = ConfigResource("topic", live.names["state"], incremental_configs=entries)
    admin.incremental_alter_configs([resource])[resource].result()

    committer, fixed, spans = Committer(log, "monitor"), RANDOM.random(40_000), []
    for step in range(100):
        last = checkpoint(fixed, RANDOM.random(40_000), offset=step)
        committer.commit([], last)
        spans.append(log.bounds(live.names["state"])[1] - committer._since)
    written = log.bounds(live.names["state"])[1]
    assert max(spans) < written / 5
    assert len({message.key() for message in live.raw("state")}) < 40

    wait_for(lambda: len(live.raw("state")) < written / 5)
    assert read_checkpoint(log, "monitor") == last

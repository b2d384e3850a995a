import base64
import dataclasses
import signal
import sys
import threading
import time

import msgspec
import numpy as np
import pytest

from leafwatch.agents import shell
from leafwatch.agents.app import running
from leafwatch.agents.batches import believable
from leafwatch.agents.formats import Converter, RegistryUnavailable
from leafwatch.agents.kafka.cluster import create_topics
from leafwatch.agents.kafka.log import Log, origin_of
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.agents.kafka.share import Share
from leafwatch.agents.model_store import ModelStore, broadcast
from leafwatch.models.classifier import Classifier
from leafwatch.models.model import MODEL_FORMAT
from leafwatch.schemas.broadcast import Entry
from leafwatch.schemas.topics import ORIGIN_HEADER
from tests.live import Live, Witness, start_command, wait_for
from tests.pipelines import orders

RECORD = {"amount": 90, "age": 30, "country": "DE"}


@pytest.mark.parametrize("exactly_once", [False, True])
def test_every_record_gets_a_prediction_or_a_dead_letter(live, exactly_once):
    bad = [b'{"amount": 1', b"\xff\xfe", b"[1, 2]", b'{"amount": "abc"}']
    live.send([RECORD, None, *bad, RECORD], key=b"customer")
    live.send([RECORD], headers=[("trace", b"1"), (ORIGIN_HEADER, b"elsewhere:0:7")])
    with running(dataclasses.replace(live.settings, exactly_once=exactly_once), ["classifier"]):
        live.expect("predictions", 3)
    topic = live.names["records"]
    ids = [each["id"] for each in live.read("predictions")]
    assert ids == [f"{topic}:0:0", f"{topic}:0:6", "elsewhere:0:7"]
    assert [each.key() for each in live.raw("predictions")] == [b"customer", b"customer", None]
    letters = live.read("dead-letters")
    assert [base64.b64decode(each["value"]) for each in letters] == bad
    assert [each["origin"] for each in letters] == [f"{topic}:0:{n}" for n in range(2, 6)]


def test_a_key_too_large_for_a_prediction_makes_a_dead_letter_and_stalls_nothing(live):
    roomy = Live(live.settings, kafka={"message.max.bytes": 2_000_000})
    roomy.send([RECORD], key=b"k" * 1_000_000)
    live.send([RECORD])
    with running(live.settings, ["classifier"]):
        live.expect("predictions", 1)
        (letter,) = live.expect("dead-letters", 1)
    assert letter["origin"].endswith(":0:0")
    assert "no room" in letter["reason"]


def test_sigterm_under_load_commits_and_the_restart_repeats_nothing(live):
    records = orders(200)[0]
    done = threading.Event()

    def load():
        while not done.wait(0.01):
            live.send(records)

    sender = threading.Thread(target=load)
    worker = start_command(
        "run",
        "classifier",
        program=(sys.executable, "-X", "importtime", "-c", "import leafwatch.cli as c; c.main()"),
        bootstrap=live.settings.bootstrap,
        pipeline=live.settings.pipeline,
    )
    output = []
    reader = threading.Thread(target=lambda: output.append(worker.stderr.read()))
    reader.start()
    try:
        live.send(records)
        live.expect("predictions", 1)
        sender.start()
        live.expect("predictions", 1_000)
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
    finally:
        done.set()
        worker.kill()
    sender.join()
    reader.join()
    live.send(records)
    sent = sorted(map(origin_of, live.raw("records")))
    with running(live.settings, ["classifier"]):
        live.expect("predictions", len(sent))
    assert sorted(each["id"] for each in live.read("predictions")) == sent
    imported = {line.split("|")[-1].strip() for line in output[0].splitlines()}
    assert "numpy" in imported
    # numba itself loads scipy.linalg, to look for BLAS.
    assert not imported & {"sklearn", "scipy.sparse", "scipy.stats", "scipy.optimize", "polars"}


def test_a_classifier_that_fails_commits_nothing_that_it_has_not_published(live, monkeypatch):
    live.send([RECORD] * 10)
    with monkeypatch.context() as patch:
        patch.setattr(Classifier, "classify", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError), running(live.settings, ["classifier"]) as stopped:
            wait_for(stopped.is_set)
    with running(live.settings, ["classifier"]):
        assert len(live.expect("predictions", 10)) == 10


def test_a_slow_classifier_says_that_it_is_behind_and_then_catches_up(live, monkeypatch, caplog):
    caplog.set_level("INFO", "leafwatch")
    monkeypatch.setattr(shell, "BEHIND_SECONDS", 0)
    live.send([RECORD] * 10_000)
    with running(live.settings, ["classifier"]):
        wait_for(lambda: "has caught up" in caplog.text)
        assert len(live.expect("predictions", 10_000)) == 10_000
    assert "classifier has been behind" in caplog.text


def test_records_that_expire_before_they_are_read_are_logged(live, monkeypatch, caplog):
    one_at_a_time = {"queued.min.messages": 1, "max.partition.fetch.bytes": 1}
    live = Live(live.settings, kafka=one_at_a_time | {"batch.num.messages": 1})
    live.send([RECORD] * 200)
    convert = Converter.to_json
    monkeypatch.setattr(
        Converter, "to_json", lambda *given: live.expire("records", 199) or convert(*given)
    )
    with running(live.settings, ["classifier"]):
        wait_for(lambda: any(each["id"].endswith(":199") for each in live.read("predictions")))
    assert "Offset out of range" in caplog.text


def test_a_partition_is_reported_idle_only_when_it_is_known_to_be_drained(live, monkeypatch):
    def idle_reports():
        return [each for each in live.read("histograms") if each["start"] == each["end"]]

    take, tick, ticks = Share._assign, Classifier.tick, []

    def take_but_fetch_nothing(self, consumer, given):
        take(self, consumer, given)
        consumer.pause(given)
        paused.append((consumer, given))

    paused = []
    monkeypatch.setattr(Share, "_assign", take_but_fetch_nothing)
    monkeypatch.setattr(Classifier, "tick", lambda *given: ticks.append(1) or tick(*given))
    live.send([RECORD] * 3)
    with running(live.settings, ["classifier"]):
        consumer, partitions = wait_for(lambda: paused)[0]
        ticks.clear()
        wait_for(lambda: len(ticks) > 10)
        assert not idle_reports()
        consumer.resume(partitions)
        assert wait_for(idle_reports)[0]["end"] == 3


def test_a_registry_outage_pauses_and_makes_no_dead_letters(live, monkeypatch):
    convert, calls = Converter.to_json, []

    def flaky(self, values):
        calls.append(values)
        if len(calls) == 1:
            raise RegistryUnavailable("no answer")
        return convert(self, values)

    monkeypatch.setattr(Converter, "to_json", flaky)
    live.send([RECORD])
    witness = Witness()
    with running(live.settings, ["classifier"], witness):
        live.expect("predictions", 1)
    assert "waiting" in witness.statuses["classifier"]
    assert not live.read("dead-letters")


def test_a_worker_that_starts_before_the_first_model_waits_for_it(kafka_settings):
    live, witness = Live(kafka_settings), Witness()
    create_topics(live.settings)
    live.send([RECORD])
    with running(live.settings, ["classifier", "trainer"], witness):
        wait_for(lambda: witness.now("classifier") == witness.now("trainer") == "waiting")
        live.train()
        assert live.expect("predictions", 1)[0]["model"] == 1
        wait_for(lambda: witness.now("trainer") == "active")


def publish_version(live, version, damage=lambda data: data, lose_chunk=False):
    with Log(live.settings) as log, Outbox(live.settings) as outbox:
        store = ModelStore(log)
        model = store.load(1)
        model.card = msgspec.structs.replace(model.card, version=version, milestone=False)
        catalogue = broadcast(outbox, store.catalogue(), model.card, damage(model.to_bytes()))
        if lose_chunk:
            last = catalogue.entries[-1]
            card = msgspec.structs.replace(model.card, version=version + 1)
            partial = Entry(card, last.slot, last.start, last.end, last.size + 9, "0" * 64)
            outbox.publish([catalogue.adding(partial)])


def test_a_corrupt_partial_or_too_new_model_is_refused_while_the_last_good_one_serves(live):
    def too_new(data):
        return data[:16] + (MODEL_FORMAT + 1).to_bytes(2, "little") + data[18:]

    witness = Witness()
    with running(live.settings, ["classifier"], witness):
        wait_for(lambda: witness.served)
        publish_version(live, 2, lambda data: data[:-9] + b"corrupted")
        publish_version(live, 3, too_new)
        publish_version(live, 4, lambda data: data[:100], lose_chunk=True)
        live.send([b"not a catalogue"], "models", key="catalogue")
        wait_for(lambda: sorted(witness.refusals) == [2, 3, 4, 5])
        live.send([RECORD])
        assert live.expect("predictions", 1)[0]["model"] == 1
    restarted = Witness()
    with running(live.settings, ["classifier"], restarted):
        wait_for(lambda: restarted.served == [1])
        publish_version(live, 6)
        wait_for(lambda: restarted.served == [1, 6])


def test_a_starting_worker_serves_the_newest_model_and_loads_no_other(live):
    for version in range(2, 13):
        publish_version(live, version)
    witness = Witness()
    live.send([RECORD])
    with running(live.settings, ["classifier"], witness):
        assert live.expect("predictions", 1)[0]["model"] == 12
    assert witness.served == [12]
    assert [card.version for card in live.cards()][-8:] == list(range(5, 13))
    assert len(live.cards()) <= 10


def test_missing_and_far_future_times_hold_no_window_open():
    now = time.time()
    times = np.array([now - 5, now + 10**6, -0.001, now - 4])
    assert believable(times).tolist() == [now - 5, now - 5, now - 5, now - 4]
    assert now <= believable(np.array([now + 10**6]))[0] <= time.time()

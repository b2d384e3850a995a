import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafwatch.models import histograms
from leafwatch.models.monitor import Monitor, MonitorState
from leafwatch.models.windows import Windows
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.drift import Incident, Window
from leafwatch.schemas.histograms import Histogram
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, batch_of, classifier_of, only, orders, trained

RECORDS, LABELS = orders(24_000, seed=2)
VALUES = as_rows(RECORDS, LABELS).values


@pytest.fixture(scope="module")
def model():
    return trained()[1]


def count(model, values, partition=0, partitions=1, committed=0, rate=100, size=500):
    classifier = classifier_of(model, partitions=partitions)
    messages = []
    for start in range(classifier.assign(partition, committed, partitions), len(values), size):
        batch = batch_of(values[start : start + size], start, partition, rate)
        messages += classifier.classify(batch).messages
    return only(Histogram, messages + classifier.revoke(partition))


def windows_of(messages):
    monitor = Monitor(Settings())
    for message in messages:
        monitor.handle(message, 0.0)
    return [(w.start, w.leaves, w.ps) for w in only(Window, monitor.tick(1e6))]


def test_merged_histograms_equal_a_single_workers(model):
    alone = windows_of(count(model, VALUES[:4_000]))
    shared = [each for p in range(4) for each in count(model, VALUES[p:4_000:4], p, 4, rate=25)]
    assert windows_of(shared) == alone
    assert [sum(leaves) for _, leaves, _ in alone] == [1_000] * 4


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.data())
def test_no_record_counts_twice_whatever_crashes_and_repeats(model, data):
    values, messages, committed = VALUES[:3_000], [], 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(histograms, "BLOCK", 700)
        expected = windows_of(count(model, values))
        for _ in range(3):
            crash = data.draw(st.integers(committed, len(values)))
            size = data.draw(st.integers(40, 900))
            messages += count(model, values[:crash], committed=committed, size=size)
            committed = data.draw(st.integers(committed, crash))
        messages += count(model, values, committed=committed)
    assert windows_of(data.draw(st.permutations(messages + messages[:3]))) == expected


def test_records_out_of_time_order_are_all_counted(model):
    batch = batch_of(VALUES[:3_000])
    batch.times = batch.times + np.random.default_rng(0).normal(0, 4, 3_000) + 50
    classifier = classifier_of(model)
    messages = only(Histogram, classifier.classify(batch).messages + classifier.revoke(0))
    assert sum(sum(leaves) for _, leaves, _ in windows_of(messages)) == 3_000


def test_a_window_is_emitted_once_even_across_a_restart(model):
    messages, monitor = count(model, VALUES[:2_000]), Monitor(Settings())
    for message in messages:
        monitor.handle(message, 0.0)
    assert len(only(Window, monitor.tick(1e6))) == 2
    restarted = Monitor(Settings(), unpack(pack(monitor.state), MonitorState))
    for message in messages:
        restarted.handle(message, 1e6)
    assert restarted.tick(2e6) == []


@pytest.mark.parametrize("stops_at", [0, 3_000, 3_250])
def test_a_keyed_partition_that_lags_neither_blocks_windows_nor_fakes_a_shift(model, stops_at):
    high = [value for value, record in zip(VALUES, RECORDS, strict=True) if record["amount"] > 50]
    low = [value for value, record in zip(VALUES, RECORDS, strict=True) if record["amount"] <= 50]
    messages = count(model, high[:10_000], 0, 2, rate=50) + count(
        model, low[:stops_at], 1, 2, rate=50
    )
    monitor, events = Monitor(Settings()), []
    for second in range(200):
        for message in messages:
            if second <= message.end / 50 < second + 1:
                monitor.handle(message, second)
        events += monitor.tick(second)
    windows = only(Window, events)
    assert len(windows) >= 12
    assert windows[-1].absent == [1]
    assert only(Incident, events) == []


def test_a_stand_in_follows_the_streams_rate(model):
    steady = [each for p in (0, 1) for each in count(model, VALUES[:2_001], p, 2)]
    classifier = classifier_of(model, partitions=2)
    classifier.assign(0, 20_000, 2)
    faster = classifier.classify(batch_of(VALUES[:20_001], 20_000, rate=500)).messages
    windows, idle = Windows(), Histogram(1, 2, -1, 0.0, 10.0, 2_001, 2_001, [])
    for each in steady + only(Histogram, faster):
        windows.add(each, 0.0, 10)
    for now in range(0, 60, 5):
        windows.add(idle, now, 10)
        windows.close_due(now, 10)
    leaves = len(model.tree.reference.shares)
    assert windows.partitions[1].usual[:leaves].sum() == pytest.approx(5_000, rel=0.01)

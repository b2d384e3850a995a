"""Whole classifiers and a monitor, on keyed traffic whose partitions differ but never shift."""

import copy
import functools
import json
import random
import zlib

import numpy as np
import pytest

from leafwatch.models import histograms
from leafwatch.models.classifier import Batch, Classifier
from leafwatch.models.history import read_history
from leafwatch.models.monitor import Monitor, MonitorState
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.drift import Incident, Window
from leafwatch.schemas.histograms import Histogram
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, models_in, only

SETTINGS = Settings(window_seconds=2, idle_seconds=3)
STEP, KEYS = 0.5, 8
FAULTS = ["lag", "crash", "revoke", "leader", "outage", "grow", "restart", "new tree"]


def record(key, chance):
    """Each key has its own range of amounts, and one lacks a field."""
    return {"amount": 10 * (key + chance.random()), "age": chance.random() if key else None}


@functools.cache
def first_model():
    chance = random.Random(0)
    records = [record(chance.randrange(KEYS), chance) for _ in range(3_000)]
    history = read_history([as_rows(records, [r["amount"] > 45 for r in records])], SETTINGS)
    return models_in(Trainer.start(history, SETTINGS).tick(0.0))[0]


class Partition:
    """Its log, and a classifier of its own."""

    def __init__(self, number, model, partitions):
        self.number, self.times, self.values, self.undelivered = number, [], [], []
        self.committed = 0
        # Until when its classifier does nothing, and its producer delivers nothing.
        self.stalled = self.leaderless = 0.0
        self.take_over(model, partitions)

    def take_over(self, model, partitions):
        self.classifier = Classifier(SETTINGS, "records", model)
        self.read = self.classifier.assign(self.number, self.committed, partitions)

    def step(self, now, model):
        if now >= self.leaderless:
            self.times += [time for time, _ in self.undelivered]
            self.values += [value for _, value in self.undelivered]
            self.undelivered = []
        if now < self.stalled:
            return []
        self.classifier.swap(model)
        self.committed = max(self.committed, self.read)
        start, self.read = self.read, min(self.read + 1_500, len(self.values))
        messages = []
        if self.read > start:
            times, values = self.times[start : self.read], self.values[start : self.read]
            batch = Batch(self.number, np.arange(start, self.read), np.array(times), values)
            messages = self.classifier.classify(batch).messages
        return messages + self.classifier.tick(now)


class World:
    def __init__(self, seed, rate=400):
        self.chance, self.rate, self.model = random.Random(seed), rate, first_model()
        self.partitions = [Partition(number, self.model, 3) for number in range(3)]
        self.now, self.keys, self.sent = 1_000.0, range(KEYS), 0
        # How many partitions the producer knows of, and when it will look again.
        self.known, self.refresh = 3, 0.0
        self.monitor, self.unreachable = Monitor(SETTINGS), 0.0
        self.unread, self.events = [], []

    def home(self, key):
        return zlib.crc32(b"key %d" % key) % self.known

    def run(self, seconds):
        for _ in range(round(seconds / STEP)):
            self._produce()
            for partition in self.partitions:
                self.unread += only(Histogram, partition.step(self.now, self.model))
            if self.now >= self.unreachable:
                for histogram in self.unread:
                    self.events += self.monitor.handle(histogram, self.now)
                self.monitor.count_partitions(len(self.partitions), self.now)
                self.unread, self.events = [], self.events + self.monitor.tick(self.now)

    def strike(self, fault, longest):
        chance, count = self.chance, len(self.partitions)
        hit, until = chance.choice(self.partitions), self.now + chance.uniform(0, longest)
        if fault == "revoke":
            self.unread += only(Histogram, hit.classifier.revoke(hit.number))
        if fault in ("crash", "revoke"):
            hit.take_over(self.model, count)
        if fault in ("lag", "crash", "revoke"):
            hit.stalled = until
        elif fault == "leader":
            hit.leaderless = self.now + chance.uniform(0, min(longest, 10))
        elif fault == "outage":
            self.unreachable = until
            for each in self.partitions:
                each.stalled = until + chance.uniform(0, 2)
                each.leaderless = until + chance.uniform(0, 2)
        elif fault == "grow":
            self.partitions.append(Partition(count, self.model, count + 1))
            self.partitions[-1].stalled, self.refresh = until, self.now + chance.uniform(0, longest)
        elif fault == "restart":
            self.monitor = Monitor(SETTINGS, unpack(pack(self.monitor.state), MonitorState))
            self.unreachable = max(self.unreachable, until)
        elif fault == "new tree":
            self.model = copy.deepcopy(self.model)
            self.model.tree.reference.tree += 1

    def shifts(self):
        return [each.summary for each in only(Incident, self.events) if each.cause == "shift"]

    def late(self):
        return sum(window.late for window in only(Window, self.events))

    def _produce(self):
        if self.now >= self.refresh:
            self.known = len(self.partitions)
        count = int(self.rate * STEP + self.chance.random())
        for time in np.linspace(self.now, self.now + STEP, count, endpoint=False):
            if (key := self.chance.randrange(KEYS)) in self.keys:
                value = json.dumps(record(key, self.chance)).encode()
                self.partitions[self.home(key)].undelivered.append((time, value))
                self.sent += 1
        self.now += STEP


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    monkeypatch.setattr(histograms, "BLOCK", 1_000)


@pytest.mark.parametrize("seed", range(8))
def test_no_mix_of_faults_fakes_a_shift_or_loses_a_record(seed):
    world = World(seed)
    for fault in world.chance.choices(FAULTS, k=14):
        world.run(world.chance.uniform(0, 8))
        world.strike(fault, longest=25)
    world.run(50)
    world.rate = 0
    world.run(20)
    assert world.shifts() == []
    assert sum(window.records for window in only(Window, world.events)) + world.late() == world.sent


@pytest.mark.parametrize("fault", FAULTS)
def test_a_short_fault_makes_no_record_late(fault):
    world = World(1)
    world.run(6)
    world.strike(fault, longest=12)
    world.run(30)
    assert (world.shifts(), world.late()) == ([], 0)


@pytest.mark.parametrize("idle", range(3))
@pytest.mark.parametrize("seconds", [2.5, 9, 40])
def test_an_idle_partition_neither_blocks_windows_nor_fakes_a_shift(idle, seconds):
    world = World(2)
    world.run(8.5)
    world.keys = [key for key in range(KEYS) if world.home(key) != idle]
    world.run(seconds)
    assert only(Window, world.events)[-1].time > world.now - (6 if seconds > 20 else 20)
    world.keys = range(KEYS)
    world.run(8)
    assert world.shifts() == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_real_shift_is_reported_after_a_fault(fault):
    world = World(3)
    world.run(4)
    world.strike(fault, longest=8)
    world.keys = [0, 2, 4, 6]
    world.run(35)
    assert world.shifts()


def test_a_real_shift_is_reported_in_a_trickle_and_in_bursts():
    trickle, bursts = World(4, rate=1), World(5)
    trickle.keys = bursts.keys = [0, 1, 2]
    trickle.run(600)
    bursts.run(2)
    bursts.rate = 0
    bursts.run(10)
    assert trickle.shifts()
    assert bursts.shifts()


def test_partitions_that_the_topic_has_lost_hold_no_window_up():
    world = World(6)
    world.run(4)
    del world.partitions[1:]
    world.partitions[0].take_over(world.model, 1)
    world.run(30)
    assert only(Window, world.events)[-1].time > world.now - 4

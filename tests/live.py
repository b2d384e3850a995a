"""Pipelines on a real broker, for tests."""

import dataclasses
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict

from confluent_kafka import OFFSET_END, TopicPartition

from leafwatch.agents.committer import read_checkpoint
from leafwatch.agents.kafka.cluster import connect
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.agents.model_store import ModelStore
from leafwatch.agents.observer import Observer
from leafwatch.agents.training import publish_trainer
from leafwatch.models.history import read_history
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.arrays import unpack
from leafwatch.schemas.topics import topic_names
from tests.pipelines import as_rows, orders, trained

LEAFWATCH = (sys.executable, "-c", "from leafwatch.cli import main; main()")


def wait_for(condition, seconds=120):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.1)
    return value


def start_command(*arguments, program=LEAFWATCH, log=subprocess.PIPE, **variables):
    """A `leafwatch` process, with `variables` as its LEAFWATCH_* settings."""
    variables = {"port": 0} | variables
    settings = {f"LEAFWATCH_{name.upper()}": str(value) for name, value in variables.items()}
    return subprocess.Popen(
        [*program, *arguments], env=os.environ | settings, stdout=log, stderr=log, text=True
    )


class Live:
    """One pipeline, seen from outside."""

    def __init__(self, settings, **changes):
        self.settings = dataclasses.replace(settings, **changes)
        self.names = topic_names(self.settings)

    def train(self, replace=False):
        def start(version):
            if version == 1:
                trainer, model = trained(self.settings)
                trainer.state.releases.version = 0
                trainer.state.releases.due = (model.card.reason, True)
                return trainer
            history = read_history([as_rows(*orders(600))], self.settings)
            return Trainer.start(history, self.settings, version)

        return publish_trainer(self.settings, start, replace)

    def send(self, values, role="records", **options):
        with Outbox(self.settings) as outbox:
            for value in values:
                data = json.dumps(value).encode() if isinstance(value, dict) else value
                outbox.send(role, data, **options)

    def publish(self, *messages):
        with Outbox(self.settings) as outbox:
            outbox.publish(messages)

    def raw(self, role):
        topic = self.names[role]
        with Log(self.settings) as log:
            spans = [(each, *log.bounds(topic, each)) for each in log.partitions(topic)]
            return [message for span in spans for message in log.read(topic, *span)]

    def read(self, role):
        return [json.loads(message.value()) for message in self.raw(role)]

    def expect(self, role, count):
        """All of a topic's messages, once there are at least `count`."""
        return wait_for(lambda: len(found := self.read(role)) >= count and found)

    def expire(self, role, before=OFFSET_END):
        """Delete messages as retention would."""
        admin = connect(self.settings)
        for deletion in admin.delete_records(
            [TopicPartition(self.names[role], 0, before)]
        ).values():
            deletion.result()

    def cards(self):
        with Log(self.settings) as log:
            return ModelStore(log).cards()

    def state(self, agent, kind):
        with Log(self.settings) as log:
            checkpoint = read_checkpoint(log, agent)
        return checkpoint and unpack(checkpoint.packed, kind.State)

    def answer(self, queries):
        labels = [{"id": query["id"], "label": truth(query["record"])} for query in queries]
        self.send(labels, "labels")


def truth(record):
    return "fraud" if record["amount"] > 60 else "ok"


class Witness(Observer):
    """Remembers what the agents report."""

    def __init__(self):
        self.statuses = defaultdict(list)
        self.ticks = Counter()
        self.served, self.refusals, self.probes = [], [], []

    def status(self, agent, status):
        self.statuses[agent].append(status)

    def ticked(self, agent, logic, seconds):
        self.ticks[agent] += 1

    def broker(self, reachable):
        self.probes.append(reachable)

    def serving(self, model):
        self.served.append(model.version)

    def refused(self, version):
        self.refusals.append(version)

    def now(self, agent):
        return self.statuses[agent][-1] if self.statuses[agent] else None

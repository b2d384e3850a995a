"""The records and answers of a chaos run."""

import json
import random
import threading
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

COUNTRIES = ["DE", "FR", "US", "BR", "JP", "IN", "ZA", "MX", "SE", "NZ", "KE", "CL"]
BAD_SHARE = 0.001


def country_of(amount):
    """Each key has its own range of amounts, so a partition that is overlooked shows as a shift."""
    return COUNTRIES[int(amount / 100.01 * len(COUNTRIES))]


class Traffic:
    """Sends records at a steady rate, and answers every query once.

    Records are keyed by a feature, so partitions differ from each other while the whole stream
    never shifts. The rule behind the answers reverses at `flip_at`, which forces a rebuild.
    """

    def __init__(self, bootstrap, pipeline, seed, rate, flip_at):
        self.pipeline, self.rate, self.flip_at = pipeline, rate, flip_at
        self.sent = self.answered = 0
        self.failures = []
        self._random = random.Random(seed)
        common = {"bootstrap.servers": bootstrap, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self._producer = Producer(
            common
            | {
                "enable.idempotence": True,
                "topic.metadata.refresh.interval.ms": 2_000,
                "queue.buffering.max.messages": 0,
                "on_delivery": lambda error, _: self.failures.append(error),
                "delivery.report.only.error": True,
            }
        )
        self._queries = Consumer(common | {"group.id": "chaos", "enable.auto.commit": False})
        self._queries.assign([TopicPartition(f"{pipeline}.queries", 0, OFFSET_BEGINNING)])
        self._sending, self._open = True, True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def record(self):
        amount, age = (round(self._random.uniform(0, 100), 2) for _ in range(2))
        return {"amount": amount, "age": age, "country": country_of(amount)}

    def send(self, count, bad_share=BAD_SHARE):
        for _ in range(count):
            record = self.record()
            value = json.dumps(record)
            value = value[:-5] if self._random.random() < bad_share else value
            self._producer.produce(f"{self.pipeline}.records", value, record["country"])
        self.sent += count

    def stop_sending(self):
        self._sending = False

    def close(self):
        self._open = False
        self._thread.join()
        self._queries.close()
        assert self._producer.flush(120) == 0
        assert not self.failures, self.failures[0]

    def _run(self):
        started = time.monotonic()
        while self._open:
            if self._sending:
                self.send(int(self.rate * (time.monotonic() - started)) - self.sent)
            for message in self._queries.consume(1_000, 0.05):
                if not message.error():
                    self._answer(json.loads(message.value()))
            self._producer.poll(0)

    def _answer(self, query):
        fraud = (query["record"]["amount"] > 60) ^ (self.sent >= self.flip_at)
        label = {"id": query["id"], "label": "fraud" if fraud else "ok"}
        self._producer.produce(f"{self.pipeline}.labels", json.dumps(label))
        self.answered += 1

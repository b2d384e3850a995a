"""A pipeline under faults, from its first model until it has settled."""

import contextlib
import time
from collections import Counter

from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import OffsetSpec

from leafwatch.agents.training import publish_trainer
from leafwatch.models.history import read_history
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.commands import Restore
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import SINGLE_AGENTS
from tests.chaos.checker import read_topics
from tests.chaos.faults import Faults
from tests.chaos.traffic import Traffic, country_of
from tests.chaos.workers import Workers
from tests.live import LEAFWATCH, Live
from tests.pipelines import as_rows, batch_of, classifier_of, orders

BUDGET = 0.005
WINDOW_SECONDS, IDLE_SECONDS = 2, 3


def run_chaos(cluster, kinds, *, seed, records, rate, gap, exactly_once=False, program=LEAFWATCH):
    """Strike with each of `kinds`, about `gap` seconds apart, and return what the topics hold.

    Records flow until the faults are over and at least `records` have been sent.
    """
    live = Live(Settings(bootstrap=cluster.bootstrap, pipeline="chaos", partitions=4))
    _train(live, seed)
    variables = {"bootstrap": cluster.bootstrap, "pipeline": "chaos", "budget": BUDGET}
    variables |= {"window_seconds": WINDOW_SECONDS, "idle_seconds": IDLE_SECONDS}
    workers = Workers(cluster.folder, program, variables | {"exactly_once": exactly_once})
    with contextlib.closing(workers):
        faults = Faults(cluster, workers, "chaos", seed)
        for agents in [
            ["classifier"],
            ["classifier"],
            *([a] for a in SINGLE_AGENTS),
            SINGLE_AGENTS,
        ]:
            workers.start(*agents)
        for agent in ("classifier", *SINGLE_AGENTS):
            faults.working(agent)
        traffic = Traffic(cluster.bootstrap, "chaos", seed, rate, flip_at=records // 2)
        with contextlib.closing(traffic):
            started = time.monotonic()
            for number, kind in enumerate(kinds, 1):
                faults.wait(faults.random.uniform(0.5, 1.5) * gap)
                hit = faults.strike(kind)
                print(
                    f"{time.monotonic() - started:5.0f} s  fault {number}: {kind} ({hit})",
                    flush=True,
                )
            faults.until(lambda: traffic.sent >= records, seconds=60 + records / rate)
            _settle(live, faults, traffic)
        _count_answers(live, faults)
    return read_topics(cluster.bootstrap, "chaos")


def summary(topics):
    drift = Counter(each.value["kind"] for each in topics["drift"])
    windows = [each.value for each in topics["drift"] if each.value["kind"] == "window"]
    predictions = topics["predictions"]
    return {
        "records": len(topics["records"]),
        "repeated predictions": len(predictions) - len({each.value["id"] for each in predictions}),
        "dead letters": len(topics["dead-letters"]),
        "windows": len(windows),
        "records reported late": sum(each["late"] for each in windows),
        "windows without some partition": sum(bool(each["absent"]) for each in windows),
        "answers": len(topics["labels"]),
        "verdicts": drift["verdict"],
        "model versions": topics["models"][-1].value["entries"][-1]["card"]["version"],
    }


def _train(live, seed):
    history, labels = orders(3_000, seed)
    for record in history:
        record["country"] = country_of(record["amount"])
    rows = as_rows(history, labels)
    history = read_history([rows], live.settings)
    model = publish_trainer(live.settings, lambda v: Trainer.start(history, live.settings, v))
    # Compiled here once, and not by every worker at the same time.
    classifier_of(model).classify(batch_of(rows.values))


def _settle(live, faults, traffic):
    faults.until(lambda: all(worker.wake_at is None for worker in faults.workers.live.values()))
    traffic.stop_sending()
    faults.wait(WINDOW_SECONDS)
    faults.until(lambda: _has_read(live, faults, "classifier", "records"))
    # Late records are reported by the next window to close, so there must be one more.
    faults.wait(WINDOW_SECONDS)
    last = time.time()
    traffic.send(100, bad_share=0)
    faults.until(
        lambda: any(w["time"] > last and w["kind"] == "window" for w in live.read("drift"))
    )
    faults.until(lambda: _has_read(live, faults, "classifier", "records"))
    faults.until(lambda: _has_read(live, faults, "monitor", "histograms", slack=50))
    faults.until(lambda: _has_read(live, faults, "sampler", "candidates"))
    faults.until(lambda: traffic.answered == len(live.raw("queries")))


def _count_answers(live, faults):
    """Have the trainer publish once more, since each model says how many answers it has."""
    faults.until(lambda: _has_read(live, faults, "trainer", "labels"))
    version = live.cards()[-1].version
    live.publish(Restore(version, pin=True))
    faults.until(lambda: live.cards()[-1].pinned)


def _has_read(live, faults, agent, role, slack=0):
    """Whether the agent has committed up to the topic's end."""
    topic, group = live.names[role], f"chaos.{agent}"
    partitions = faults.admin.list_topics(topic, timeout=5).topics[topic].partitions
    wanted = [TopicPartition(topic, partition) for partition in partitions]
    ends = faults.admin.list_offsets({each: OffsetSpec.latest() for each in wanted})
    asked = faults.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group, wanted)])
    committed = {each.partition: each.offset for each in asked[group].result().topic_partitions}
    return all(
        max(0, committed[where.partition]) + slack >= end.result().offset
        for where, end in ends.items()
    )

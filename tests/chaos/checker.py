"""Checks each promise from the topics alone. It shares no code with leafwatch."""

import base64
import bisect
import json
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

ROLES = ("records", "predictions", "dead-letters", "histograms", "drift", "queries", "labels")

# The most versions that are retained. Compaction bounds the topic only if their keys are reused.
RETAINED = 8 + 16 + 24


class Seen(NamedTuple):
    origin: str
    time: int
    key: bytes | None
    # The bytes themselves if they are not JSON.
    value: dict | bytes


def read_topics(bootstrap, pipeline):
    """Every committed message, by role. Of the models topic, only the catalogues."""
    topics = {role: read_topic(bootstrap, f"{pipeline}.{role}") for role in ROLES}
    return topics | {"models": read_topic(bootstrap, f"{pipeline}.models", b"catalogue")}


def read_topic(bootstrap, topic, key=None):
    config = {"group.id": "checker", "enable.auto.commit": False, "enable.partition.eof": True}
    config |= {"fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10, "log_level": 0}
    with Consumer({"bootstrap.servers": bootstrap} | config) as consumer:
        unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in unread])
        seen = []
        while unread:
            for m in consumer.consume(10_000, 0.05):
                if m.error() and m.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(m.partition())
                elif not m.error() and key in (None, m.key()):
                    origin = f"{topic}:{m.partition()}:{m.offset()}"
                    seen.append(Seen(origin, m.timestamp()[1], m.key(), _parse(m.value())))
    return seen


def broken_promises(topics, budget, exactly_once=False):
    """How many times each promise was broken. Empty if all were kept."""
    checks = [
        _outcomes(topics, exactly_once),
        _histograms(topics),
        _windows(topics),
        _spending(topics, budget),
        _learning(topics),
    ]
    return {promise: count for check in checks for promise, count in check.items() if count}


def _outcomes(topics, exactly_once):
    records = {each.origin: each for each in topics["records"]}
    predicted = Counter(each.value["id"] for each in topics["predictions"])
    dead = Counter(each.value["origin"] for each in topics["dead-letters"])
    good = {origin for origin, record in records.items() if isinstance(record.value, dict)}
    return {
        "a record has no prediction": len(good - predicted.keys()),
        "a bad record has no dead letter": len(records.keys() - good - dead.keys()),
        "a prediction is of no record": len(predicted.keys() - good),
        "a good record or an answer became a dead letter": len(
            dead.keys() - (records.keys() - good)
        ),
        "a dead letter lacks its record's bytes": sum(
            base64.b64decode(each.value["value"] or "") != records[each.value["origin"]].value
            for each in topics["dead-letters"]
            if each.value["origin"] in records
        ),
        "a prediction is not keyed like its record": sum(
            each.key != records[each.value["id"]].key
            for each in topics["predictions"]
            if each.value["id"] in records
        ),
        "an outcome was repeated": exactly_once and _repeats(predicted + dead),
    }


def _final_histograms(topics):
    final = {}
    for histogram in (each.value for each in topics["histograms"]):
        name = (histogram["partition"], histogram["block"], histogram["window"])
        if histogram["start"] < histogram["end"] > final.get(name, {"end": 0})["end"]:
            final[name] = histogram
    return final.values()


def _count(histogram):
    leaves = (base64.b64decode(tally["leaves"][2]) for tally in histogram["tallies"])
    return sum(int(np.frombuffer(each, "<i8").sum()) for each in leaves) + histogram["dead_letters"]


def _histograms(topics):
    covered = Counter(
        f"{each['partition']}:{offset}"
        for each in _final_histograms(topics)
        for offset in range(each["start"], each["end"])
    )
    records = {each.origin.split(":", 1)[1] for each in topics["records"]}
    return {
        "a record is in no histogram": len(records - covered.keys()),
        "a record is in two histograms": _repeats(covered),
        "a histogram's count does not match its offsets": sum(
            _count(each) != each["end"] - each["start"] for each in _final_histograms(topics)
        ),
    }


def _windows(topics):
    events = defaultdict(list)
    for each in topics["drift"]:
        events[each.value["kind"]].append(each.value)
    held = Counter()
    for histogram in _final_histograms(topics):
        held[histogram["window"]] += histogram["end"] - histogram["start"]
    windows = events["window"]
    accounted = sum(each["records"] + each["dead_letters"] + each["late"] for each in windows)
    return {
        "a window was emitted twice": _repeats(Counter(each["start"] for each in windows)),
        "windows are out of order": sum(a["start"] > b["start"] for a, b in pairwise(windows)),
        "an incident opened twice": _repeats(
            Counter(each["id"] for each in events["incident"] if each["state"] == "open")
        ),
        "a window counts more records than it had": sum(
            each["records"] + each["dead_letters"] > held[each["start"]] for each in windows
        ),
        "records are in no window and were not reported late": max(
            0, len(topics["records"]) - accounted
        ),
        "records are in two windows": max(0, accounted - len(topics["records"])),
        "the trainer judged a window twice": _repeats(
            Counter(each["time"] for each in events["estimate"])
        ),
        "a shift was reported in a stream that has none": sum(
            each["cause"] == "shift" and each["state"] == "open" for each in events["incident"]
        )
        + sum(each["case"] != "10" for each in events["verdict"]),
    }


def _spending(topics, budget):
    sent = sorted(each.time for each in topics["records"])
    queries, records = topics["queries"], {each.origin: each.value for each in topics["records"]}
    return {
        "a query does not show its record": sum(
            each.value["record"] != records.get(each.value["id"]) for each in queries
        ),
        "a record was asked about twice": _repeats(Counter(each.value["id"] for each in queries)),
        "the budget was exceeded": sum(
            spent > budget * bisect.bisect_right(sent, query.time)
            for spent, query in enumerate(queries, 1)
        ),
    }


def _learning(topics):
    newest = [each.value["entries"][-1]["card"] for each in topics["models"]]
    answers = len({each.value["id"] for each in topics["labels"]})
    return {
        "an answer was lost": max(0, answers - newest[-1]["labels"]),
        "an answer was counted twice": max(0, newest[-1]["labels"] - answers),
        "a trainer forgot answers": sum(a["labels"] > b["labels"] for a, b in pairwise(newest)),
        "the models topic has too many keys": sum(
            entry["slot"] > RETAINED for each in topics["models"] for entry in each.value["entries"]
        ),
        "a version did not rise": sum(a["version"] >= b["version"] for a, b in pairwise(newest)),
    }


def _repeats(counts):
    return counts.total() - len(counts)


def _parse(value):
    try:
        return json.loads(value)
    except ValueError:
        return value

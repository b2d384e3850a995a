"""Kafka's messages as the batches that the classifier takes."""

import time
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Message

from leafwatch.models.classifier import Batch
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.topics import ORIGIN_HEADER

# A record time further ahead than this is not believed: it would hold its window open.
FUTURE_SECONDS = 60

_second = itemgetter(1)


def by_partition(messages: list[Message]) -> dict[int, list[Message]]:
    numbers: list[Any] = list(map(Message.partition, messages))
    if len(set(numbers)) == 1:
        return {numbers[0]: messages}
    groups: dict[int, list[Message]] = {number: [] for number in set(numbers)}
    for number, message in zip(numbers, messages, strict=True):
        groups[number].append(message)
    return groups


def as_batch(partition: int, messages: list[Message], values: list[bytes | None]) -> Batch:
    count = len(messages)
    first, last = messages[0].offset() or 0, messages[-1].offset() or 0
    if last - first == count - 1:
        offsets = np.arange(first, last + 1)
    else:
        offsets = np.fromiter(map(Message.offset, messages), np.int64, count)
    stamps = np.fromiter(map(_second, map(Message.timestamp, messages)), np.int64, count)
    return Batch(partition, offsets, believable(stamps / 1000), values, _origins(messages))


def believable(times: Array) -> Array:
    """Replace missing and far-future times, if possible by one that a recount would also find."""
    now = time.time()
    good = (times > 0) & (times <= now + FUTURE_SECONDS)
    return times if good.all() else np.where(good, times, times[good].min(initial=now))


def _origins(messages: list[Message]) -> dict[int, str]:
    all_headers: list[Any] = list(map(Message.headers, messages))
    if not any(all_headers):
        return {}
    return {
        index: value.decode(errors="replace")
        for index, headers in enumerate(all_headers)
        for name, value in headers or ()
        if name == ORIGIN_HEADER and value
    }

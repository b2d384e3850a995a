"""Reading a range of a topic, in the order of record time."""

import heapq
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from confluent_kafka import TopicPartition

from leafwatch.agents.formats import Converter
from leafwatch.agents.kafka.clients import REQUEST_SECONDS
from leafwatch.agents.kafka.log import Log
from leafwatch.schemas.errors import LeafwatchError

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}
# How many messages are held at once, over all partitions.
_HELD = 50_000

Offsets = dict[int, range]


@dataclass(frozen=True)
class Bound:
    """One end of a range: a time, one offset for every partition, or offsets by partition."""

    time: float | None = None
    offset: int | None = None
    offsets: tuple[tuple[int, int], ...] = ()

    @classmethod
    def parse(cls, text: str | None) -> "Bound":
        if text is None:
            return cls()
        if re.fullmatch(r"\d{1,18}", text):
            return cls(offset=int(text))
        if re.fullmatch(r"\d+=\d{1,18}(,\d+=\d{1,18})*", text):
            return cls(offsets=tuple((int(p), int(o)) for p, o in re.findall(r"(\d+)=(\d+)", text)))
        if match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])", text):
            return cls(time=time.time() - float(match[1]) * _UNITS[match[2]])
        try:
            return cls(time=datetime.fromisoformat(text).timestamp())
        except ValueError:
            raise LeafwatchError(
                f"{text!r} is not a place in a topic. Give a time (2027-01-31T09:00Z), an age "
                "(90m, 2h, 3d), an offset (5000), or offsets by partition (0=5000,1=4200)."
            ) from None

    def resolve(self, log: Log, topic: str, partition: int, default: int, high: int) -> int:
        if self.time is None:
            return dict(self.offsets).get(
                partition, default if self.offset is None else self.offset
            )
        where = TopicPartition(topic, partition, max(0, round(self.time * 1000)))
        (found,) = log.consumer.offsets_for_times([where], timeout=REQUEST_SECONDS)
        return high if found.offset < 0 else found.offset


class Stored(NamedTuple):
    time: float
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


def offsets_between(log: Log, topic: str, since: Bound, until: Bound) -> Offsets:
    """What the topic still holds from `since` up to, but without, `until`."""
    ranges = {}
    for partition in log.partitions(topic):
        low, high = log.bounds(topic, partition)
        start = max(low, since.resolve(log, topic, partition, low, high))
        ranges[partition] = range(
            start, min(high, until.resolve(log, topic, partition, high, high))
        )
    return ranges


def read_range(
    log: Log, topic: str, ranges: Offsets, converter: Converter | None = None
) -> Iterator[Stored]:
    """Partitions are merged by time, and each keeps its own order."""
    step = max(1_000, _HELD // len(ranges))

    def partition_reader(partition: int, offsets: range) -> Iterator[Stored]:
        for start in offsets[::step]:
            messages = list(log.read(topic, partition, start, min(start + step, offsets.stop)))
            values = [message.value() for message in messages]
            values = converter.to_json(values).values if converter else values
            for message, value in zip(messages, values, strict=True):
                stamp = message.timestamp()[1] / 1000
                yield Stored(stamp, partition, message.offset() or 0, message.key(), value)

    readers = (partition_reader(*each) for each in ranges.items())
    return heapq.merge(*readers, key=lambda stored: stored.time)


def read_records(log: Log, topic: str, ranges: Offsets) -> Iterator[Stored]:
    """The range's records as JSON, without tombstones."""
    if not any(ranges.values()):
        raise no_records(topic)
    stored = read_range(log, topic, ranges, Converter(log.settings))
    return (each for each in stored if each.value is not None)


def no_records(topic: str) -> LeafwatchError:
    return LeafwatchError(f"{topic} has no records in that range. Check --since and --until.")

"""Sending records into a live pipeline, answering its queries, and keeping score."""

import math
import time
from array import array
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import numpy as np
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka import Message as KafkaMessage

from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.outbox import PATIENCE, Outbox
from leafwatch.agents.kafka.tail import Tail
from leafwatch.files import Rows
from leafwatch.models.classes import Classes
from leafwatch.models.hashing import partition_of
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent
from leafwatch.schemas.message import ClassName, Message
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import ORIGIN_HEADER, parse_origin, topic_names

# How long to wait for the next prediction, and for queries about the last records.
PATIENCE_SECONDS = 30
LINGER_SECONDS = 1.5
_BURST = 5_000
# In `said`: nothing has come yet, or a dead letter has.
WAITING, DEAD = -2, -1


class Outgoing(NamedTuple):
    value: bytes | None
    key: bytes | None
    partition: int
    label: ClassName | None
    # Its first time and id, if it is from a topic.
    time: float = 0
    origin: str | None = None


# Seconds from the start at which to send the n-th record.
Pace = Callable[[int, Outgoing], float]


def at_rate(rate: float | None) -> Pace:
    return lambda sent, record: sent / rate if rate else 0


def as_recorded() -> Pace:
    first: dict[None, float] = {}
    return lambda sent, record: record.time - first.setdefault(None, record.time)


def outgoing(chunks: Iterable[Rows], first_row: int, partitions: int) -> Iterator[Outgoing]:
    """Rows keyed by their number, on the partitions that a backtest gives them."""
    rows = (row for chunk in chunks for row in zip(chunk.values, chunk.labels, strict=True))
    for row, (value, label) in enumerate(rows, first_row):
        yield Outgoing(value, b"%d" % row, partition_of(row, partitions), label)


class Feeder:
    """Scores only the records it sent itself. With `label_delay`, it answers their queries too."""

    def __init__(self, settings: Settings, follow: bool, label_delay: int | None) -> None:
        self.settings = settings
        self.classes = Classes()
        # Class indices, for each record sent.
        self.truth, self.said = array("i"), array("i")
        self.settled = self.queries = self.answers = 0
        self.versions: set[int] = set()
        # Why the first of them that became a dead letter did.
        self.first_refusal: str | None = None
        self.events: list[tuple[int, DriftEvent]] = []
        self._follow, self._delay = follow, label_delay
        self._topic = topic_names(settings)["records"]
        self._indices: dict[ClassName, int] = {}
        # By partition: the number of each record sent to it, and the offset that it was given.
        self._numbers: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._offsets: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._due: deque[tuple[int, Label]] = deque()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            log = stack.enter_context(Log(self.settings))
            self.partitions = len(log.partitions(self._topic))
            roles = ("predictions", "dead-letters", "queries", "drift") if self._follow else ()
            self._tails = {
                role: stack.enter_context(Tail(log, role, from_end=True)) for role in roles
            }
            tuning = PATIENCE | {"on_delivery": self._delivered}
            self._outbox = stack.enter_context(Outbox(self.settings, tuning))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @property
    def sent(self) -> int:
        return len(self.truth)

    def scored(self, start: int = 0) -> tuple[Array, Array]:
        """True and predicted classes from record `start` on, with no truth for those that wait."""
        truth, said = np.array(self.truth[start:]), np.array(self.said[start:])
        return np.where(said == WAITING, -1, truth), said

    def feed(self, items: Iterable[Outgoing | Message], pace: Pace) -> Iterator[None]:
        """Send everything, then wait for what is outstanding. Yields whenever it has looked."""
        started, first_sent = time.monotonic(), math.inf
        for item in items:
            # With no classifier, a long file should fail at its start and not at its end.
            if (
                self._follow
                and not self.settled
                and time.monotonic() > first_sent + PATIENCE_SECONDS
            ):
                self._look()
                if not self.settled:
                    return
            if isinstance(item, Message):
                self._outbox.publish([item])
                continue
            while (early := started + pace(self.sent, item) - time.monotonic()) > 0:
                # Records go out in bursts of a hundredth of a second.
                time.sleep(min(max(early, 0.01), 0.1))
                self._look()
                yield
            self._send(item)
            if self.sent == 1:
                first_sent = time.monotonic()
            if self.sent % _BURST == 0:
                self._look()
                yield
        self._look()
        yield
        if self._follow:
            yield from self._drain()

    def _drain(self) -> Iterator[None]:
        settled, since = self.settled, time.monotonic()
        while time.monotonic() - since < (
            LINGER_SECONDS if self.settled == self.sent else PATIENCE_SECONDS
        ):
            self._look(0.05)
            yield
            if self.settled > settled:
                settled, since = self.settled, time.monotonic()
        self._answer(everything=True)

    def _send(self, record: Outgoing) -> None:
        self._numbers[record.partition].append(self.sent)
        self.truth.append(self._index(record.label))
        self.said.append(WAITING)
        headers = [(ORIGIN_HEADER, record.origin)] if record.origin else ()
        self._outbox.send(
            "records", record.value, record.key, record.partition, headers, record.time
        )

    def _delivered(self, error: KafkaError | None, message: KafkaMessage) -> None:
        if error:
            raise KafkaException(KafkaError(error.code(), f"{message.topic()}: {error.str()}"))
        if message.topic() == self._topic:
            self._offsets[message.partition() or 0].append(message.offset() or 0)

    def _look(self, timeout: float = 0) -> None:
        # Every offset must be known before its prediction is read.
        self._outbox.flush()
        if not self._follow:
            return
        while predictions := self._tails["predictions"].read(timeout):
            for each in predictions:
                if self._settle(each.origin or each.id, self._index(each.prediction)):
                    self.versions.add(each.model)
            timeout = 0
        for letter in self._tails["dead-letters"].read():
            if self._settle(letter.origin or "", DEAD):
                self.first_refusal = self.first_refusal or letter.reason
        self.events += [(self.settled, event) for event in self._tails["drift"].read()]
        for query in self._tails["queries"].read():
            self._note(query)
        self._answer(everything=False)

    def _settle(self, origin: str, said: int) -> bool:
        number = self._number(origin)
        if number is not None and self.said[number] == WAITING:
            self.said[number] = said
            self.settled += 1
        return number is not None

    def _note(self, query: Query) -> None:
        if (number := self._number(query.origin)) is not None:
            self.queries += 1
            if self._delay is not None and self.truth[number] >= 0:
                label = Label(query.id, self.classes.names[self.truth[number]])
                self._due.append((self.settled + self._delay, label))

    def _answer(self, everything: bool) -> None:
        while self._due and (everything or self._due[0][0] <= self.settled):
            self._outbox.publish([self._due.popleft()[1]])
            self.answers += 1

    def _number(self, origin: str) -> int | None:
        topic, partition, offset = parse_origin(origin) or ("", 0, 0)
        offsets = self._offsets.get(partition, ()) if topic == self._topic else ()
        place = bisect_left(offsets, offset)
        found = place < len(offsets) and offsets[place] == offset
        return self._numbers[partition][place] if found else None

    def _index(self, name: ClassName | None) -> int:
        if name is None:
            return -1
        if name not in self._indices:
            self._indices[name] = self.classes.add(name)
        return self._indices[name]

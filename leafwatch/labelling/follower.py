"""Keeping a backlog in step with the queries, labels and commands topics."""

import logging
import threading
import time
from contextlib import ExitStack
from typing import Any

from confluent_kafka import Message

from leafwatch.agents.kafka.clients import REQUEST_SECONDS
from leafwatch.agents.kafka.log import Log, origin_of
from leafwatch.agents.kafka.tail import Tail
from leafwatch.labelling import limits
from leafwatch.labelling.backlog import Backlog
from leafwatch.models.classes import is_blank
from leafwatch.schemas.commands import Command, Undo
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import decode
from leafwatch.schemas.queries import Label, Question
from leafwatch.schemas.topics import topic_names

logger = logging.getLogger(__name__)

# In the order that a start reads them.
READS: dict[str, Any] = {"queries": Question, "labels": Label, "commands": Command}
_SAMPLED_OFFSETS = 50


class Follower:
    """The backlog changes only by what is read back from Kafka, so a restart gives the same one."""

    def __init__(self, log: Log, resources: ExitStack) -> None:
        self.backlog = Backlog()
        # Guards the backlog, and announces each change to it.
        self.changed = threading.Condition()
        self._log = log
        self._tails = {
            role: resources.enter_context(Tail(log, role, self._starts(role))) for role in READS
        }
        # How far the first partition of the labels has been applied.
        self._labels_end = 0

    def catch_up(self) -> None:
        """Read all that the topics held when this was called."""
        for tail in self._tails.values():
            ends = {p: self._log.bounds(tail.topic, p)[1] for p in tail.positions}
            heard = time.monotonic()
            while any(tail.position(p) < end for p, end in ends.items()):
                if self._read(tail, 0.05):
                    heard = time.monotonic()
                elif time.monotonic() > heard + 3 * REQUEST_SECONDS:
                    raise LeafwatchError(
                        f"Kafka stopped answering while {tail.topic} was being read. "
                        "Check that the brokers are up, and try again."
                    )

    def poll(self) -> None:
        """Apply what has arrived. It waits on the labels, since a labeller is waiting for those."""
        busy = self._read(self._tails["queries"], 0)
        self._read(self._tails["labels"], 0 if busy else 0.1)
        self._read(self._tails["commands"], 0)

    def wait_for_label(self, offset: int) -> None:
        """Return once that label has closed its query, so that the query is not offered again."""
        with self.changed:
            self.changed.wait_for(lambda: self._labels_end > offset, REQUEST_SECONDS)

    def _starts(self, role: str) -> dict[int, int]:
        """Where to begin each partition, so that a start reads a bounded amount."""
        topic, starts = topic_names(self._log.settings)[role], {}
        for partition in self._log.partitions(topic):
            low, high = self._log.bounds(topic, partition)
            newest = self._log.read(topic, partition, max(low, high - _SAMPLED_OFFSETS), high)
            size = 1 + sum(len(message.value() or b"") for message in newest) // _SAMPLED_OFFSETS
            span = min(limits.START_OFFSETS[role], limits.START_BYTES // size)
            starts[partition] = max(low, high - span)
            if starts[partition] > low:
                self.backlog.complete = False
        return starts

    def _read(self, tail: Tail, timeout: float) -> bool:
        messages = tail.poll(timeout)
        with self.changed:
            for message in messages:
                try:
                    self._apply(decode(message.value() or b"", READS[tail.role]), message)
                except FormatError as error:
                    logger.warning("Skipping %s: %s", origin_of(message), error)
            if tail.role == "labels":
                self._labels_end = tail.positions[0]
                self.changed.notify_all()
        return bool(messages)

    def _apply(self, value: object, message: Message) -> None:
        if isinstance(value, Question):
            self.backlog.ask(value)
            return
        written = message.timestamp()[1] / 1000
        if isinstance(value, Undo):
            self.backlog.undo(value.since, min(value.until, written))
        # The trainer makes a dead letter of a blank label, so its query stays open.
        elif isinstance(value, Label) and (value.label is None or not is_blank(value.label)):
            self.backlog.answer(value, written)

"""Sending the records that became dead letters through the pipeline again."""

import contextlib
from collections import Counter
from itertools import islice
from typing import Any

from confluent_kafka import Message, TopicPartition

from leafwatch.agents.kafka.clients import REQUEST_SECONDS, new_consumer
from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.lookup import Lookup
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import decode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import ORIGIN_HEADER, parse_origin, topic_names

_BATCH = 1_000


def resend(settings: Settings) -> Counter[str]:
    """Resend what has become a dead letter since the last call, and count what became of each.

    The counts are "resent", "gone" (neither the topic nor the letter has its bytes) and "other"
    (the letter is not about a record).
    """
    require_topics(settings, ["records", "dead-letters"])
    topic = topic_names(settings)["dead-letters"]
    with (
        Log(settings) as letters,
        contextlib.closing(new_consumer(settings, "resend")) as progress,
        Lookup(settings) as lookup,
        Outbox(settings) as outbox,
    ):
        sender = _Sender(lookup, outbox)
        # Ends are fixed first: a record that still fails comes back as a new letter.
        bounds = {each: letters.bounds(topic, each) for each in letters.partitions(topic)}
        for partition, (low, end) in bounds.items():
            (saved,) = progress.committed([TopicPartition(topic, partition)], REQUEST_SECONDS)
            messages = letters.read(topic, partition, max(low, saved.offset), end)
            while batch := list(islice(messages, _BATCH)):
                sender.send(batch)
                outbox.flush()
                done = TopicPartition(topic, partition, (batch[-1].offset() or 0) + 1)
                progress.commit(offsets=[done], asynchronous=False)
    return sender.counts


class _Sender:
    def __init__(self, lookup: Lookup, outbox: Outbox) -> None:
        self.counts: Counter[str] = Counter()
        self._lookup, self._outbox = lookup, outbox
        self._partitions = set(lookup.partitions(lookup.topic))
        # A crash can repeat a dead letter.
        self._seen: set[str] = set()

    def send(self, messages: list[Message]) -> None:
        wanted: dict[str, tuple[int, DeadLetter]] = {}
        for message in messages:
            letter = DeadLetter(None, "", None)
            with contextlib.suppress(FormatError):
                letter = decode(message.value() or b"", DeadLetter)
            origin = letter.origin or ""
            topic, partition, _ = parse_origin(origin) or ("", 0, 0)
            if topic != self._lookup.topic or partition not in self._partitions:
                self.counts["other"] += 1
            elif origin not in self._seen:
                self._seen.add(origin)
                wanted[origin] = partition, letter
        records = self._lookup.find(wanted)
        for origin, (partition, letter) in wanted.items():
            self._send_one(partition, letter, records.get(origin))

    def _send_one(self, partition: int, letter: DeadLetter, record: Message | None) -> None:
        """The record has its key and headers, which the letter lacks."""
        value, key = (letter.value, None) if record is None else (record.value(), record.key())
        if value is None:
            self.counts["gone"] += 1
            return
        before: Any = [] if record is None else record.headers() or []
        headers = [(name, text) for name, text in before if name != ORIGIN_HEADER]
        headers.append((ORIGIN_HEADER, letter.id or letter.origin))
        self._outbox.send("records", value, key, partition, headers)
        self.counts["resent"] += 1

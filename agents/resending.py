"""Sending the records that became dead letters through the pipeline again."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from confluent_kafka import Message, TopicPartition

from leafwatch.agents.kafka.clients import REQUEST_SECONDS, new_consumer
from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import decode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import ORIGIN_HEADER, parse_origin, topic_names

_BATCH = 1_000
# Records further apart than this are sought, and closer ones are read through.
_GAP = 2_000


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
        Log(settings) as log,
        Outbox(settings) as outbox,
    ):
        sender = _Sender(log, outbox)
        # Ends are fixed first: a record that still fails comes back as a new letter.
        for partition, (low, end) in {
            p: log.bounds(topic, p) for p in log.partitions(topic)
        }.items():
            (saved,) = progress.committed([TopicPartition(topic, partition)], REQUEST_SECONDS)
            messages = letters.read(topic, partition, max(low, saved.offset), end)
            while batch := list(islice(messages, _BATCH)):
                sender.send(batch)
                outbox.flush()
                done = TopicPartition(topic, partition, (batch[-1].offset() or 0) + 1)
                progress.commit(offsets=[done], asynchronous=False)
    return sender.counts


class _Sender:
    def __init__(self, log: Log, outbox: Outbox) -> None:
        self.counts: Counter[str] = Counter()
        self._log, self._outbox, self._topic = log, outbox, outbox.names["records"]
        self._partitions = set(log.partitions(self._topic))
        # A crash can repeat a dead letter.
        self._seen: set[tuple[int, int]] = set()

    def send(self, messages: list[Message]) -> None:
        wanted: dict[int, dict[int, DeadLetter]] = defaultdict(dict)
        for message in messages:
            letter = DeadLetter(None, "", None)
            with contextlib.suppress(FormatError):
                letter = decode(message.value() or b"", DeadLetter)
            topic, partition, offset = parse_origin(letter.origin or "") or ("", 0, 0)
            if topic != self._topic or partition not in self._partitions:
                self.counts["other"] += 1
            elif (partition, offset) not in self._seen:
                self._seen.add((partition, offset))
                wanted[partition][offset] = letter
        for partition, letters in wanted.items():
            records = {r.offset(): r for r in self._read_back(partition, letters)}
            for offset, letter in letters.items():
                self._send_one(partition, letter, records.get(offset))

    def _read_back(self, partition: int, letters: dict[int, DeadLetter]) -> Iterator[Message]:
        low, high = self._log.bounds(self._topic, partition)
        runs: list[list[int]] = []
        for offset in sorted(each for each in letters if low <= each < high):
            if runs and offset - runs[-1][1] <= _GAP:
                runs[-1][1] = offset
            else:
                runs.append([offset, offset])
        for first, last in runs:
            records = self._log.read(self._topic, partition, first, last + 1)
            yield from (record for record in records if record.offset() in letters)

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

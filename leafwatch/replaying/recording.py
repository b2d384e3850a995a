"""A range of a live pipeline's past: its records, its labels, and what it said.

Everything is read by offset, with no group and no commit, so the pipeline cannot notice.
"""

import bisect
import contextlib
import heapq
import math
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.models.model import Model
from leafwatch.models.records import RecordReader
from leafwatch.replaying.feeder import Outgoing
from leafwatch.replaying.ranges import (
    Bound,
    Stored,
    no_records,
    offsets_between,
    read_range,
    read_records,
)
from leafwatch.schemas.commands import Undo
from leafwatch.schemas.drift import Verdict
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import ClassName, decode
from leafwatch.schemas.queries import AUDIT, UNASKED, Label, Query
from leafwatch.schemas.topics import TOPICS, parse_origin, topic_names

# Producers' clocks and the broker's may differ, and verdicts follow their records.
_SLACK_SECONDS = 60
Place = tuple[int, int]
# A label, after the time at which it arrived.
Arrived = tuple[float, Label]


class Recording:
    def __init__(self, log: Log, since: Bound, until: Bound) -> None:
        self._log, self._names = log, topic_names(log.settings)
        self.topic = self._names["records"]
        self.ranges = offsets_between(log, self.topic, since, until)
        self.model = ModelStore(log).load()
        self.settings = self.model.standing.under(log.settings)
        self._reader = RecordReader(self.model.features, self.settings)
        firsts = {p: offsets[:1_000] for p, offsets in self.ranges.items()}
        # The short ranges are quicker, and only tombstones can leave them without a record.
        records = (read_records(log, self.topic, ranges) for ranges in (firsts, self.ranges))
        if (first := next(chain.from_iterable(records), None)) is None:
            raise no_records(self.topic)
        self._start = first.time
        # What it predicted, as indices into `classes`, and when, by partition and offset.
        self.classes: list[ClassName] = []
        self._said = {p: np.full(len(at), -1, np.int32) for p, at in self.ranges.items()}
        self._said_at = {p: np.zeros(len(at)) for p, at in self.ranges.items()}
        self._queries: dict[Place, Query] = {}
        self._labels: dict[Place, list[Arrived]] = {}
        self._read_answers_and_predictions()
        # What it predicted for each record played so far, and when; and the labels among them.
        self.said: list[int] = []
        self._times: list[float] = []
        self.labels = 0

    @property
    def rate(self) -> float:
        """Records a second, as production classified them."""
        times = np.concatenate([at[at > 0] for at in self._said_at.values()])
        return len(times) / max(1.0, float(np.ptp(times))) if len(times) else 1.0

    def play(
        self, target: Model | None, first_position: int = 0
    ) -> Iterator[Outgoing | Query | Label]:
        """The records, and among them queries and labels as they came, fitted to `target`."""
        self.said, self._times, self.labels = [], [], 0
        due: list[tuple[float, int, list[Query | Label]]] = []
        for stored in read_records(self._log, self.topic, self.ranges):
            index = stored.offset - self.ranges[stored.partition].start
            now = float(self._said_at[stored.partition][index]) or stored.time
            while due and due[0][0] <= now:
                yield from heapq.heappop(due)[2]
            value, place = self._public(stored), (stored.partition, stored.offset)
            labels = self._labels.get(place, [])
            for arrived, label in labels if target else ():
                messages = self._retold(
                    place, value, label, target, first_position + len(self.said)
                )
                self.labels += 1
                heapq.heappush(due, (arrived, self.labels, messages))
            self.said.append(int(self._said[stored.partition][index]))
            self._times.append(now)
            origin = f"{self.topic}:{stored.partition}:{stored.offset}"
            truth = _class_of(labels) if labels else None
            yield Outgoing(value, stored.key, stored.partition, truth, stored.time, origin)
        while due:
            yield from heapq.heappop(due)[2]

    def records(self) -> Iterator[Outgoing]:
        return (item for item in self.play(None) if isinstance(item, Outgoing))

    def verdicts(self) -> list[tuple[int, Verdict]]:
        """Its verdicts about the records played, each with how many of them had been classified."""
        times = np.sort(self._times)
        return [
            (int(np.searchsorted(times, arrived)), event)
            for arrived, event in self._messages("drift")
            if isinstance(event, Verdict) and times[0] <= arrived <= times[-1] + _SLACK_SECONDS / 6
        ]

    def _retold(
        self, place: Place, value: bytes, label: Label, target: Model | None, position: int
    ) -> list[Query | Label]:
        """With its query, an answer counts as evidence again. That takes the same features.

        A label under another id than the query's came unasked, and stays so.
        """
        query = self._queries.get(place)
        if (
            query is None
            or query.id != str(label.id)
            or target is None
            or target.features.columns != self.model.features.columns
        ):
            is_valid = not self._reader.read([value]).rejects
            return [Label(label.id, label.label, msgspec.Raw(value))] if is_valid else []
        pairs = zip(target.classes, self.model.classes, strict=False)
        shared = next((n for n, (a, b) in enumerate(pairs) if a != b), len(target.classes))
        if not shared:
            return [Label(label.id, label.label, query.record)]
        probabilities = query.seen.probabilities[:, :shared]
        seen = msgspec.structs.replace(
            query.seen,
            votes=query.seen.votes[:, :, :shared],
            probabilities=probabilities,
            decisions=np.minimum(query.seen.decisions, shared - 1),
            positions=np.full(1, float(position)),
        )
        retold = msgspec.structs.replace(query, seen=seen, model=target.version)
        return [retold, Label(label.id, label.label)]

    def _public(self, stored: Stored) -> bytes:
        value = stored.value or b""
        if not self.settings.private:
            return value
        # What cannot be read cannot be cleared of private fields, so none of it is passed on.
        return b"null" if self._reader.read([value]).rejects else self._reader.public(value)

    def _read_answers_and_predictions(self) -> None:
        places: dict[str, Place | None] = {}
        for _, query in self._messages("queries"):
            if place := self._place(query.origin):
                places[query.id], self._queries[place] = place, query
        labels = [(at, str(label.id), label) for at, label in self._messages("labels")]
        unplaced = {record_id for _, record_id, _ in labels} - places.keys()
        indices: dict[ClassName, int] = {}
        waiting = sum(map(len, self.ranges.values()))
        for at, prediction in self._messages("predictions"):
            if not (place := self._place(prediction.origin or prediction.id)):
                continue
            partition, index = place[0], place[1] - self.ranges[place[0]].start
            if self._said[partition][index] < 0:
                said = indices.setdefault(prediction.prediction, len(indices))
                self._said[partition][index], self._said_at[partition][index] = said, at
                waiting -= 1
            if prediction.id in unplaced:
                places[prediction.id] = place
            if not waiting:
                break
        self.classes = list(indices)
        for at, record_id, label in labels:
            if place := places.get(record_id) or self._place(label.origin or record_id):
                asked = self._queries.get(place)
                if asked and label.origin and (asked.id, asked.reason) == (record_id, AUDIT):
                    label.id = UNASKED + record_id
                self._labels.setdefault(place, []).append((at, label))
        for at, command in self._messages("commands"):
            if isinstance(command, Undo):
                self._undo(command.since, min(command.until, at), at)

    def _undo(self, since: float, until: float, now: float) -> None:
        """An undo leaves the labels on their topic, so tell it as labels that take them back."""
        for labels in self._labels.values():
            for at, label in _standing([each for each in labels if each[0] <= now]):
                if label.label is not None and since <= at <= until:
                    bisect.insort(labels, (now, Label(label.id, None)), key=itemgetter(0))

    def _place(self, origin: str) -> Place | None:
        topic, partition, offset = parse_origin(origin) or ("", 0, 0)
        inside = topic == self.topic and offset in self.ranges.get(partition, ())
        return (partition, offset) if inside else None

    def _messages(self, role: str) -> Iterator[tuple[float, Any]]:
        """All of a topic that was written since the range began."""
        since = Bound(time=math.floor(self._start) - _SLACK_SECONDS)
        ranges = offsets_between(self._log, self._names[role], since, Bound())
        for stored in read_range(self._log, self._names[role], ranges):
            # The trainer has made a dead letter of what is not a message.
            with contextlib.suppress(FormatError):
                yield stored.time, decode(stored.value or b"", TOPICS[role].message)


def _standing(labels: list[Arrived]) -> list[Arrived]:
    """The latest under each id, oldest first."""
    return sorted({str(each[1].id): each for each in labels}.values(), key=itemgetter(0))


def _class_of(labels: list[Arrived]) -> ClassName | None:
    names = (label.label for _, label in reversed(_standing(labels)))
    return next((name for name in names if name is not None), None)

"""The classifier: records in; predictions, histograms, candidates and dead letters out."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from leafwatch.models.histograms import BlockCounter, Tallier, recount_from
from leafwatch.models.learner.context import WARM_UP, Context
from leafwatch.models.learner.predictor import Scores
from leafwatch.models.model import Model
from leafwatch.models.records import Decoded, RecordReader
from leafwatch.models.shortlist import Shortlist
from leafwatch.models.watched import add_watched
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.message import ClassName, Message, class_text
from leafwatch.schemas.predictions import DeadLetter, Prediction
from leafwatch.schemas.settings import Settings

_encode_lines = msgspec.json.Encoder().encode_lines


class Batch(msgspec.Struct):
    """Consecutive messages of one partition."""

    partition: int
    offsets: Array
    # Record time, in seconds.
    times: Array
    values: list[bytes | None]
    # The original ids of records that were replayed or sent again, by index.
    origins: dict[int, str] = {}


class Outcome(msgspec.Struct):
    # Encoded, each with the index of its record in `kept`.
    predictions: list[bytes]
    kept: Array
    messages: list[Message]
    rows: Array
    decisions: Array
    confidences: Array


@dataclass
class _Partition:
    number: int
    of: int
    committed: int
    counter: BlockCounter
    shortlist: Shortlist
    context: Context
    # Ticks at which the round began, the histogram was reported, and records last came.
    round_began: float = 0.0
    reported: float = 0.0
    heard: float | None = None


class Classifier:
    model: Model
    _classes: list[ClassName]

    def __init__(self, settings: Settings, topic: str, model: Model) -> None:
        self._given = settings
        self._topic = topic
        self._partitions: dict[int, _Partition] = {}
        self._begin_lineage(model)

    def swap(self, model: Model) -> None:
        """Serve `model` from the next batch on."""
        if model.card.lineage != self.model.card.lineage:
            self._begin_lineage(model)
        self.model = model
        # A restored model may know fewer classes than candidates that are still held.
        self._classes = max(self._classes, model.classes, key=len)

    def assign(self, partition: int, committed: int, partitions: int) -> int:
        """Take a partition over, and return the offset to read from.

        Records before `committed` restore the moving averages and the open histogram.
        """
        start = recount_from(committed)
        counter = BlockCounter(partition, partitions, self.settings.window_seconds, start)
        shortlist = self._shortlist(partition, partitions)
        self._partitions[partition] = _Partition(
            partition, partitions, committed, counter, shortlist, Context.among(partitions)
        )
        return max(0, min(start, committed - WARM_UP))

    def revoke(self, partition: int) -> list[Message]:
        state = self._partitions.pop(partition, None)
        return [] if state is None else [*state.counter.report(), *self._end_round(state)]

    def classify(self, batch: Batch) -> Outcome:
        state, model = self._partitions[batch.partition], self.model
        state.heard = None
        decoded = self._reader.read(batch.values)
        scores = model.predictor.score(decoded.rows, state.context)
        leaves = model.tree.leaves(decoded.rows)
        messages: list[Message] = [
            *state.counter.count(
                batch.offsets, batch.times, decoded, leaves, scores.decisions, self._tallier, model
            )
        ]
        fresh = int(np.searchsorted(batch.offsets, state.committed))
        messages += [
            self._dead_letter(batch, *each) for each in decoded.rejects if each[0] >= fresh
        ]

        skip = int(np.searchsorted(decoded.kept, fresh))
        kept, decisions = decoded.kept[skip:], scores.decisions[skip:]
        confidences = scores.probabilities[np.arange(skip, len(scores.decisions)), decisions]
        confidences = confidences.astype(np.float64).round(4)
        predictions = []
        if len(kept):
            ids, origins = self._ids(batch, decoded, skip)
            whole = len(kept) == len(batch.values)
            values: list[Any] = batch.values if whole else [batch.values[i] for i in kept.tolist()]
            state.shortlist.offer(scores, skip, batch.offsets[kept], ids, values, model.version)
            state.shortlist.time = max(state.shortlist.time, float(batch.times[-1]))
            predictions = self._encode(ids, origins, scores, skip, confidences)
        return Outcome(predictions, kept, messages, decoded.rows[skip:], decisions, confidences)

    def tick(self, now: float) -> list[Message]:
        """Send the candidates of rounds that are over, and histograms that are due."""
        messages: list[Message] = []
        report_seconds = min(self.settings.window_seconds, self.settings.idle_seconds) / 4
        for state in self._partitions.values():
            state.heard = now if state.heard is None else state.heard
            if state.shortlist.is_due(now - state.round_began):
                state.round_began = now
                messages += self._end_round(state)
            if now - state.reported >= report_seconds:
                state.reported = now
                idle = [state.counter.idle()] if now - state.heard >= report_seconds else []
                messages += state.counter.report() or idle
        return messages

    def _begin_lineage(self, model: Model) -> None:
        self.model, self._classes = model, model.classes
        self.settings = model.standing.under(self._given)
        self._reader = RecordReader(model.features, self.settings)
        self._tallier = Tallier(model.features, self._reader)
        for state in self._partitions.values():
            state.context = Context.among(state.of)
            state.shortlist = self._shortlist(state.number, state.of)

    def _shortlist(self, partition: int, partitions: int) -> Shortlist:
        return Shortlist(partitions, self.settings.seed * 1_000_003 + partition)

    def _ids(self, batch: Batch, decoded: Decoded, skip: int) -> tuple[list[str], list[str] | None]:
        """Each record's id and, where that is one of its own fields, its origin."""
        kept = decoded.kept[skip:]
        prefix = f"{self._topic}:{batch.partition}:"
        ids = origins = [f"{prefix}{offset}" for offset in batch.offsets[kept].tolist()]
        if batch.origins:
            ids = list(map(batch.origins.get, kept.tolist(), origins))
        if decoded.ids is not None:
            ids = [own or other for own, other in zip(decoded.ids[skip:], ids, strict=True)]
        return ids, None if ids is origins else origins

    def _encode(
        self,
        ids: list[str],
        origins: list[str] | None,
        scores: Scores,
        skip: int,
        confidences: Array,
    ) -> list[bytes]:
        classes = self.model.classes
        columns: list[Any] = [
            ids,
            map(classes.__getitem__, scores.decisions[skip:].tolist()),
            confidences.tolist(),
            repeat(self.model.version),
            origins or repeat(msgspec.UNSET),
        ]
        if self.settings.probabilities:
            names = list(map(class_text, classes))
            shares = scores.probabilities[skip:].astype(np.float64).round(4).tolist()
            columns.append(dict(zip(names, row, strict=True)) for row in shares)
        return _encode_lines(list(map(Prediction, *columns))).split(b"\n")[:-1]

    def _dead_letter(self, batch: Batch, index: int, reason: str) -> DeadLetter:
        value = batch.values[index] or b""
        withheld = self.settings.private or len(value) > limits.MESSAGE_BYTES
        origin = f"{self._topic}:{batch.partition}:{batch.offsets[index]}"
        return DeadLetter(origin, reason, None if withheld else value, batch.origins.get(index))

    def _end_round(self, state: _Partition) -> list[Message]:
        shortlist, model = state.shortlist, self.model
        if not shortlist.records:
            return []
        state.shortlist = self._shortlist(state.number, state.of)
        entries, uniform = shortlist.finalists()
        add_watched(entries.examples, entries.values, self._reader, self._classes, self.settings)
        candidates = Candidates(
            topic=self._topic,
            partition=state.number,
            start=shortlist.start,
            end=shortlist.end,
            records=shortlist.records,
            time=shortlist.time,
            model=model.version,
            tree=model.tree.reference.tree,
            lineage=model.card.lineage,
            classes=self._classes,
            ids=entries.ids,
            bodies=[self._reader.public(value).decode() for value in entries.values],
            offsets=entries.offsets,
            versions=entries.versions,
            examples=entries.examples,
            leaves=model.tree.leaves(entries.examples.rows),
            uniform=uniform,
            usefulness=entries.usefulness,
            reasons=entries.reasons,
        )
        return [candidates]

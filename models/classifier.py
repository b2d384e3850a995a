"""The classifier: records in; predictions, histograms, candidates and dead letters out."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from leafwatch.models.histograms import BlockCounter, Tallier, recount_from
from leafwatch.models.learner.context import WARM_UP, Context
from leafwatch.models.model import Model
from leafwatch.models.predictions import DECIMALS, Names, PredictionWriter
from leafwatch.models.records import Decoded, RecordReader
from leafwatch.models.shortlist import Shortlist
from leafwatch.models.watched import add_watched
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.message import ClassName, Message
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings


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
        self.swap(model)

    def swap(self, model: Model) -> None:
        """Serve `model` from the next batch on."""
        if model.card.lineage != self.model.card.lineage:
            self._begin_lineage(model)
        self.model, self._writer = model, PredictionWriter(model.classes, model.version)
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
        confidences = confidences.astype(np.float64).round(DECIMALS)
        predictions = []
        if len(kept):
            names = self._names(batch, decoded, skip)
            whole = len(kept) == len(batch.values)
            values: list[Any] = batch.values if whole else [batch.values[i] for i in kept.tolist()]
            state.shortlist.offer(scores, skip, names, values, model.version)
            state.shortlist.time = max(state.shortlist.time, float(batch.times[-1]))
            shares = scores.probabilities[skip:] if self.settings.probabilities else None
            predictions = self._writer.write(names, decisions, confidences, shares)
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

    def _names(self, batch: Batch, decoded: Decoded, skip: int) -> Names:
        """A record's id is its own field, or else the one it had before it was sent again."""
        kept = decoded.kept[skip:]
        given = None if decoded.ids is None else decoded.ids[skip:]
        if batch.origins:
            first = map(batch.origins.get, kept.tolist())
            given = [own or other for own, other in zip(given or repeat(None), first, strict=False)]
        return Names(f"{self._topic}:{batch.partition}:", batch.offsets[kept], given)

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

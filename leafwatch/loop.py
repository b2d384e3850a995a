"""The four agents' logic, wired together in memory in place of Kafka."""

from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from leafwatch.models.classifier import Batch, Classifier
from leafwatch.models.hashing import partition_of
from leafwatch.models.history import History
from leafwatch.models.model import Model
from leafwatch.models.monitor import Monitor
from leafwatch.models.sampler import Sampler
from leafwatch.models.shortlist import records_a_round
from leafwatch.models.trainer import Output, Trainer
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.drift import DriftEvent
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.histograms import Histogram
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.pace import DEFAULT_BUDGET

# What a deployment takes to build a model, commit it and load it.
BROADCAST_LAG_SECONDS = 0.2
TOPIC = "records"


@dataclass
class Classified:
    """One entry for each record. Dead letters have the decision -1."""

    decisions: Array
    confidences: Array
    rows: Array


class Loop:
    """A whole pipeline, whose clock advances by a second for every `rate` records."""

    def __init__(self, history: History, settings: Settings, rate: float, first_row: int) -> None:
        if rate <= 0:
            raise LeafwatchError(f"The rate must be above 0 records a second, not {rate}.")
        if (settings.budget, settings.labels_per_hour, settings.labels_per_day) == (None,) * 3:
            # This clock is not the labellers', so the default limit for a day would mean nothing.
            settings = replace(settings, budget=DEFAULT_BUDGET)
        self.settings = settings
        self.rate = rate
        # How many records make one of the classifier's rounds.
        self.round = records_a_round(rate)
        self.trainer = Trainer.start(history, settings)
        self.first_model = next(out for out in self.trainer.tick(0) if isinstance(out, Model))
        self.classifier = Classifier(settings, TOPIC, self.first_model)
        self.monitor = Monitor(settings)
        self.sampler = Sampler(settings)
        self.row = first_row
        self._partitions = settings.partitions
        # With several partitions, the row at each offset of each.
        self._rows = [array("q") for _ in range(settings.partitions)]
        self._first_row = first_row
        self._broadcasts: deque[tuple[float, Model]] = deque()
        self._outputs: list[Output] = []
        for partition in range(settings.partitions):
            self.classifier.assign(partition, 0, settings.partitions)

    @property
    def records(self) -> int:
        return self.row - self._first_row

    @property
    def now(self) -> float:
        return self.records / self.rate

    def classify(self, values: list[bytes]) -> Classified:
        """Classify the next records, each with the model that is live at its time."""
        count, width = len(values), len(self.first_model.features.columns)
        result = Classified(
            np.full(count, -1, np.int32), np.zeros(count), np.zeros((count, width), np.float32)
        )
        times = np.arange(self.records, self.records + count) / self.rate
        first = 0
        while first < count:
            while self._broadcasts and self._broadcasts[0][0] <= times[first]:
                self.classifier.swap(self._broadcasts.popleft()[1])
            last = np.searchsorted(times, self._broadcasts[0][0]) if self._broadcasts else count
            self._classify(np.arange(first, last), values, times, result)
            first = int(last)
        self.row += count
        return result

    def row_of(self, origin: str) -> int:
        """The number of the row at "topic:partition:offset"."""
        partition, offset = map(int, origin.split(":")[1:])
        return self._first_row + offset if self._partitions == 1 else self._rows[partition][offset]

    def ask(self, after: float = 0) -> list[Output]:
        """End the round, `after` some idle seconds. Returns the queries and all else said."""
        now = self.now + after
        self._route(self.classifier.tick(now), now)
        self._route(self.monitor.tick(now), now)
        return self.drain()

    def learn(self, labels: Iterable[Label | Query]) -> list[Output]:
        """Let the trainer act on `labels`. Returns what was said."""
        for label in labels:
            self._route(self.trainer.handle(label, self.now), self.now)
        self._route(self.trainer.tick(self.now), self.now)
        return self.drain()

    def drain(self) -> list[Output]:
        """All that was said since this was last asked."""
        outputs, self._outputs = self._outputs, []
        return outputs

    def _classify(
        self, indices: Array, values: list[bytes], times: Array, result: Classified
    ) -> None:
        for partition, own, offsets in self._spread(indices):
            batch = Batch(partition, offsets, times[own], [values[i] for i in own.tolist()])
            outcome = self.classifier.classify(batch)
            result.decisions[own[outcome.kept]] = outcome.decisions
            result.confidences[own[outcome.kept]] = outcome.confidences
            result.rows[own[outcome.kept]] = outcome.rows
            self._route(outcome.messages, float(times[own[-1]]))

    def _spread(self, indices: Array) -> Iterator[tuple[int, Array, Array]]:
        """Deal records out to partitions, and give them their offsets."""
        if self._partitions == 1:
            yield 0, indices, self.records + indices
            return
        homes = [partition_of(self.row + index, self._partitions) for index in indices.tolist()]
        for partition in sorted(set(homes)):
            own, rows = indices[np.equal(homes, partition)], self._rows[partition]
            rows.extend((self.row + own).tolist())
            yield partition, own, np.arange(len(rows) - len(own), len(rows))

    def _route(self, outputs: Iterable[Output], now: float) -> None:
        for output in outputs:
            self._outputs.append(output)
            if isinstance(output, Model):
                self._broadcasts.append((now + BROADCAST_LAG_SECONDS, output))
            elif isinstance(output, Histogram):
                self._route(self.monitor.handle(output, now), now)
            elif isinstance(output, Candidates | DriftEvent | Query):
                self._route(self.trainer.handle(output, now), now)
                self._route(self.sampler.handle(output, now), now)

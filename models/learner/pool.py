"""The newest unlabelled records, and what they say about the class shares."""

import msgspec
import numpy as np

from leafwatch.models.learner.context import widen
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples

POOL = 1_000
# Shares and F1 scores are averaged over about this many sampled records.
SPAN = 20_000


class Sample(msgspec.Struct):
    rows: Array
    contexts: Array
    positions: Array


class Pool(msgspec.Struct):
    # [3, classes]: records expected to be of a class, predicted as it, and both.
    tallies: Array
    samples: list[Sample] = []

    @classmethod
    def start(cls, labels: Array, classes: int) -> "Pool":
        counts = np.bincount(labels, minlength=classes) * min(1, SPAN / len(labels))
        return cls(np.outer([1, 1, 0.7], counts))

    def add(self, examples: Examples) -> None:
        said, decided = examples.probabilities, examples.decisions
        classes = max(said.shape[1], self.tallies.shape[1])
        self.tallies = widen(self.tallies, classes) * np.exp(-len(examples) / SPAN)
        self.tallies[0, : said.shape[1]] += said.sum(0)
        self.tallies[1] += np.bincount(decided, minlength=classes)
        self.tallies[2] += np.bincount(decided, said[np.arange(len(said)), decided], classes)
        self.samples.append(
            Sample(examples.rows, examples.context.astype(np.float16), examples.positions)
        )
        while sum(len(sample.rows) for sample in self.samples[1:]) >= POOL:
            del self.samples[0]

    def records(self) -> Sample | None:
        if not self.samples:
            return None
        columns = zip(*map(msgspec.structs.astuple, self.samples), strict=True)
        return Sample(*(np.concatenate(column)[-POOL:] for column in columns))

    def outlook(self, classes: int) -> tuple[Array, Array]:
        """Each class's share of the stream, and the F1 score that its probabilities promise."""
        expected, predicted, hits = widen(self.tallies, classes)
        shares = (expected + 1) / (expected.sum() + classes)
        return shares, (2 * hits + 1) / (expected + predicted + 2)

"""The newest uniform candidates, which stand for the stream as it is now."""

from typing import Self

import msgspec
import numpy as np

from leafwatch.models.change.labelled import capacity
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples

POOL_ROWS = 6_000


class Pool(msgspec.Struct):
    """A ring, so that adding to it costs no more than the rows added."""

    rows: Array
    positions: Array
    # The served model's confidence, and the watched model's.
    confidences: Array
    added: int = 0
    # The furthest position that the stream is known to have reached.
    position: float = 0.0

    @classmethod
    def empty(cls, width: int) -> Self:
        size = capacity(POOL_ROWS, width)
        return cls(
            np.zeros((size, width), np.float32), np.zeros(size), np.zeros((size, 2), np.float32)
        )

    def add(self, sample: Examples) -> None:
        slots = np.arange(self.added, self.added + len(sample)) % len(self.rows)
        self.rows[slots], self.positions[slots] = sample.rows, sample.positions
        self.confidences[slots, 0] = confidences(sample)
        self.confidences[slots, 1] = sample.watched_confidence
        self.added += len(sample)
        self.position = max(self.position, float(sample.positions[-1]))

    def newest(self, count: int) -> Array:
        """The slots of the last `count` rows, oldest first."""
        count = min(count, self.added, len(self.rows))
        return np.arange(self.added - count, self.added) % len(self.rows)

    def since(self, position: float, at_least: int = 0) -> Array:
        """The rows from `position` on, or if they are too few the newest ones, oldest first."""
        count = int((self.positions[: self.added] >= position).sum())
        rows: Array = self.rows[self.newest(max(count, at_least))]
        return rows


def confidences(examples: Examples) -> Array:
    """The probability that the model gave to each of its predictions."""
    chosen: Array = examples.probabilities[np.arange(len(examples)), examples.decisions]
    return chosen

"""What a classifier remembers of one partition's recent records."""

from dataclasses import dataclass, field

import numpy as np

from leafwatch.schemas.arrays import Array

# Re-reading this many records restores a context.
WARM_UP = 2_000
# Any faster, and an average would rest on too few records.
FASTEST = 4


@dataclass
class Context:
    """Moving averages. They need no labels, and outlive the model that began them."""

    # How many times as fast as in the history the averages move with each record.
    pace: float = 1.0
    records: int = 0
    # [2, moving features]: each one's mean, and its mean distance from that mean.
    levels: Array = field(default_factory=lambda: np.zeros((2, 0), np.float32))
    # [2, classes]: the class shares that the experts saw lately, and over a longer stretch.
    shares: Array = field(default_factory=lambda: np.zeros((2, 0), np.float32))

    @classmethod
    def among(cls, partitions: int) -> "Context":
        """For one of several partitions: its averages span as much time as the history's did."""
        return cls(float(min(partitions, FASTEST)))

    def fit(self, moving: int, classes: int) -> None:
        """Make room for a model with that many moving features and classes."""
        if self.levels.shape[1] != moving:
            self.records, self.levels = 0, np.zeros((2, moving), np.float32)
        if self.shares.shape[1] != classes:
            self.shares = widen(self.shares, classes)


def widen(array: Array, classes: int) -> Array:
    """`array` with exactly `classes` entries on its last axis. New classes get zeros."""
    if array.shape[-1] == classes:
        return array
    wide = np.zeros((*array.shape[:-1], classes), array.dtype)
    wide[..., : array.shape[-1]] = array[..., :classes]
    return wide

"""Counts that fade as records pass, so that small windows add up and large ones stand alone."""

import math

import msgspec
import numpy as np

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import stack_padded


class Fading(msgspec.Struct):
    # After this many records, a count weighs 1/e.
    memory: float
    counts: Array = msgspec.field(default_factory=lambda: np.zeros(0))
    weight: float = 0.0
    squares: float = 0.0

    def add(self, counts: Array, records: float) -> None:
        kept = math.exp(-records / self.memory)
        self.counts = stack_padded([kept * self.counts[None], counts[None]]).sum(0)
        self.weight = kept * self.weight + records
        self.squares = kept**2 * self.squares + records

    @property
    def shares(self) -> Array:
        return np.minimum(self.counts / self.weight, 1.0)

    @property
    def records(self) -> float:
        """The size of a plain sample that is as precise."""
        return self.weight**2 / self.squares

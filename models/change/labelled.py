"""The labelled records that the concept test keeps, in bounded memory."""

from typing import Self

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import stack_padded


def capacity(rows: int, width: int) -> int:
    """How many rows to keep: `rows` of narrow data, and down to a tenth as many of wide."""
    return int(np.clip(rows * 40 // max(width, 1), rows // 10, rows))


class Labelled(msgspec.Struct):
    rows: Array
    labels: Array
    positions: Array
    serials: Array
    # For audits, the chance of being asked. NaN for the others.
    chances: Array
    # The served model's probabilities for records that it chose itself. All ones for the others.
    beliefs: Array

    @classmethod
    def of_history(cls, rows: Array, labels: Array) -> Self:
        count = len(labels)
        positions, serials = np.arange(-count, 0.0), np.full(count, -1)
        beliefs = np.zeros((count, 0), np.float32)
        return cls(rows, labels, positions, serials, np.full(count, np.nan), beliefs)

    @classmethod
    def of_answers(cls, answers: Answers) -> Self:
        """The answers that were asked for. The others may have come because of their class."""
        seen = answers.examples
        beliefs = np.where(np.isnan(answers.chances)[:, None], seen.probabilities, np.float32(1))
        columns = (answers.labels, seen.positions, answers.serials, answers.chances, beliefs)
        return cls(seen.rows, *columns).take(answers.asked)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: Array | slice) -> Self:
        return type(self)(*(column[chosen] for column in msgspec.structs.astuple(self)))

    def without(self, serials: Array) -> Self:
        gone = np.isin(self.serials, serials)
        return self.take(~gone) if gone.any() else self

    def plus(self, newer: Self, most: int) -> Self:
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(newer), strict=True)
        return type(self)(*(stack_padded(pair)[-most:] for pair in pairs))

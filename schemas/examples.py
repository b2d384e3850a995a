"""Records as the classifier saw them, in columns."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from leafwatch.schemas.arrays import Array


class Examples(msgspec.Struct):
    """Features and beliefs at prediction time, which cannot be worked out again later."""

    # float32 [n, features]. Missing values are NaN and categories are hash codes.
    rows: Array
    # float32 [n, any]: what the learner derives from the order of the stream.
    context: Array
    # float32 [n, experts, classes]: what each expert said.
    votes: Array
    # float32 [n, classes]
    probabilities: Array
    # int32 [n]: the class that was predicted.
    decisions: Array
    # float64 [n]: how many records the pipeline had seen. History is negative.
    positions: Array
    # int32 and float32 [n]: a watched model's class and confidence, or -1 and NaN.
    watched: Array = msgspec.field(default_factory=lambda: np.empty(0, np.int32))
    watched_confidence: Array = msgspec.field(default_factory=lambda: np.empty(0, np.float32))

    def __post_init__(self) -> None:
        if not len(self.watched):
            self.watched = np.full(len(self), -1, np.int32)
            self.watched_confidence = np.full(len(self), np.nan, np.float32)
        if len({column.shape[:1] for column in msgspec.structs.astuple(self)}) > 1:
            raise ValueError("the columns of these examples differ in length")

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Array | slice | list[int]) -> Self:
        return type(self)(*(column[chosen] for column in msgspec.structs.astuple(self)))

    def moved(self, by: float) -> Self:
        """The same examples, with positions on another clock."""
        return msgspec.structs.replace(self, positions=self.positions + by) if by else self

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Stack `parts`, giving no probability to classes that the older ones did not know."""
        return cls(*map(stack_padded, zip(*map(msgspec.structs.astuple, parts), strict=True)))


def stack_padded(arrays: Sequence[Array]) -> Array:
    """Concatenate along the first axis, padding the other axes with zeros."""
    shapes = {array.shape[1:] for array in arrays}
    if len(shapes) == 1:
        return np.concatenate(arrays)
    widest = tuple(map(max, *shapes))
    stacked = np.zeros((sum(map(len, arrays)), *widest), np.result_type(*{a.dtype for a in arrays}))
    start = 0
    for array in arrays:
        stacked[start : start + len(array), *map(slice, array.shape[1:])] = array
        start += len(array)
    return stacked

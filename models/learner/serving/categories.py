"""Turns category codes into numbers that experts can use."""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.serving.checks import require, require_array, require_indices
from leafwatch.schemas.arrays import Array

_MISSING = 2**24


@compiled
def category_keys(rows: Array, columns: Array) -> Array:
    """One number for each pair of a column and a category. Being missing is a category."""
    keys = np.empty((len(rows), len(columns)), np.int64)
    for i in range(len(rows)):
        for j in range(len(columns)):
            code = rows[i, columns[j]]
            keys[i, j] = (np.int64(code) if code < _MISSING else _MISSING) + j * 2 * _MISSING
    return keys


@compiled
def _mark(
    wanted: Array,
    keys: Array,
    slots: Array,
    leanings: Array,
    inputs: Array,
    first_slot: int,
    first_leaning: int,
) -> None:
    # All rows take each step of the binary search together, so that none waits for its loads.
    flat, span = wanted.reshape(-1), len(keys)
    found = np.zeros(len(flat), np.uint64)
    while span > 1:
        half = np.uint64(span // 2)
        for at in range(len(flat)):
            found[at] += half * np.uint64(keys[found[at] + half] <= flat[at])
        span -= span // 2
    columns, bits = wanted.shape[1], leanings.shape[1]
    for i in range(len(wanted)):
        for j in range(columns):
            place = int(np.int64(found[i * columns + j]))
            place = place if keys[place] == wanted[i, j] else len(keys) - 1
            inputs[i, first_slot + slots[place]] = 1
            for bit in range(bits):
                inputs[i, first_leaning + j * bits + bit] = leanings[place, bit]


class Categories(msgspec.Struct):
    """Common categories get an indicator each, and all known ones a leaning to some classes."""

    columns: Array
    # Sorted. The last is above any real key, and stands for categories that are not known.
    keys: Array
    # For each key, its indicator. Those that have none of their own share the last.
    slots: Array
    slot_count: int
    # float32 [keys, any]
    leanings: Array

    @property
    def leaning_count(self) -> int:
        return len(self.columns) * int(self.leanings.shape[1])

    def mark(self, rows: Array, inputs: Array, first_slot: int, lean: bool) -> None:
        """Set each row's indicators in `inputs`, and if asked the leanings that follow them."""
        if len(self.columns):
            leanings = self.leanings if lean else np.empty((0, 0), np.float32)
            starts = first_slot, first_slot + self.slot_count
            _mark(
                category_keys(rows, self.columns), self.keys, self.slots, leanings, inputs, *starts
            )

    def check(self, features: int) -> None:
        require_indices(self.columns, None, features, "category table")
        require_array(self.keys, np.int64, (None,), "category table")
        require(len(self.keys) and self.keys[-1] == np.iinfo(np.int64).max, "category table")
        require_indices(self.slots, len(self.keys), max(1, self.slot_count), "category table")
        require(self.slot_count >= min(1, len(self.columns)), "category table")
        require_array(self.leanings, np.float32, (len(self.keys), None), "category table")

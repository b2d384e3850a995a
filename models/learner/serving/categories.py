"""Turns category codes into numbers that experts can use."""

import msgspec
import numpy as np

from leafwatch.models.learner.serving.checks import require, require_array, require_indices
from leafwatch.schemas.arrays import Array

_MISSING = 2**24


def category_keys(rows: Array, columns: Array) -> Array:
    """One number for each pair of a column and a category. Being missing is a category."""
    codes = np.fmin(rows[:, columns], _MISSING).astype(np.int64)
    return codes + np.arange(len(columns)) * (2 * _MISSING)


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

    def find(self, rows: Array) -> Array:
        wanted = category_keys(rows, self.columns)
        found = np.searchsorted(self.keys, wanted)
        return np.where(self.keys[found] == wanted, found, len(self.keys) - 1)

    def check(self, features: int) -> None:
        require_indices(self.columns, None, features, "category table")
        require_array(self.keys, np.int64, (None,), "category table")
        require(len(self.keys) and self.keys[-1] == np.iinfo(np.int64).max, "category table")
        require_indices(self.slots, len(self.keys), max(1, self.slot_count), "category table")
        require(self.slot_count >= min(1, len(self.columns)), "category table")
        require_array(self.leanings, np.float32, (len(self.keys), None), "category table")

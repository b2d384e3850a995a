"""Counts categories and their classes, in bounded memory."""

import msgspec
import numpy as np

from leafwatch.models.learner.serving.categories import Categories, category_keys
from leafwatch.schemas.arrays import Array

COUNTED, SERVED = 20_000, 4_096
# Indicators for the history's common categories, and for those that become common later.
SLOTS, SPARE_SLOTS = 96, 12
COMMON_SHARE = 0.02
# A category leans half as far as its labels say when it has this many.
SMOOTHING = 10.0


class CategoryCounts(msgspec.Struct):
    columns: Array
    keys: Array
    # For each key: its labels, then the sum of each bit of their class numbers.
    sums: Array
    # The keys that have an indicator, in the order of the indicators, which never changes.
    marked: Array
    slot_count: int

    @classmethod
    def start(cls, rows: Array, columns: Array, classes: int) -> "CategoryCounts":
        """Nothing counted yet, with indicators for the categories that are common in `rows`."""
        keys, counts = np.unique(category_keys(rows, columns), return_counts=True)
        common = np.argsort(-counts, kind="stable")[:SLOTS]
        marked = keys[common[counts[common] >= max(2, COMMON_SHARE * len(rows))]]
        slot_count = len(marked) + SPARE_SLOTS + 1 if len(columns) else 0
        bits = 1 if classes == 2 else 3
        return cls(columns, keys[:0], np.zeros((0, 1 + bits), np.float32), marked, slot_count)

    def count(self, rows: Array, labels: Array, sign: int = 1) -> None:
        if not len(self.columns):
            return
        bits = labels[:, None] >> np.arange(self.sums.shape[1] - 1) & 1
        added = np.repeat(sign * np.c_[np.ones(len(bits)), bits], len(self.columns), axis=0)
        keys = np.concatenate([self.keys, category_keys(rows, self.columns).ravel()])
        keys, places = np.unique(keys, return_inverse=True)
        sums = np.stack([np.bincount(places, part) for part in np.r_[self.sums, added].T], axis=1)
        kept = _heaviest(sums[:, 0], COUNTED, 1)
        self.keys, self.sums = keys[kept], sums[kept].astype(np.float32)

    def mark(self, recent: Array) -> None:
        """Give spare indicators to categories that are common among `recent` labelled rows."""
        if (spare := self.slot_count - 1 - len(self.marked)) > 0:
            keys, counts = np.unique(category_keys(recent, self.columns), return_counts=True)
            common = keys[counts >= max(3, 3 * COMMON_SHARE * len(recent))]
            self.marked = np.r_[self.marked, np.setdiff1d(common, self.marked)[:spare]]

    def table(self) -> Categories:
        kept = _heaviest(self.sums[:, 0], SERVED, 2)
        keys = np.r_[np.union1d(self.keys[kept], self.marked), np.iinfo(np.int64).max]
        slots = np.full(len(keys), max(0, self.slot_count - 1), np.int32)
        slots[np.searchsorted(keys, self.marked)] = np.arange(len(self.marked))
        counts, ones = self.sums[kept, :1], self.sums[kept, 1:]
        usual = (self.sums[:, 1:].sum(0) + 1) / (self.sums[:, 0].sum() + 2)
        leanings = np.zeros((len(keys), len(usual)), np.float32)
        leanings[np.searchsorted(keys, self.keys[kept])] = (
            (ones - counts * usual) / (counts + SMOOTHING) / np.sqrt(usual * (1 - usual) + 0.01)
        )
        # An indicator says it all, and unlike a leaning does not waver as labels come in.
        leanings[np.searchsorted(keys, self.marked)] = 0
        return Categories(self.columns, keys, slots, self.slot_count, leanings)


def _heaviest(counts: Array, most: int, least: int) -> Array:
    """The indices, in order, of at most `most` counts that reach `least`."""
    kept = np.flatnonzero(counts >= least)
    return kept if len(kept) <= most else np.sort(np.argpartition(-counts, most)[:most])

"""Counting one partition's records by leaf, in blocks that any worker would cut alike."""

from itertools import pairwise

import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.features import Features
from leafwatch.models.model import Model
from leafwatch.models.records import Decoded, RecordReader
from leafwatch.models.tallies import NEW_VALUES, add_tallies
from leafwatch.models.values import category_code, spelling
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.histograms import Histogram, Tally

# A new owner of a partition reads up to this many records again.
BLOCK = 16_384


def recount_from(committed: int) -> int:
    """The start of the last block that holds a committed record."""
    return max(committed - 1, 0) // BLOCK * BLOCK


class Tallier:
    """Turns scored rows into tallies."""

    def __init__(self, features: Features, reader: RecordReader) -> None:
        self._names = features.names
        self._reader = reader
        self._columns = np.flatnonzero(features.categorical)
        known = [features.columns[column].known for column in self._columns]
        # Codes are hashes already, so their low bits index a table that is mostly empty.
        slots = 4 << max(map(len, known), default=0).bit_length()
        self._known = np.full((len(known), slots), -1, np.int32)
        for table, texts in zip(self._known, known, strict=True):
            for code in (int(category_code(text)) for text in texts if spelling(text)):
                slot = code % slots
                while table[slot] >= 0:
                    slot = (slot + 1) % slots
                table[slot] = code

    def tally(self, model: Model, rows: Array, leaves: Array, decisions: Array) -> Tally:
        missing, unseen, examples = _count_features(rows, self._columns, self._known)
        new_values = {}
        for column in np.flatnonzero(unseen).tolist():
            codes = examples[column, : min(unseen[column], NEW_VALUES)].tolist()
            texts = (self._reader.category_text(column, code) for code in dict.fromkeys(codes))
            new_values[self._names[column]] = [text[:100] for text in texts if text is not None]
        reference = model.tree.reference
        return Tally(
            reference,
            np.bincount(leaves, minlength=len(reference.shares)),
            missing,
            unseen,
            model.classes,
            np.bincount(decisions, minlength=len(model.classes)),
            new_values,
        )


class BlockCounter:
    """Keeps the open histogram of one partition."""

    def __init__(self, partition: int, partitions: int, seconds: float, start: int) -> None:
        self._start = start
        self._open = Histogram(partition, partitions, -1, 0.0, seconds, start, start, [])
        self._reported = start

    def count(
        self,
        offsets: Array,
        times: Array,
        decoded: Decoded,
        leaves: Array,
        decisions: Array,
        tallier: Tallier,
        model: Model,
    ) -> list[Histogram]:
        """Add a batch, and return the histograms that it completes."""
        completed, opened = [], self._open.start
        for first, last, block, window in self._pieces(offsets, times):
            before = self._open
            if (block, window) != (before.block, before.window):
                completed += self.report()
                start = int(offsets[first])
                before = Histogram(
                    before.partition, before.partitions, block, window, before.seconds, start, 0, []
                )
            low, high = np.searchsorted(decoded.kept, (first, last)).tolist()
            tallies = list(before.tallies)
            if high > low:
                rows = slice(low, high)
                tally = tallier.tally(model, decoded.rows[rows], leaves[rows], decisions[rows])
                if tallies and tallies[-1].reference.tree == tally.reference.tree:
                    tally = add_tallies([tallies.pop(), tally])
                tallies.append(tally)
            rejected = sum(first <= index < last for index, _ in decoded.rejects)
            self._open = Histogram(
                before.partition,
                before.partitions,
                block,
                window,
                before.seconds,
                before.start,
                int(offsets[last - 1]) + 1,
                tallies,
                before.dead_letters + rejected,
                before.tombstones + (last - first) - (high - low) - rejected,
            )
        # The new histogram moves the partition's watermark, which lets the last window close.
        return completed + self.report() if self._open.start != opened else []

    def report(self) -> list[Histogram]:
        """The open histogram, if it has grown since it was last reported."""
        if self._open.end == self._reported:
            return []
        self._reported = self._open.end
        return [self._open]

    def idle(self) -> Histogram:
        last = self._open
        return Histogram(
            last.partition, last.partitions, -1, 0.0, last.seconds, last.end, last.end, []
        )

    def _pieces(self, offsets: Array, times: Array) -> list[tuple[int, int, int, float]]:
        """Cut a batch where the block or the window changes."""
        pieces = []
        seconds = self._open.seconds
        first = int(np.searchsorted(offsets, self._start))
        while first < len(offsets):
            block = int(offsets[first]) // BLOCK
            last = int(np.searchsorted(offsets, (block + 1) * BLOCK))
            # Time never runs backwards within a block, so each window is one run of offsets.
            windows = np.maximum.accumulate(np.floor(times[first:last] / seconds)) * seconds
            if block == self._open.block:
                windows = np.maximum(windows, self._open.window)
            cuts = [0, *(np.flatnonzero(windows[1:] != windows[:-1]) + 1).tolist(), last - first]
            pieces += [(first + a, first + b, block, float(windows[a])) for a, b in pairwise(cuts)]
            first = last
        return pieces


@compiled
def _count_features(rows: Array, columns: Array, known: Array) -> tuple[Array, Array, Array]:
    width = rows.shape[1]
    missing = np.zeros(width, np.int64)
    unseen = np.zeros(width, np.int64)
    examples = np.zeros((width, NEW_VALUES), np.float32)
    mask = known.shape[1] - 1
    for row in range(len(rows)):
        for column in range(width):
            missing[column] += np.isnan(rows[row, column])
        for table in range(len(columns)):
            column = columns[table]
            value = rows[row, column]
            if np.isnan(value):
                continue
            code = np.int32(value)
            slot = code & mask
            while known[table, slot] >= 0 and known[table, slot] != code:
                slot = (slot + 1) & mask
            if known[table, slot] < 0:
                examples[column, unseen[column] % NEW_VALUES] = value
                unseen[column] += 1
    return missing, unseen, examples

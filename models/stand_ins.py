"""Making up for idle partitions, so that the absence of their keys is not taken for a shift."""

from collections.abc import Collection

import numpy as np

from leafwatch.models.progress import Progress
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.histograms import Reference, Tally

# A partition of a slow stream often pauses within a window, but never lacks this many records.
NOT_BY_CHANCE = 20


def counts_of(tally: Tally) -> Array:
    """The leaves, then each feature's missing values, then its new categories."""
    return np.concatenate([tally.leaves, tally.missing, tally.unseen])


def stand_in(
    counts: dict[int, Array],
    paused: set[int],
    partitions: dict[int, Progress],
    reference: Reference,
) -> Array | None:
    """What to add to a window's `counts`, by partition. It also notes what each usually holds."""
    leaves, total = len(reference.shares), np.sum(list(counts.values()), axis=0)
    # An earlier release kept the leaves alone.
    usual = {
        number: np.pad(progress.usual, (0, len(total) - len(progress.usual)))
        for number, progress in partitions.items()
        if progress.usual is not None and progress.usual_tree == reference.tree
    }

    def pace_of(numbers: Collection[int]) -> float:
        """How busy these partitions are in this window, next to the usual one."""
        had, expected = (sum(each[n][:leaves].sum() for n in numbers) for each in (counts, usual))
        return float(had / expected)

    present = counts.keys() & usual
    pace = pace_of(present - paused or present) if present else 1.0
    whole = total
    for number, progress in partitions.items():
        own = counts.get(number, 0 * total)
        if number in usual and (number in paused or number not in counts):
            lacking = usual[number] * max(0.0, pace - (number in counts and pace_of([number])))
            if number not in counts or lacking[:leaves].sum() >= NOT_BY_CHANCE:
                own = own + lacking
                # Its keys may have moved to other partitions, and then nothing is lacking.
                whole = min(whole, whole + lacking, key=lambda each: _distance(each, reference))
        if own.any():
            progress.usual, progress.usual_tree = own, reference.tree
    return None if whole is total else whole - total


def _distance(counts: Array, reference: Reference) -> float:
    shares = np.concatenate([reference.shares, reference.missing, reference.unseen])
    return float(np.abs(counts / counts[: len(reference.shares)].sum() - shares).sum())

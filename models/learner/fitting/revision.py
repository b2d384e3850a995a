"""Learns how the classes changed, which is often simpler than the concept they changed to.

If a change moves the classes of some region but keeps the borders between them, the old labels
are still good once they are translated. A forest learns that translation from the labels since
the change, and is used only if it predicts them better than a forest that starts afresh.
"""

import numpy as np

from leafwatch.models.learner.fitting.quick_forest import quick_votes
from leafwatch.schemas.arrays import Array

# How sure a translation must be, inside the verdict's region and outside it.
SURE_INSIDE, SURE_OUTSIDE = 0.6, 0.75
_LEAST_LABELS, _FOLDS, _COMMON_CLASSES = 12, 4, 8


def revise(
    inputs: Array, labels: Array, lost: Array, fresh: Array, random: np.random.Generator
) -> Array:
    """For each older label, its class under the new concept, or -1 if that is not known.

    `lost` marks the older labels that the verdict discounted, and `fresh` those since the change.
    """
    revised, old = np.full(len(labels), -1, np.int32), ~fresh
    if fresh.sum() < _LEAST_LABELS or not lost.any():
        return revised
    classes, new = int(labels.max()) + 1, labels[fresh]
    before = quick_votes(inputs[old], labels[old], inputs[fresh], classes, random, trees=24)
    inside = lost.astype(np.float32)
    inside[fresh] = quick_votes(inputs[old], lost[old], inputs[fresh], 2, random, trees=4)[1]
    was = labels.copy()
    was[fresh] = before.argmax(0)
    common = np.argsort(-np.bincount(was))[: _COMMON_CLASSES if classes > 2 else 0]
    clues = np.column_stack([inputs, inside, inside, *(was == each for each in common)])
    clues, moves = clues.astype(np.float32), (new - was[fresh]) % classes
    # Where the old concept was in doubt, a label cannot show whether it has changed.
    clear = (before.max(0) - 1 / classes) ** 2 + 1e-3

    # Changes are taken to be broad, so their forest is a coarse one.
    leaf, known, plain = max(2, round(0.6 * len(new) ** 0.5)), clues[fresh], inputs.shape[1] + 2
    lead = np.zeros(len(new))
    for fold in range(_FOLDS):
        out = np.arange(len(new)) % _FOLDS == fold
        seen, hidden = known[~out], known[out]
        moved = quick_votes(seen, moves[~out], hidden, classes, random, clear[~out], leaf=leaf)
        afresh = quick_votes(seen[:, :plain], new[~out], hidden[:, :plain], classes, random)
        lead[out] = (moved.argmax(0) == moves[out]) * 1.0 - (afresh.argmax(0) == new[out])
    if lead @ (inside[fresh] * clear) <= 0:
        return revised
    votes = quick_votes(known, moves, clues[old], classes, random, clear, trees=32, leaf=leaf)
    sure = votes.max(0) >= np.where(lost[old], SURE_INSIDE, SURE_OUTSIDE)
    revised[old] = np.where(sure, (labels[old] + votes.argmax(0)) % classes, -1)
    return revised

"""Tells when a change is so broad that the old labels do more harm than good."""

import numpy as np

from leafwatch.models.learner.fitting.quick_forest import quick_votes
from leafwatch.schemas.arrays import Array

_LEAST_LABELS, _FOLDS, _OLD_LABELS = 16, 4, 3_000
# By how many standard errors starting afresh must lead.
_MARGIN = 2.0


def are_outworn(inputs: Array, taught: Array, fresh: Array, random: np.random.Generator) -> bool:
    """Whether the few `fresh` labels predict each other better alone than with the older ones.

    A new rule that is unrelated to the old one agrees with it on half of all records, so no
    region stands out in which to discount labels.
    """
    old, new = (taught >= 0) & ~fresh, taught[fresh]
    if len(new) < _LEAST_LABELS or not old.any():
        return False
    classes, lead = int(taught.max()) + 1, np.zeros(len(new))
    # The forests see a bounded sample, which must not thin out the fresh labels.
    older = random.permutation(np.flatnonzero(old))[:_OLD_LABELS]
    for fold in range(_FOLDS):
        out = np.arange(len(new)) % _FOLDS == fold
        kept, hidden = np.flatnonzero(fresh)[~out], inputs[fresh][out]
        for rows, sign in ((kept, 1), (np.r_[kept, older], -1)):
            votes = quick_votes(inputs[rows], taught[rows], hidden, classes, random)
            lead[out] += sign * (votes.argmax(0) == new[out])
    return bool(lead.sum() > _MARGIN * np.sqrt(lead @ lead))

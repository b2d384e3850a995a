"""Label spreading (Zhou et al. 2004): guesses the classes of unlabelled records after a change.

Three guards keep wrong guesses from snowballing. Guesses come from real labels only, never from
the model or from other guesses. They are used only if the same method gets held-out labels right.
And together they weigh less than the real labels since the change.
"""

import numpy as np

from leafwatch.models.learner.serving.kernel import squared_distances
from leafwatch.schemas.arrays import Array

NEIGHBOURS = 8
CONFIDENT = 0.85
_FOLDS, _ROUNDS, _LEAST_CHECKS = 4, 20, 6


def spread_labels(
    seeds: Array, labels: Array, fresh: Array, pool: Array
) -> tuple[Array, Array, float]:
    """Which `pool` points get a guess, the guesses, and the trust that each deserves.

    `seeds` are the points with `labels`, of which the `fresh` ones came after the change.
    """
    nothing = np.zeros(0, int), labels[:0], 0.0
    if fresh.sum() < _LEAST_CHECKS or len(pool) <= NEIGHBOURS:
        return nothing
    points = np.concatenate([seeds, pool])
    apart = squared_distances(points, points)
    np.fill_diagonal(apart, np.inf)
    neighbours = np.argpartition(apart, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    classes, truth = np.unique(labels, return_inverse=True)
    folds = np.where(fresh, np.cumsum(fresh) % _FOLDS, -1)
    checks = []
    for fold in range(_FOLDS):
        guesses, sure = _spread(neighbours, truth, np.flatnonzero(folds != fold))
        held = np.flatnonzero((folds == fold) & sure[: len(seeds)])
        checks += list(guesses[held] == truth[held])
    if len(checks) < _LEAST_CHECKS or np.mean(checks) < CONFIDENT:
        return nothing
    guesses, sure = _spread(neighbours, truth, np.arange(len(seeds)))
    chosen = np.flatnonzero(sure[len(seeds) :])
    trust = min(0.25, 0.8 * fresh.sum() / max(1, len(chosen)))
    return chosen, classes[guesses[len(seeds) :][chosen]], float(trust)


def _spread(neighbours: Array, truth: Array, known: Array) -> tuple[Array, Array]:
    """Each point's likeliest class, and whether the labels that reached it mostly agree."""
    beliefs = np.zeros((len(neighbours), truth.max() + 1), np.float32)
    for _ in range(_ROUNDS):
        beliefs[known] = 0
        beliefs[known, truth[known]] = 1
        beliefs = 0.9 / NEIGHBOURS * sum((beliefs[column] for column in neighbours.T), 0 * beliefs)
    return beliefs.argmax(1), beliefs.max(1) > CONFIDENT * beliefs.sum(1) + 1e-3

"""Decides each record's class, and how much its label would teach."""

import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.schemas.arrays import Array

REASONS = ("uncertain", "disputed", "novel", "rare class", "representative")
# Only the sampler can tell that. The other reasons add up to the usefulness, with these weights.
REPRESENTATIVE = REASONS.index("representative")
APPEALS = np.array([1.0, 0.6, 0.5, 0.5], np.float32)

f32 = np.float32


@compiled
def _rank(risks: Array, decisions: Array, closeness: Array) -> None:
    for i in range(risks.shape[1]):
        best, least, second = 0, np.float32(np.inf), np.float32(np.inf)
        for k in range(len(risks)):
            second = min(second, max(least, risks[k, i]))
            best = k if risks[k, i] < least else best
            least = min(least, risks[k, i])
        decisions[i] = best
        closeness[i] = least / (second + np.float32(1e-20))


def least_risk(probabilities: Array, costs: Array) -> tuple[Array, Array]:
    """The class of least expected cost, and that cost as a share of the runner-up's."""
    decisions = np.empty(probabilities.shape[1], np.int32)
    closeness = np.empty(probabilities.shape[1], np.float32)
    _rank(costs.T @ probabilities, decisions, closeness)
    return decisions, closeness


@compiled
def appeals(closeness: Array, votes: Array, nearest: Array, rarity: Array) -> tuple[Array, Array]:
    """Each row's usefulness, and the reason that has the greatest part in it."""
    experts, classes, rows = votes.shape
    variances, mean = np.zeros(rows, f32), np.empty(rows, f32)
    for k in range(classes):
        mean[:] = 0
        for expert in range(experts):
            for i in range(rows):
                mean[i] += votes[expert, k, i] * f32(1 / experts)
        for expert in range(experts):
            for i in range(rows):
                variances[i] += (votes[expert, k, i] - mean[i]) ** 2 * f32(1 / experts)
    usefulness, reasons = np.empty(rows, f32), np.empty(rows, np.uint8)
    for i in range(rows):
        uncertain, disputed = APPEALS[0] * closeness[i], APPEALS[1] * np.sqrt(variances[i])
        # Novel records are about as far from all anchors as typical records are from each other.
        novel = APPEALS[2] * min(max(nearest[i] - f32(1.2), f32(0)), f32(1.5))
        rare = APPEALS[3] * rarity[i]
        most = max(uncertain, disputed, novel, rare)
        usefulness[i] = uncertain + disputed + novel + rare
        reasons[i] = 0 if uncertain == most else 1 if disputed == most else 2 + (novel != most)
    return usefulness, reasons

"""Decides each record's class, and how much its label would teach."""

import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.schemas.arrays import Array

REASONS = ("uncertain", "disputed", "novel", "rare class", "representative")
# Only the sampler can tell that. The other reasons add up to the usefulness, with these weights.
REPRESENTATIVE = REASONS.index("representative")
APPEALS = np.array([1.0, 0.6, 0.5, 0.5], np.float32)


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


def appeals(closeness: Array, votes: Array, nearest: Array, rarity: Array) -> Array:
    """[reasons, rows]: each reason's part in the usefulness."""
    spread = votes - votes.mean(0)
    dispute = np.sqrt(np.einsum("ekn,ekn->n", spread, spread) / len(votes))
    # Novel records are about as far from all anchors as typical records are from each other.
    parts: Array = np.stack([closeness, dispute, np.clip(nearest - 1.2, 0, 1.5), rarity])
    return parts * APPEALS[:, None]

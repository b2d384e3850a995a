"""A bounded sample of the labels, ready for experts to learn from."""

from dataclasses import dataclass

import numpy as np

from leafwatch.schemas.arrays import Array

# A label counts for half at about this age, if its weight fades with a power of 1.
HORIZON = 15.0
# The history is a dense record of one moment, so where recency matters each row counts for less.
HISTORY_WEIGHT = 0.16


def recency(ages: Array, history: Array, power: float) -> Array:
    """Weights that fade with a power of age, so that nothing is ever quite forgotten."""
    fading = (1 + ages / np.float32(HORIZON)) ** np.float32(-power)
    return np.where(history, np.float32(HISTORY_WEIGHT) * fading, fading)


def rarity(labels: Array, weights: Array) -> Array:
    """For each label, a factor by which to favour it so that samples keep rare classes."""
    totals = np.bincount(labels, weights)
    fair = totals.sum() / np.count_nonzero(totals)
    boosts: Array = np.clip(0.25 * fair / (totals + 1e-12), 1, 100)
    return boosts[labels]


def inclusion(priorities: Array, size: int) -> Array:
    """Chances in proportion to `priorities`, none above 1, that add up to about `size`."""
    chances = np.ones(len(priorities))
    if len(priorities) > size:
        factor = size / priorities.sum()
        for _ in range(4):
            chances = np.minimum(1, priorities * factor)
            factor *= size / chances.sum()
    return chances


@dataclass
class Lessons:
    inputs: Array
    labels: Array
    classes: int
    # Counted in labels, which keeps its meaning whatever the budget and the rate of records.
    ages: Array
    history: Array
    # How far each is to be believed, and how many labels it stands for.
    trust: Array
    mass: Array
    # A lasting uniform draw for each, which keeps samples steady from one build to the next.
    lots: Array

    def weights(self, power: float) -> Array:
        """Weights by recency, scaled so that the heaviest twenty count in full."""
        weights = self.trust * recency(self.ages, self.history, power)
        twentieth = np.partition(weights, -min(20, len(weights)))[-min(20, len(weights))]
        scaled: Array = (self.mass * weights / max(twentieth, weights.max() / 8)).astype(np.float32)
        return scaled

    def extended(self, inputs: Array, labels: Array, trust: float) -> "Lessons":
        """With more rows, which stand for the recent past and are trusted that far."""
        ones = np.ones(len(labels), np.float32)
        return Lessons(
            np.concatenate([self.inputs, inputs]),
            np.concatenate([self.labels, labels]),
            self.classes,
            np.concatenate([self.ages, np.float32(HORIZON) * ones]),
            np.concatenate([self.history, ones == 0]),
            np.concatenate([self.trust, np.float32(trust) * ones]),
            np.concatenate([self.mass, ones]),
            np.concatenate([self.lots, np.linspace(1, 0, len(labels), endpoint=False)]),
        )

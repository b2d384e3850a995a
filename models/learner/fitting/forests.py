"""Keeps forests current by regrowing their oldest trees."""

import msgspec
import numpy as np

from leafwatch.models.learner.fitting.growing import Shape, grow
from leafwatch.models.learner.fitting.lessons import Lessons, inclusion, rarity
from leafwatch.models.learner.serving.forest import Forest
from leafwatch.schemas.arrays import Array

STEADY_TREES, RECENT_TREES = 32, 24
# A forest serves this many trees for each unit of its weight in the blend, and at least so many.
TREES_A_WEIGHT, FEWEST_TREES = 80, 10
# A steady tree sees this share of the labels. A recent one sees about this many, by recency.
STEADY_SHARE = 0.7
RECENT_ROWS, RECENT_POWER = 1_000, 0.7


class Grove(msgspec.Struct):
    """The trees of one forest, oldest first."""

    trees: list[Array] = []
    # Each input's share of the gain in purity, averaged over the latest trees.
    importances: Array = msgspec.field(default_factory=lambda: np.zeros(0))

    def forest(self, weight: float) -> Forest:
        """The newest trees: as many as a forest with that weight in the blend is worth."""
        return Forest.of(self.trees[-max(FEWEST_TREES, round(TREES_A_WEIGHT * float(weight))) :])

    def regrow_steady(
        self, lessons: Lessons, width: int, count: int, random: np.random.Generator
    ) -> None:
        """Trees like a plain random forest's: on the first `width` inputs, and of all ages."""
        weights = (lessons.trust * lessons.mass).astype(np.float32)
        chances = np.full(len(weights), STEADY_SHARE)
        nodes = int(np.clip(len(weights) * lessons.classes**0.5 / 11, 1_535, 8_191))
        shape = Shape(tries=min(24, round(2.5 * width**0.5)), cuts=14, leaf=1, nodes=nodes)
        self._regrow(lessons, width, weights, chances, count, random, shape)
        del self.trees[:-STEADY_TREES]

    def regrow_recent(self, lessons: Lessons, count: int, random: np.random.Generator) -> None:
        """Extremely randomised trees, on all inputs and mostly on recent labels."""
        weights, width = lessons.weights(RECENT_POWER), lessons.inputs.shape[1]
        chances = inclusion(weights * rarity(lessons.labels, weights), RECENT_ROWS)
        shape = Shape(tries=min(16, 1 + int(0.4 * width)), cuts=1, leaf=1, nodes=1_023)
        self._regrow(lessons, width, weights, chances, count, random, shape)
        del self.trees[:-RECENT_TREES]

    def _regrow(
        self,
        lessons: Lessons,
        width: int,
        weights: Array,
        chances: Array,
        count: int,
        random: np.random.Generator,
        shape: Shape,
    ) -> None:
        inputs = np.ascontiguousarray(lessons.inputs[:, :width])
        # However light a row is, a tree would give it a leaf, so doubtful ones are left out.
        chances = chances * np.minimum(1, 4 * lessons.trust)
        weights = np.maximum(weights / chances, 1e-6).astype(np.float32)
        for _ in range(count):
            draws = random.random(len(chances)) / chances
            members = np.flatnonzero(draws <= max(1, draws.min()))
            tree, gains = grow(inputs, lessons.labels, weights, members, random, shape)
            shares = (gains + 1e-9) / (gains + 1e-9).sum()
            step = 1 / min(1 + len(self.trees), RECENT_TREES)
            self.importances = shares * step + (self.importances * (1 - step) if self.trees else 0)
            self.trees.append(tree)

"""Keeps forests current by regrowing their oldest trees."""

import msgspec
import numpy as np

from leafwatch.models.learner.fitting.growing import grow
from leafwatch.models.learner.fitting.lessons import Lessons, inclusion, rarity
from leafwatch.models.learner.serving.forest import Forest
from leafwatch.schemas.arrays import Array

TREES = 24
STEADY_TREES = 32
FEWEST_TREES, TREES_A_WEIGHT = 10, 80
TRIES = 16
RECENT_POWER = 0.7
RECENT_ROWS = 1_000
STEADY_CUTS = 14
STEADY_TRIES = 2.5
STEADY_LEAF = 1
RECENT_LEAF = 1
RECENT_CUTS = 1
STEADY_SHARE = 0.7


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
        chances = STEADY_SHARE * np.minimum(1, 4 * lessons.trust)
        shape = {
            "tries": min(24, round(STEADY_TRIES * width**0.5)),
            "cuts": STEADY_CUTS,
            "leaf": STEADY_LEAF,
            "nodes": int(np.clip(len(weights) * lessons.classes**0.5 / 11, 1_535, 8_191)),
        }
        self._regrow(lessons, width, weights, chances, count, random, shape)
        del self.trees[:-STEADY_TREES]

    def regrow_recent(self, lessons: Lessons, count: int, random: np.random.Generator) -> None:
        """Extremely randomised trees, on all inputs and mostly on recent labels."""
        weights, width = lessons.weights(RECENT_POWER), lessons.inputs.shape[1]
        chances = inclusion(weights * rarity(lessons.labels, weights), RECENT_ROWS)
        chances *= np.minimum(1, 4 * lessons.trust)
        shape = {
            "tries": min(TRIES, 1 + int(0.4 * width)),
            "cuts": RECENT_CUTS,
            "leaf": RECENT_LEAF,
            "nodes": 1_023,
        }
        self._regrow(lessons, width, weights, chances, count, random, shape)
        del self.trees[:-TREES]

    def _regrow(
        self,
        lessons: Lessons,
        width: int,
        weights: Array,
        chances: Array,
        count: int,
        random: np.random.Generator,
        shape: dict[str, int],
    ) -> None:
        columns = np.ascontiguousarray(lessons.inputs[:, :width].T)
        weights = np.maximum(weights / chances, 1e-6).astype(np.float32)
        for _ in range(count):
            draws = random.random(len(chances)) / chances
            members = np.flatnonzero(draws <= max(1, draws.min()))
            tree, gains = grow(columns, lessons.labels, weights, members, random, **shape)
            shares = (gains + 1e-9) / (gains + 1e-9).sum()
            step = 1 / min(1 + len(self.trees), TREES)
            self.importances = shares * step + (self.importances * (1 - step) if self.trees else 0)
            self.trees.append(tree)


def quick_votes(
    inputs: Array,
    labels: Array,
    questions: Array,
    classes: int,
    random: np.random.Generator,
    weights: Array | None = None,
    trees: int = 12,
    leaf: int = 2,
) -> Array:
    """[classes, questions]: the votes of a small forest that is grown for the occasion."""
    if not len(labels):
        return np.full((classes, len(questions)), 1 / classes, np.float32)
    columns, labels = np.ascontiguousarray(inputs.T), labels.astype(np.int32)
    weights = np.ones(len(labels), np.float32) if weights is None else weights.astype(np.float32)
    shape = {"tries": min(24, 1 + len(columns) // 2), "cuts": 8, "leaf": leaf, "nodes": 1_023}
    size = min(3_000, 1 + int(0.8 * len(labels)))
    samples = (random.choice(len(labels), size, replace=False) for _ in range(trees))
    grown = [grow(columns, labels, weights, rows, random, **shape)[0] for rows in samples]
    votes = np.zeros((classes, len(questions)), np.float32)
    Forest.of(grown).vote(np.ascontiguousarray(questions), votes)
    return votes

"""How far one window's accuracy may stray from what audits of several windows say."""

import math

import msgspec
import numpy as np

from leafwatch.models.change.fading import Fading
from leafwatch.models.change.leaf_statistics import ps, ps_noise
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Window

# Accuracy's standard error for each unit of PS between a window and those before it.
FOR_A_PS = 0.25
WINDOWS = 8
PAIRS = 3_000


class Unrest(msgspec.Struct):
    """Two signs: the window's leaves are unlike recent ones, or surprises come in runs."""

    tree: int = -1
    traffic: Fading = msgspec.field(default_factory=lambda: Fading(1))
    novelty: float = 0.0
    # The count, sum and sum of squares of this window's surprises.
    moments: Array = msgspec.field(default_factory=lambda: np.zeros(3))
    # Over pairs of answers in one window: their product, whose mean is the windows' variance.
    products: Fading = msgspec.field(default_factory=lambda: Fading(PAIRS))

    def add(self, surprises: Array) -> None:
        """Note by how much answers were right more often than the model expected."""
        self.moments += (len(surprises), surprises.sum(), surprises @ surprises)

    def close(self, window: Window) -> float:
        """The standard deviation to allow for in this window."""
        leaves = np.array(window.leaves)
        if window.tree != self.tree:
            self.tree, self.traffic = window.tree, Fading(float(WINDOWS * window.records))
        if self.traffic.weight:
            usual, variance = self.traffic.shares, 1 / leaves.sum() + 1 / self.traffic.records
            beyond = ps(leaves / leaves.sum(), usual) ** 2 - ps_noise(usual, variance) ** 2
            self.novelty = math.sqrt(max(beyond, 0))
        self.traffic.add(leaves, int(leaves.sum()))

        (count, total, squares), self.moments = self.moments.tolist(), np.zeros(3)
        if count > 1:
            self.products.add(np.array([total**2 - squares]), count * (count - 1))
        # As if some pairs had shown nothing, so that the first few cannot mislead.
        runs = max(self.products.counts.sum(), 0) / (self.products.weight + PAIRS / 10)
        return math.sqrt((FOR_A_PS * self.novelty) ** 2 + runs)

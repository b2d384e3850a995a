"""The frozen model that says how likely each record is to be misjudged if nothing has changed."""

from typing import NamedTuple

import msgspec
import numpy as np

from leafwatch.models.change.growing import Design
from leafwatch.models.change.rules import extended
from leafwatch.models.change.trees import Trees
from leafwatch.schemas.arrays import Array

# In standard deviations: where inputs are clipped, and where a missing one is put.
CLIP, ABSENT = 5.0, -7.0


class Forest(msgspec.Struct):
    trees: Trees
    # Each leaf's commonest class, and its share there.
    winners: Array
    purities: Array

    def shares(self, rows: Array, classes: int, voters: Array | None = None) -> Array:
        """Class probabilities, from all trees or from the [trees, rows] that `voters` marks."""
        leaves = self.trees.descend(rows)
        weights = np.ones(leaves.shape) if voters is None else voters
        purities = self.purities[leaves]
        rest = weights * (1 - purities) / (classes - 1)
        cells = np.arange(len(rows)) * classes + self.winners[leaves]
        votes = np.bincount(cells.ravel(), (weights * purities - rest).ravel(), len(rows) * classes)
        totals = votes.reshape(-1, classes) + rest.sum(0)[:, None]
        shares: Array = totals / weights.sum(0)[:, None]
        return shares


class Space(msgspec.Struct):
    """Rows on a common scale."""

    design: Design
    centres: Array
    scales: Array

    def points(self, rows: Array) -> Array:
        """Standardised inputs. NaN stands for a missing number or an unfamiliar category."""
        matrix, numbers = self.design.matrix(rows), self.design.numbers
        if numbers < matrix.shape[1]:
            starts = np.flatnonzero(np.diff(self.design.columns[numbers:], prepend=-1))
            familiar = np.add.reduceat(matrix[:, numbers:], starts, axis=1) > 0
            sizes = np.diff(starts, append=matrix.shape[1] - numbers)
            matrix[:, numbers:][~familiar.repeat(sizes, axis=1)] = np.nan
        points: Array = np.clip((matrix - self.centres) / self.scales, -CLIP, CLIP)
        return points.astype(np.float32)


class Familiar(msgspec.Struct):
    """A sample of what the model has seen, to tell how far from it a record lies."""

    weights: Array
    anchors: Array
    # Distances at which a record starts to be strange, and is wholly so.
    radii: tuple[float, float]

    def place(self, points: Array) -> Array:
        placed: Array = np.where(np.isnan(points), np.float32(ABSENT), points) * self.weights
        return placed

    def distances(self, points: Array) -> Array:
        placed = self.place(points)
        nearest = np.einsum("ij,ij->i", self.anchors, self.anchors) - 2 * placed @ self.anchors.T
        distances: Array = np.sqrt(np.maximum(nearest.min(1) + (placed**2).sum(1), 0))
        return distances


def linear_shares(points: Array, weights: Array) -> Array:
    """Softmax regression. The last row of `weights` is the intercept."""
    scores = np.where(np.isnan(points), 0, points) @ weights[:-1] + weights[-1]
    odds = np.exp(scores - scores.max(1, keepdims=True))
    shares: Array = odds / odds.sum(1, keepdims=True)
    return shares


class Opinion(NamedTuple):
    # The rows, followed by the predicted class and its sureness.
    rows: Array
    predicted: Array
    # The calibrated chance that the prediction is wrong.
    error: Array


class ReferenceModel(msgspec.Struct):
    classes: int
    forest: Forest
    space: Space
    linear: Array
    # The linear model's share of the vote.
    blend: float
    familiar: Familiar
    # At these confidences, held-out records had these ranks and these error rates.
    confidences: Array
    ranks: Array
    errors: Array

    @property
    def guessing(self) -> float:
        """The error rate of a guess, at which a label is no evidence."""
        return 1 - 1 / self.classes

    def opinion(self, rows: Array) -> Opinion:
        shares = self.forest.shares(rows, self.classes)
        if self.blend:
            shares += self.blend * (linear_shares(self.space.points(rows), self.linear) - shares)
        return self.calibrated(rows, shares)

    def calibrated(self, rows: Array, shares: Array) -> Opinion:
        predicted, confidence = shares.argmax(1), shares.max(1)
        sureness = np.interp(confidence, self.confidences, self.ranks)
        error = np.interp(confidence, self.confidences, self.errors)
        return Opinion(extended(rows, predicted, sureness), predicted, error)

    def strangeness(self, rows: Array) -> Array:
        """From 0 among the records it has seen to 1 far from all of them."""
        distances = self.familiar.distances(self.space.points(rows))
        return np.interp(distances, self.familiar.radii, (0, 1))

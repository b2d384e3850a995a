"""Gaussian processes: experts that weigh a record's likeness to a few hundred labelled ones."""

import msgspec
import numpy as np

from leafwatch.models.learner.serving.compiling import require, require_array, require_indices
from leafwatch.schemas.arrays import Array

# Rows at a time, which keeps their distances in the processor's cache.
_BLOCK = 128


class Space(msgspec.Struct):
    """The inputs that matter most, stretched by how much they matter."""

    inputs: Array
    centres: Array
    scales: Array

    def place(self, inputs: Array) -> Array:
        points: Array = (inputs.take(self.inputs, axis=1) - self.centres) * self.scales
        return points


def lift(points: Array, anchor: bool) -> Array:
    """Add two columns, so that a product of anchors and other points gives squared distances."""
    lifted = np.ones((len(points), points.shape[1] + 2), np.float32)
    lifted[:, 2:] = -2 * points if anchor else points
    lifted[:, int(anchor)] = np.einsum("ij,ij->i", points, points)
    return lifted


def distances(anchors: Array, points: Array) -> Array:
    """[anchors, points], from their lifted forms."""
    squares = anchors @ points.T
    # Rounding can leave a square a little below zero.
    result: Array = np.sqrt(np.abs(squares, out=squares), out=squares)
    return result


class Kernel(msgspec.Struct):
    space: Space
    # Lifted.
    anchors: Array
    # [experts * classes, anchors] and [experts * classes, 1]
    weights: Array
    biases: Array

    def vote(self, inputs: Array, votes: Array) -> Array:
        """Fill `votes` [experts, classes, rows], and give each row's distance to any anchor."""
        points = lift(self.space.place(inputs), anchor=False)
        sums = np.empty((len(self.weights), len(points)), np.float32)
        nearest = np.empty(len(points), np.float32)
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            apart = distances(self.anchors, points[block])
            nearest[block] = apart.min(0)
            sums[:, block] = self.weights @ likeness(apart)
        sums += self.biases
        shares = np.maximum(sums, 1e-5, out=sums).reshape(votes.shape)
        np.divide(shares, shares.sum(1, keepdims=True), out=votes)
        return nearest

    def check(self, width: int, outputs: int) -> None:
        require_indices(self.space.inputs, None, width, "kernel")
        axes = len(self.space.inputs)
        require_array(self.space.centres, np.float32, (axes,), "kernel")
        require_array(self.space.scales, np.float32, (axes,), "kernel")
        require_array(self.anchors, np.float32, (None, axes + 2), "kernel")
        require(len(self.anchors), "kernel")
        require_array(self.weights, np.float32, (outputs, len(self.anchors)), "kernel")
        require_array(self.biases, np.float32, (outputs, 1), "kernel")


def likeness(apart: Array) -> Array:
    """The Laplace kernel, in place."""
    result: Array = np.exp(np.negative(apart, out=apart), out=apart)
    return result

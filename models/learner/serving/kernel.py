"""Gaussian processes: experts that weigh a record's likeness to a few hundred labelled ones."""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.serving.checks import require, require_array, require_indices
from leafwatch.models.learner.serving.exponentials import laplace
from leafwatch.schemas.arrays import Array

# Rows at a time, which keeps their distances in the processor's cache.
_BLOCK = 128

f32 = np.float32


class Space(msgspec.Struct):
    """The inputs that matter most, stretched by how much they matter."""

    inputs: Array
    centres: Array
    scales: Array

    def place(self, inputs: Array) -> Array:
        return _place(inputs, self.inputs, self.centres, self.scales)


@compiled
def _place(inputs: Array, used: Array, centres: Array, scales: Array) -> Array:
    points = np.empty((len(inputs), len(used)), f32)
    for i in range(len(inputs)):
        for axis in range(len(used)):
            points[i, axis] = (inputs[i, np.uint32(used[axis])] - centres[axis]) * scales[axis]
    return points


@compiled
def lift(points: Array, anchor: bool) -> Array:
    """Add two columns, so that a product of anchors and other points gives squared distances."""
    lifted = np.ones((len(points), points.shape[1] + 2), f32)
    factor = f32(-2 if anchor else 1)
    for i in range(len(points)):
        square = f32(0)
        for axis in range(points.shape[1]):
            lifted[i, axis + 2] = factor * points[i, axis]
            square += points[i, axis] ** 2
        lifted[i, int(anchor)] = square
    return lifted


def squared_distances(anchors: Array, points: Array) -> Array:
    """[anchors, points]"""
    squares: Array = lift(anchors, anchor=True) @ lift(points, anchor=False).T
    return squares


def likeness(anchors: Array, points: Array) -> Array:
    """The Laplace kernel, [anchors, points]."""
    squares = squared_distances(anchors, points)
    laplace(squares, np.zeros(len(points), f32))
    return squares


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
        nearest = np.full(len(points), np.inf, np.float32)
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            alike = self.anchors @ points[block].T
            laplace(alike, nearest[block])
            sums[:, block] = self.weights @ alike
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

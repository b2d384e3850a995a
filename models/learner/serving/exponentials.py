"""Softmax and the Laplace kernel, on an exponential that vectorises."""

import numpy as np

from leafwatch.models.compiling import compiled, inlined
from leafwatch.schemas.arrays import Array

# Any smaller, and denormal numbers would slow down everything that follows.
_DEEPEST = 30

f32 = np.float32


@inlined
def _fade(distance: f32) -> f32:
    """exp(-distance) to four digits: a power of two is a shift, and a cubic does the rest."""
    power = f32(127) - f32(1.442695) * distance
    whole = np.floor(power)
    part = power - whole
    cubic = f32(1) + part * (f32(0.69583) + part * (f32(0.22607) + part * f32(0.0781)))
    result: f32 = cubic * np.int32(whole * f32(2**23)).view(f32)
    return result


@compiled
def laplace(squares: Array, nearest: Array) -> None:
    """Replace squared distances by exp(-distance), and lower `nearest` to each column's least."""
    for anchor in range(len(squares)):
        row = squares[anchor]
        for i in range(len(row)):
            # Rounding can leave a square a little below zero.
            distance = min(np.sqrt(abs(row[i])), f32(_DEEPEST))
            nearest[i] = min(nearest[i], distance)
            row[i] = _fade(distance)


@compiled
def softmax(logits: Array, classes: int) -> Array:
    """Turn [models * classes, rows] into each model's probabilities, in place."""
    rows = logits.shape[1]
    highest, total = np.empty(rows, f32), np.empty(rows, f32)
    for first in range(0, len(logits), classes):
        highest[:], total[:] = -np.inf, 0
        for k in range(first, first + classes):
            line = logits[k]
            for i in range(rows):
                highest[i] = max(highest[i], line[i])
        for k in range(first, first + classes):
            line = logits[k]
            for i in range(rows):
                line[i] = _fade(min(highest[i] - line[i], f32(_DEEPEST)))
                total[i] += line[i]
        for k in range(first, first + classes):
            line = logits[k]
            for i in range(rows):
                line[i] /= total[i]
    return logits

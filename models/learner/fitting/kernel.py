"""Fits the Gaussian processes, whose kernels compare records by their inputs and their ages."""

import numpy as np
from scipy.linalg.lapack import sposv

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.fitting.lessons import Lessons, rarity
from leafwatch.models.learner.serving.kernel import Kernel, Space, lift, likeness
from leafwatch.schemas.arrays import Array

# How many labels the processes keep, and how fast a label's claim to a place fades.
ANCHORS, ANCHOR_POWER = 384, 0.8
# The most inputs that are compared, and the least importance, as a share of the greatest.
AXES, NEGLIGIBLE = 30, 0.02
# The power of its importance by which an input is stretched.
STRETCH = 0.75
REACH = 0.6
# For each process: the share of the concept that lasts, the age over which the rest fades, the
# variance of passing swings in the class shares, and the noise in a label.
PROCESSES = ((0.9, 60.0, 0.003, 0.15), (0.25, 25.0, 0.02, 0.2))
SWING_AGE = 6.0
# Ages are squeezed into this many spans.
FAR = 20.0

f32 = np.float32


def fit_space(inputs: Array, importances: Array) -> Space:
    """A space in which two of these `inputs` are typically 1 / REACH apart."""
    used = np.argsort(-importances)[:AXES].astype(np.int32)
    used = used[importances[used] >= NEGLIGIBLE * importances.max()]
    chosen = inputs.take(used, axis=1)
    spreads = chosen.std(0)
    scales = importances[used] ** STRETCH / np.maximum(spreads, 0.3)
    typical = np.sqrt(2 * np.sum((scales * np.maximum(spreads, 0.03)) ** 2))
    return Space(used, chosen.mean(0), (scales / (REACH * typical)).astype(f32))


def _freshness(ages: Array, span: float) -> Array:
    """exp(-age / span), but never so small that dividing by it overflows."""
    result: Array = np.exp(-FAR * np.tanh(ages / (FAR * span))).astype(f32)
    return result


@compiled
def _cover(alike: Array, fresh: Array, swings: Array, lasting: f32, swing: f32, out: Array) -> None:
    """The upper triangle of the covariance of labels that are in order of age."""
    for i in range(len(alike)):
        passing, swinging = (f32(1) - lasting) / fresh[i], swing / swings[i]
        source, target, older, older_swings = alike[i, i:], out[i, i:], fresh[i:], swings[i:]
        for j in range(len(source)):
            target[j] = source[j] * (lasting + passing * older[j]) + swinging * older_swings[j]


def fit_kernel(lessons: Lessons, importances: Array) -> Kernel:
    fading = lessons.weights(ANCHOR_POWER)
    kept = np.argsort(lessons.lots / (fading * rarity(lessons.labels, fading)))[:ANCHORS]
    kept = kept[np.argsort(lessons.ages[kept], kind="stable")]
    inputs, ages, labels = lessons.inputs[kept], lessons.ages[kept], lessons.labels[kept]
    space = fit_space(inputs, importances)
    points = space.place(inputs)
    alike = likeness(points, points)
    covariance = np.empty_like(alike)
    swings = _freshness(ages, SWING_AGE)
    shares = (np.bincount(lessons.labels, fading, lessons.classes) / fading.sum()).astype(f32)
    targets = np.equal.outer(labels, np.arange(lessons.classes)) - shares
    weights, biases = [], []
    for lasting, span, swing, noise in PROCESSES:
        fresh = _freshness(ages, span)
        _cover(alike, fresh, swings, f32(lasting), f32(swing), covariance)
        covariance.flat[:: len(kept) + 1] += noise / lessons.trust[kept] ** 2
        solution, failed = sposv(covariance.T, targets, lower=True, overwrite_a=True)[1:]
        if failed:
            solution = np.zeros_like(targets)
        weights.append(solution.T * (lasting + (1 - lasting) * fresh))
        biases.append(shares + swing * swings @ solution)
    return Kernel(
        space,
        lift(points, anchor=True),
        np.ascontiguousarray(np.concatenate(weights), f32),
        np.concatenate(biases).astype(f32)[:, None],
    )

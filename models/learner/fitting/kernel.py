"""Fits the Gaussian processes, whose kernels compare records by their inputs and their ages."""

import numpy as np
from scipy.linalg.lapack import sposv

from leafwatch.models.learner.fitting.lessons import Lessons, rarity
from leafwatch.models.learner.serving.kernel import Kernel, Space, distances, lift, likeness
from leafwatch.schemas.arrays import Array

ANCHORS = 448
AXES = 30
STRETCH = 0.75
REACH = 0.6
ANCHOR_POWER = 0.8
# For each process: the share of the concept that lasts, the age over which the rest fades, the
# variance of passing swings in the class shares, and the noise in a label.
PROCESSES = ((0.9, 60.0, 0.003, 0.1), (0.25, 25.0, 0.02, 0.08))
SWING_AGE = 6.0

f32 = np.float32


def fit_space(inputs: Array, importances: Array) -> Space:
    """A space in which two of these `inputs` are typically 1 / REACH apart."""
    used = np.argsort(-importances)[:AXES].astype(np.int32)
    chosen = inputs.take(used, axis=1)
    spreads = chosen.std(0)
    scales = importances[used] ** STRETCH / np.maximum(spreads, 0.3)
    typical = np.sqrt(2 * np.sum((scales * np.maximum(spreads, 0.03)) ** 2))
    return Space(used, chosen.mean(0), (scales / (REACH * typical)).astype(f32))


def fit_kernel(lessons: Lessons, importances: Array) -> Kernel:
    fading = lessons.weights(ANCHOR_POWER)
    kept = np.argsort(lessons.lots / (fading * rarity(lessons.labels, fading)))[:ANCHORS]
    inputs, ages, labels = lessons.inputs[kept], lessons.ages[kept], lessons.labels[kept]
    space = fit_space(inputs, importances)
    points = space.place(inputs)
    anchors = lift(points, anchor=True)
    alike = likeness(distances(anchors, lift(points, anchor=False)))
    gaps = np.abs(ages[:, None] - ages)
    swings = np.exp(np.maximum(gaps * f32(-1 / SWING_AGE), -20))
    shares = (np.bincount(lessons.labels, fading, lessons.classes) / fading.sum()).astype(f32)
    targets = np.equal.outer(labels, np.arange(lessons.classes)) - shares
    weights, biases = [], []
    for lasting, span, swing, noise in PROCESSES:
        covariance = np.exp(np.maximum(gaps * f32(-1 / span), -20))
        covariance *= f32(1 - lasting)
        covariance += f32(lasting)
        covariance *= alike
        covariance += f32(swing) * swings
        covariance.flat[:: len(kept) + 1] += noise / lessons.trust[kept] ** 2
        solution, failed = sposv(covariance.T, targets, lower=True, overwrite_a=True)[1:]
        if failed:
            solution = np.zeros_like(targets)
        weights.append(solution.T * (lasting + (1 - lasting) * np.exp(-ages / span)))
        biases.append(shares + swing * np.exp(-np.minimum(ages / SWING_AGE, 20)) @ solution)
    return Kernel(
        space,
        anchors,
        np.ascontiguousarray(np.concatenate(weights), f32),
        np.concatenate(biases).astype(f32)[:, None],
    )

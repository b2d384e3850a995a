"""Linear discriminant analysis: it learns a class from a few labels, however rare it was."""

import numpy as np

from leafwatch.models.learner.fitting.lessons import Lessons
from leafwatch.models.learner.fitting.networks import Layers
from leafwatch.schemas.arrays import Array

# How fast labels fade, and how far the covariance is shrunk towards a sphere.
POWER, SHRINKAGE = 1.5, 0.1
# The powers of the likelihood and of the class shares. Below 1, both are taken with some doubt.
SHARPNESS, PRIOR = 0.5, 0.3
MOST_INPUTS = 192


def fit_discriminant(inputs: Array, lessons: Lessons, importances: Array) -> Layers:
    """Classes are Gaussians around their recent means, with one covariance for all."""
    used = np.argsort(-importances)[:MOST_INPUTS]
    points, weights = inputs.take(used, axis=1), lessons.weights(POWER)
    members = np.zeros((lessons.classes, len(points)), np.float32)
    members[lessons.labels, np.arange(len(points))] = weights
    totals = members.sum(1)
    means = members @ points / np.maximum(totals, 1e-20)[:, None]
    spread = (points - means[lessons.labels]) * np.sqrt(weights / weights.sum())[:, None]
    covariance = (spread.T @ spread).astype(float)
    covariance += np.eye(len(used)) * (SHRINKAGE * covariance.diagonal().mean() + 1e-3)
    slopes = SHARPNESS * np.linalg.solve(covariance, means.T).T
    direct = np.zeros((lessons.classes, inputs.shape[1] + 1), np.float32)
    direct[:, used] = slopes
    offsets = PRIOR * np.log(totals + 1e-20) - 0.5 * (slopes * means).sum(1)
    direct[:, -1] = np.where(totals > 0, offsets, -1e6)
    return Layers(direct[:0], direct, direct[:, :0])

"""Fit the reference model, and calibrate it on stretches of the stream that it did not see."""

import warnings
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeClassifier

from leafwatch.models.change.growing import Design
from leafwatch.models.change.labelled import Labelled, capacity
from leafwatch.models.change.reference_model import (
    Familiar,
    Forest,
    Opinion,
    ReferenceModel,
    Space,
    linear_shares,
)
from leafwatch.schemas.arrays import Array

# Each pair of trees splits the stretches between them, so every row is new to half the forest.
PAIRS = 16
HISTORY_STRETCHES = 12
ANSWERS_A_STRETCH = 8
LINEAR_CLASSES = 30
LINEAR_ROWS = 3_000
ANCHORS = 1_000
CALIBRATION_RANKS = (0, 0.02, 0.05, 0.09, 0.14, 0.2, 0.28, 0.38, 0.5, 0.7, 1)


class Fitted(NamedTuple):
    model: ReferenceModel
    # What it says of each labelled row without having seen that row's stretch.
    held_out: Opinion
    stretches: Array
    # How much the forest relies on each column.
    importances: Array


def fit_reference(known: Labelled, categorical: Array, seed: int) -> Fitted:
    rng = np.random.default_rng(seed)
    rows, labels = known.rows, known.labels
    classes = max(2, int(labels.max()) + 1)
    stretches = _stretches(known.positions)
    design = Design.of(rows, categorical)
    matrix = design.matrix(rows)
    space = Space(design, *_scaling(matrix))
    points = space.points(rows)

    halves = [rng.permutation(stretches.max() + 1)[stretches] % 2 == 0 for _ in range(PAIRS)]
    # A single row cannot be held out, so it is both learned and tried.
    unseen = np.array([side | (len(rows) == 1) for half in halves for side in (half, ~half)])
    learned = ~unseen | (len(rows) == 1)
    forest, weights = _fit_forest(design, matrix, labels, learned, rng)
    shares = forest.shares(rows, classes, unseen)

    linear, blend = np.zeros((0, classes)), 0.0
    if classes <= LINEAR_CLASSES:
        both = [_fit_linear(points[side], labels[side], classes, rng) for side in learned[:2]]
        first, second = (linear_shares(points, each) for each in both)
        gap = np.where(unseen[0][:, None], first, second) - shares
        # The blend with the least squared error on held-out rows.
        blend = float(
            np.clip(
                (gap * (np.eye(classes)[labels] - shares)).sum() / max((gap**2).sum(), 1e-9), 0, 1
            )
        )
        linear, shares = (both[0] + both[1]) / 2, shares + blend * gap

    familiar = _familiar(points, weights, learned[0], unseen[0], rng)
    calibration = _calibrate(shares.max(1), shares.argmax(1) != labels)
    model = ReferenceModel(classes, forest, space, linear, blend, familiar, *calibration)
    importances = np.bincount(design.columns, weights, rows.shape[1])
    return Fitted(model, model.calibrated(rows, shares), stretches, importances)


def _stretches(positions: Array) -> Array:
    """Neighbours in a stream resemble each other, so they are held out together."""
    history = positions < 0
    size = min(ANSWERS_A_STRETCH, max(1, len(positions) // HISTORY_STRETCHES))
    stretches = np.where(
        history,
        (history.cumsum() - 1) * HISTORY_STRETCHES // max(history.sum(), 1),
        HISTORY_STRETCHES + ((~history).cumsum() - 1) // size,
    )
    return np.unique(stretches, return_inverse=True)[1]


def _scaling(matrix: Array) -> tuple[Array, Array]:
    present = ~np.isnan(matrix)
    counts = np.maximum(present.sum(0), 1)
    centres = np.where(present, matrix, 0).sum(0, np.float64) / counts
    scales = np.sqrt((np.where(present, matrix - centres, 0) ** 2).sum(0) / counts)
    return centres, np.where(scales > 0, scales, 1.0)


def _fit_forest(
    design: Design, matrix: Array, labels: Array, learned: Array, rng: np.random.Generator
) -> tuple[Forest, Array]:
    """Also returns the importance of each input."""
    trees, winners, purities = [], [], []
    importances = np.full(matrix.shape[1], 1e-9)
    for chosen in learned:
        tree = ExtraTreeClassifier(
            max_features=min(matrix.shape[1], 12 + matrix.shape[1] // 20),
            min_samples_split=int(np.clip(chosen.sum() // 400, 4, 20)),
            min_samples_leaf=2,
            random_state=int(rng.integers(2**31)),
        )
        with sklearn.config_context(skip_parameter_validation=True), warnings.catch_warnings():
            # It takes many classes among few rows for a regression target.
            warnings.simplefilter("ignore", UserWarning)
            trees.append(tree.fit(matrix[chosen], labels[chosen]))
        shares = tree.tree_.value[tree.tree_.children_left < 0, 0]
        winners.append(tree.classes_[shares.argmax(1)].astype(np.int16))
        purities.append(shares.max(1).astype(np.float32))
        importances += np.maximum(tree.feature_importances_, 0)
    forest = Forest(design.trees(trees), np.concatenate(winners), np.concatenate(purities))
    return forest, importances / importances.sum()


def _fit_linear(points: Array, labels: Array, classes: int, rng: np.random.Generator) -> Array:
    chosen = rng.permutation(len(labels))[: capacity(LINEAR_ROWS, points.shape[1])]
    present = np.unique(labels[chosen])
    weights = np.zeros((points.shape[1] + 1, classes))
    weights[-1] = -20
    weights[-1, present] = 0
    if len(present) > 1:
        with warnings.catch_warnings():
            # Held-out rows decide how far it is trusted, converged or not.
            warnings.simplefilter("ignore", UserWarning)
            fit = LogisticRegression(max_iter=40).fit(np.nan_to_num(points[chosen]), labels[chosen])
        weights[:, present[-len(fit.coef_) :]] = np.vstack([fit.coef_.T, fit.intercept_])
    return weights


def _familiar(
    points: Array, importances: Array, learned: Array, unseen: Array, rng: np.random.Generator
) -> Familiar:
    familiar = Familiar(np.sqrt(importances).astype(np.float32), points[:0], (0.0, 0.0))

    def sample(mask: Array) -> Array:
        # The newest rows are always in, since they alone know where traffic has moved to.
        indices, most = np.flatnonzero(mask), capacity(ANCHORS, points.shape[1])
        return points[np.union1d(rng.permutation(indices)[:most], indices[-most // 4 :])]

    familiar.anchors = familiar.place(sample(learned))
    usual, rare = np.quantile(familiar.distances(sample(unseen)), [0.95, 0.99]).tolist()
    familiar.radii = (usual, 2 * rare + 0.25)
    familiar.anchors = familiar.place(sample(learned | unseen))
    return familiar


def _calibrate(confidence: Array, wrong: Array) -> tuple[Array, Array, Array]:
    """Confidences with their ranks and error rates, which never rise with confidence."""
    edges = np.unique(np.quantile(confidence, CALIBRATION_RANKS[1:-1]))
    _, bins, counts = np.unique(
        np.searchsorted(edges, confidence, "right"), return_inverse=True, return_counts=True
    )
    errors = (np.bincount(bins, wrong) + 0.5) / (counts + 1)
    errors = isotonic_regression(errors, sample_weight=counts, increasing=False)
    ranks = (counts.cumsum() - counts / 2) / len(wrong)
    return np.bincount(bins, confidence) / counts, ranks, errors

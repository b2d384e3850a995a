"""Fits the encoding to a history, and works out the context that its rows would have had."""

import numpy as np

from leafwatch.models.learner.context import Context
from leafwatch.models.learner.fitting.categories import CategoryCounts
from leafwatch.models.learner.serving.encoding import Encoding
from leafwatch.schemas.arrays import Array

_CHUNK_CELLS = 2_000_000


def fit_encoding(rows: Array, categorical: Array, counts: CategoryCounts) -> Encoding:
    numbers = np.flatnonzero(~categorical).astype(np.int32)
    found = np.array([_describe(rows[:, column]) for column in numbers]).reshape(-1, 3)
    order = np.argsort(-found[:, 2], kind="stable")
    centres, scales, moving = np.ascontiguousarray(found[order].T, np.float32)
    gappy = numbers[np.isnan(rows[:, numbers]).mean(0) > 0.005]
    return Encoding(numbers[order], int(moving.sum()), centres, scales, gappy, counts.table())


def _describe(values: Array) -> tuple[float, float, bool]:
    """A column's centre and scale, and whether it takes enough values to have a moving average."""
    values = values[np.isfinite(values)].astype(float)
    if not len(values):
        return 0.0, 1.0, False
    centre = float(np.quantile(values, 0.5, method="lower"))
    gaps = np.abs(values - centre)
    moving = len(np.unique(values)) > 2
    if moving:
        spread = np.minimum(gaps, np.quantile(gaps[gaps > 0], 0.95, method="lower")).mean()
    else:
        spread = 0.5 * (gaps.max() or abs(centre) or 1.0)
    return centre, 1 / float(np.clip(spread, 1e-30, 1e30)), moving


def replay_history(
    rows: Array, labels: Array, kept: Array, encoding: Encoding, counts: CategoryCounts
) -> Array:
    """The contexts of the `kept` rows, each made only from the rows and labels before it."""
    context, parts = Context(), []
    context.fit(encoding.moving, 0)
    while (start := context.records) < len(rows):
        chunk = slice(start, start + max(20, min(start // 10, _CHUNK_CELLS // encoding.width)))
        inputs = encoding.encode(rows[chunk], context)
        parts.append(inputs[kept[chunk], encoding.context_start :].astype(np.float16))
        context.records += len(inputs)
        if len(counts.columns):
            counts.count(rows[chunk], labels[chunk])
            encoding.categories = counts.table()
    return np.concatenate(parts)

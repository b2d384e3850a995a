"""How good predictions were. Rows with no true class (-1) are left out."""

from typing import Any

import numpy as np

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.message import ClassName

_BINS = 10


def accuracy(truth: Array, decisions: Array) -> float | None:
    """A row that could not be classified counts as a mistake."""
    known = truth >= 0
    return float(np.mean(truth[known] == decisions[known])) if known.any() else None


def per_class(truth: Array, decisions: Array, classes: list[ClassName]) -> list[dict[str, Any]]:
    known = truth >= 0
    actual, said, right = (
        np.bincount(indices, minlength=len(classes)).tolist()
        for indices in (
            truth[known],
            decisions[known & (decisions >= 0)],
            truth[known & (truth == decisions)],
        )
    )
    return [
        {
            "class": name,
            "records": records,
            "precision": hits / predicted if predicted else None,
            "recall": hits / records if records else None,
            "f1": 2 * hits / (records + predicted) if records + predicted else None,
        }
        for name, records, predicted, hits in zip(classes, actual, said, right, strict=True)
    ]


def calibration(truth: Array, decisions: Array, confidences: Array) -> dict[str, Any]:
    """Accuracy by tenth of confidence, and the mean gap between the two (the ECE)."""
    scored = (truth >= 0) & (decisions >= 0)
    bins = np.minimum(confidences[scored] * _BINS, _BINS - 1).astype(int)
    records, claimed, right = (
        np.bincount(bins, weights, _BINS)
        for weights in (None, confidences[scored], (truth == decisions)[scored])
    )
    return {
        "error": float(np.abs(claimed - right).sum() / records.sum()) if scored.any() else None,
        "bins": [
            {"records": count, "confidence": total / count, "accuracy": hits / count}
            for count, total, hits in zip(
                records.tolist(), claimed.tolist(), right.tolist(), strict=True
            )
            if count
        ],
    }

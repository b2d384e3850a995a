"""Recognises a concept that has come back, so that its labels need not be bought again."""

import numpy as np

from leafwatch.models.learner.fitting.growing import grow
from leafwatch.models.learner.serving.forest import Forest
from leafwatch.schemas.arrays import Array

# How many of the latest discounted concepts are tried.
CONCEPTS = 6
_LEAST_LABELS = 8
_TREES, _ROWS = 12, 1_500


def recognise(
    inputs: Array, labels: Array, eras: Array, fresh: Array, random: np.random.Generator
) -> int | None:
    """The era whose discounted labels explain the `fresh` ones, if there is one.

    Forests learn from the older labels that are still believed, with and without an era's. The era
    must make a clear improvement, and be right about as often as it expects to be: a concept that
    is merely better than nothing stays discounted.
    """
    if fresh.sum() < _LEAST_LABELS:
        return None
    columns, tests = np.ascontiguousarray(inputs.T), inputs[fresh]
    truth = np.equal.outer(np.arange(labels.max() + 1), labels[fresh])

    def said(taught: Array) -> Array:
        if not taught.any():
            return np.full(truth.shape, 1 / len(truth))
        shape = {"tries": min(24, 1 + len(columns) // 2), "cuts": 2, "leaf": 2, "nodes": 511}
        pupils, ones = np.flatnonzero(taught), np.ones(len(labels), np.float32)
        samples = (random.permutation(pupils)[:_ROWS] for _ in range(_TREES))
        trees = [grow(columns, labels, ones, rows, random, **shape)[0] for rows in samples]
        votes = np.zeros(truth.shape, np.float32)
        Forest.of(trees).vote(tests, votes)
        return votes

    believed = (eras <= 0) & ~fresh
    usual = ((said(believed) - truth) ** 2).sum(0)
    best, best_lead = None, 0.0
    for era in np.unique(eras[eras > 0])[-CONCEPTS:]:
        votes = said(believed | (eras == era))
        leads = usual - ((votes - truth) ** 2).sum(0)
        surprises = (votes * (votes - truth)).sum(0)
        if _errors(leads) > 2.5 and _errors(surprises) < 1.5 and leads.mean() > best_lead:
            best, best_lead = int(era), float(leads.mean())
    return best


def _errors(values: Array) -> float:
    """How many standard errors their mean is above zero."""
    return float(values.sum() / np.sqrt(len(values) * values.var() + 0.25))

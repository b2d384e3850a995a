"""Recognises a concept that has come back, so that its labels need not be bought again."""

import numpy as np

from leafwatch.models.learner.fitting.quick_forest import quick_votes
from leafwatch.schemas.arrays import Array

# How many of the latest discounted concepts are tried.
CONCEPTS = 6
_LEAST_LABELS = 8


def recognise(
    inputs: Array,
    labels: Array,
    taught: Array,
    eras: Array,
    fresh: Array,
    random: np.random.Generator,
) -> int | None:
    """The era whose discounted labels explain the `fresh` ones, if there is one.

    Forests learn from the older labels that are still `taught`, with and without an era's. Where
    its labels lie, the era must make a clear improvement, and be right about as often as it expects
    to be: a concept that is merely better than nothing stays discounted.
    """
    if fresh.sum() < _LEAST_LABELS:
        return None
    classes, believed = int(labels.max()) + 1, (taught >= 0) & ~fresh
    truth = np.equal.outer(np.arange(classes), labels[fresh])

    def said(rows: Array, targets: Array, kinds: int = classes) -> Array:
        return quick_votes(inputs[rows], targets[rows], inputs[fresh], kinds, random, trees=20)

    usual = ((said(believed, taught) - truth) ** 2).sum(0)
    best, best_lead = None, 0.0
    for era in np.unique(eras[(eras > 0) & (taught < 0)])[-CONCEPTS:]:
        own = eras == era
        inside = said(believed | own, own, 2)[1] > 0.5
        if inside.sum() < _LEAST_LABELS:
            continue
        votes = said(believed | own, np.where(own, labels, taught))
        leads = (usual - ((votes - truth) ** 2).sum(0))[inside]
        surprises = (votes * (votes - truth)).sum(0)[inside]
        if _errors(leads) > 2.5 and _errors(surprises) < 2 and leads.sum() > best_lead:
            best, best_lead = int(era), float(leads.sum())
    return best


def _errors(values: Array) -> float:
    """How many standard errors their mean is above zero."""
    return float(values.sum() / np.sqrt(len(values) * values.var() + 0.25))

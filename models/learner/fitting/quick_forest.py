"""A small forest, grown to answer one question and then dropped."""

import numpy as np

from leafwatch.models.learner.fitting.growing import Shape, grow
from leafwatch.models.learner.serving.forest import Forest
from leafwatch.models.learner.serving.lanes import in_blocks
from leafwatch.schemas.arrays import Array

_ROWS, _ROWS_A_TREE = 10_000, 3_000


def quick_votes(
    inputs: Array,
    labels: Array,
    questions: Array,
    classes: int,
    random: np.random.Generator,
    weights: Array | None = None,
    trees: int = 12,
    leaf: int = 2,
) -> Array:
    """[classes, questions]: the forest's votes."""
    if not len(labels):
        return np.full((classes, len(questions)), 1 / classes, np.float32)
    used = random.permutation(len(labels))[:_ROWS]
    inputs, labels = np.ascontiguousarray(inputs[used], np.float32), labels[used].astype(np.int32)
    weights = (np.ones(len(used)) if weights is None else weights[used]).astype(np.float32)
    shape = Shape(tries=min(24, 1 + inputs.shape[1] // 2), cuts=8, leaf=leaf, nodes=1_023)
    size = min(_ROWS_A_TREE, 1 + int(0.8 * len(labels)))
    samples = (random.choice(len(labels), size, replace=False) for _ in range(trees))
    grown = [grow(inputs, labels, weights, rows, random, shape)[0] for rows in samples]
    votes = np.zeros((classes, len(questions)), np.float32)
    Forest.of(grown).vote(in_blocks(np.ascontiguousarray(questions, np.float32)), votes)
    return votes

"""PS and LS (Fan et al. 2004), as shares from 0 to 1."""

import numpy as np

from leafwatch.schemas.arrays import Array


def ps(stream: Array, reference: Array) -> float:
    """The share of records that would have to change leaf for the two to agree."""
    return float(np.abs(stream - reference).sum() / 2)


def ls(stream: Array, reference: Array, errors: Array) -> float:
    """How far the expected loss moves if every leaf keeps its own error rate."""
    return float(abs(errors @ (stream - reference)))

"""Combines the experts' votes into calibrated probabilities."""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.context import Context
from leafwatch.models.learner.serving.checks import require, require_array
from leafwatch.models.learner.serving.exponentials import softmax
from leafwatch.schemas.arrays import Array

# Class shares are followed over about 10 records, for classes that come in runs, and about 200.
RUN_RATE = 2 / 11
SHARE_RATE = 2 / 201
# What is added to the mixture and to the two shares before taking logarithms.
FLOORS = np.array([0.003, 0.03, 0.02], np.float32)


@compiled
def _follow_shares(mixture: Array, shares: Array, seen: int, before: Array) -> None:
    """Write the shares as they stood before each row, then move them towards that row."""
    for i in range(mixture.shape[1]):
        for span, rate in enumerate((RUN_RATE, SHARE_RATE)):
            step = np.float32(max(rate, 1 / (seen + i + 1)))
            for k in range(len(mixture)):
                before[span, k, i] = shares[span, k]
                shares[span, k] += step * (mixture[k, i] - shares[span, k] + np.float32(1e-12))


def evidence(mixture: Array, shares: Array) -> Array:
    """[3, classes, rows]: the terms that calibration weighs."""
    terms = np.concatenate([mixture[None], shares])
    terms += FLOORS[:, None, None] * np.float32(min(1, 4 / len(mixture)))
    result: Array = np.log(terms, out=terms)
    return result


class Blend(msgspec.Struct):
    # One for each expert, summing to 1.
    weights: Array
    # The power of each term of the evidence, and a bias for each class.
    powers: Array
    biases: Array

    def mix(self, votes: Array) -> Array:
        """[classes, rows], from votes that begin with the experts'."""
        experts = votes[: len(self.weights)]
        mixture: Array = self.weights @ experts.reshape(len(experts), -1)
        return mixture.reshape(experts.shape[1:])

    def follow(self, mixture: Array, context: Context, before: Array) -> None:
        _follow_shares(mixture, context.shares, context.records, before)

    def calibrate(self, terms: Array) -> Array:
        logits = (self.powers @ terms.reshape(len(terms), -1)).reshape(terms.shape[1:])
        return softmax(logits + self.biases[:, None], len(logits))

    def check(self, experts: int, classes: int) -> None:
        require_array(self.weights, np.float32, (experts,), "blend")
        require(self.weights.min() >= 0, "blend")
        require_array(self.powers, np.float32, (len(FLOORS),), "blend")
        require_array(self.biases, np.float32, (classes,), "blend")

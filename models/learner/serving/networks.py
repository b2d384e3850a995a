"""Linear experts and small neural networks, run together as two matrix products."""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.serving.checks import require, require_array
from leafwatch.models.learner.serving.exponentials import softmax
from leafwatch.schemas.arrays import Array


@compiled
def _activate(sums: Array, biases: Array, first_hidden: int) -> None:
    for unit in range(len(sums)):
        bias, floor = biases[unit, 0], np.float32(-np.inf if unit < first_hidden else 0)
        for i in range(sums.shape[1]):
            sums[unit, i] = max(sums[unit, i] + bias, floor)


class Networks(msgspec.Struct):
    # [experts * classes + hidden units, inputs]: direct terms of the logits, then hidden units.
    first: Array
    biases: Array
    # [experts * classes, hidden units]
    second: Array

    def vote(self, inputs: Array, votes: Array) -> None:
        """Fill `votes`, which is [experts, classes, rows]."""
        sums = self.first @ inputs.T
        _activate(sums, self.biases, len(self.second))
        direct, hidden = sums[: len(self.second)], sums[len(self.second) :]
        direct += self.second @ hidden
        votes[:] = softmax(direct, votes.shape[1]).reshape(votes.shape)

    def check(self, width: int, outputs: int) -> None:
        require_array(self.second, np.float32, (outputs, None), "network")
        units = outputs + self.second.shape[1]
        require_array(self.first, np.float32, (units, width), "network")
        require_array(self.biases, np.float32, (units, 1), "network")
        require(np.abs(self.first).max(initial=0) < 1e9, "network")

"""The experts, each with its own view and length of memory."""

import msgspec
import numpy as np

from leafwatch.models.learner.serving.checks import require
from leafwatch.models.learner.serving.forest import Forest
from leafwatch.models.learner.serving.kernel import Kernel
from leafwatch.models.learner.serving.lanes import in_blocks
from leafwatch.models.learner.serving.networks import Networks
from leafwatch.schemas.arrays import Array

EXPERTS = (
    "steady forest",
    "recent forest",
    "slow kernel",
    "fast kernel",
    "plain network",
    "context network",
    "logistic",
    "discriminant",
)
_FORESTS, _KERNELS, _NETWORKS = 2, slice(2, 4), slice(4, 8)
# Votes end with the two class shares that the record met.
SHARES = slice(len(EXPERTS), len(EXPERTS) + 2)


class Experts(msgspec.Struct):
    forests: list[Forest]
    kernel: Kernel
    networks: Networks

    def vote(self, inputs: Array, classes: int) -> tuple[Array, Array]:
        """Votes as [experts + 2, classes, rows], and each row's distance from known records."""
        votes = np.zeros((SHARES.stop, classes, len(inputs)), np.float32)
        blocks = in_blocks(inputs)
        for forest, place in zip(self.forests, votes, strict=False):
            forest.vote(blocks, place)
        self.networks.vote(inputs, votes[_NETWORKS])
        return votes, self.kernel.vote(inputs, votes[_KERNELS])

    def check(self, width: int, classes: int) -> None:
        require(len(self.forests) == _FORESTS, "forest")
        for forest in self.forests:
            forest.check(width, classes)
        self.kernel.check(width, len(EXPERTS[_KERNELS]) * classes)
        self.networks.check(width, len(EXPERTS[_NETWORKS]) * classes)

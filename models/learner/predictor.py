"""The compiled model that classifiers run."""

import msgspec
import numba
import numpy as np

from leafwatch.models.learner.context import Context
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.examples import Examples

REASONS = ("uncertain", "disputed", "novel", "rare class", "representative")


class Scores(msgspec.Struct):
    rows: Array
    probabilities: Array
    decisions: Array
    usefulness: Array
    reasons: Array

    def examples(self, chosen: Array, positions: Array) -> Examples:
        said = self.probabilities[chosen]
        context = np.zeros((len(said), 0), np.float32)
        return Examples(
            self.rows[chosen], context, said[:, None], said, self.decisions[chosen], positions
        )


@numba.njit(cache=True, nogil=True)
def _vote(rows: Array, roots: Array, links: Array, cuts: Array, shares: Array, out: Array) -> None:
    for i in range(len(rows)):
        for node in roots:
            while links[node, 1] >= 0:
                node = links[node, 1 + (rows[i, links[node, 0]] > cuts[node])]
            for k in range(out.shape[1]):
                out[i, k] += shares[node, k] / len(roots)


class Predictor(msgspec.Struct):
    roots: Array
    links: Array
    cuts: Array
    shares: Array
    costs: Array

    def score(self, rows: Array, context: Context) -> Scores:
        context.records += len(rows)
        said = np.zeros((len(rows), len(self.costs)), np.float32)
        _vote(rows, self.roots, self.links, self.cuts, self.shares, said)
        said = 0.96 * said + np.float32(0.04 / len(self.costs))
        decisions = (said @ self.costs).argmin(1).astype(np.int32)
        return Scores(rows, said, decisions, 1 - said.max(1), np.zeros(len(rows), np.uint8))

    def decide(self, examples: Examples) -> Array:
        return self.score(examples.rows, Context()).decisions

    def check(self, features: int, classes: int) -> None:
        if self.links[:, 0].max() >= features or self.shares.shape[1] != classes:
            raise FormatError("the model does not fit its features and classes")

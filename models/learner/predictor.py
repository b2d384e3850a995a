"""The compiled model that classifiers run."""

import msgspec
import numpy as np

from leafwatch.models.learner.context import Context, widen
from leafwatch.models.learner.serving.blend import Blend, evidence
from leafwatch.models.learner.serving.checks import require_array
from leafwatch.models.learner.serving.encoding import Encoding
from leafwatch.models.learner.serving.experts import EXPERTS, SHARES, Experts
from leafwatch.models.learner.serving.usefulness import appeals, least_risk
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples

# Rows are scored this many at a time, so that what is worked out about them stays in the cache.
_BLOCK = 1_024


class Scores(msgspec.Struct):
    """What a predictor makes of some rows. Each array has one entry for each row."""

    rows: Array
    context: Array
    votes: Array
    probabilities: Array
    decisions: Array
    usefulness: Array
    # Indices into REASONS.
    reasons: Array

    def examples(self, chosen: Array, positions: Array) -> Examples:
        columns = (self.rows, self.context, self.votes, self.probabilities, self.decisions)
        rows, context, votes, probabilities, decisions = (column[chosen] for column in columns)
        return Examples(rows, context, votes, probabilities, decisions, positions)


class Predictor(msgspec.Struct):
    encoding: Encoding
    experts: Experts
    blend: Blend
    # [true class, predicted class]
    costs: Array
    # For each class, from 0 to 1: how badly more examples of it are needed.
    scarcity: Array

    def score(self, rows: Array, context: Context) -> Scores:
        """Classify the next rows of a partition, and move its context along."""
        context.fit(self.encoding.moving, len(self.costs))
        starts = range(0, max(1, len(rows)), _BLOCK)
        blocks = [self._score(rows[start : start + _BLOCK], context) for start in starts]
        if len(blocks) == 1:
            return Scores(rows, *blocks[0])
        return Scores(rows, *map(np.concatenate, zip(*blocks, strict=True)))

    def believe(self, examples: Examples) -> Array:
        """This predictor's probabilities, [rows, classes], for records that any one has scored."""
        inputs = self.encoding.restore(examples.rows, examples.context)
        votes, _ = self.experts.vote(inputs, len(self.costs))
        shares = widen(examples.votes[:, SHARES], len(self.costs)).transpose(1, 2, 0)
        return self.blend.calibrate(evidence(self.blend.mix(votes), shares)).T

    def decide(self, examples: Examples) -> Array:
        return least_risk(self.believe(examples).T, self.costs)[0]

    def check(self, features: int, classes: int) -> None:
        """Raise `FormatError` unless it is safe to run on rows of that width."""
        self.encoding.check(features)
        self.experts.check(self.encoding.width, classes)
        self.blend.check(len(EXPERTS), classes)
        require_array(self.costs, np.float32, (classes, classes), "table of costs")
        require_array(self.scarcity, np.float32, (classes,), "table of costs")

    def _score(self, rows: Array, context: Context) -> tuple[Array, ...]:
        inputs = self.encoding.encode(rows, context)
        votes, nearest = self.experts.vote(inputs, len(self.costs))
        mixture = self.blend.mix(votes)
        self.blend.follow(mixture, context, votes[SHARES])
        context.records += len(rows)
        probabilities = self.blend.calibrate(evidence(mixture, votes[SHARES]))
        decisions, closeness = least_risk(probabilities, self.costs)
        rarity = self.scarcity @ probabilities
        return (
            inputs[:, self.encoding.context_start :],
            votes.transpose(2, 0, 1),
            probabilities.T,
            decisions,
            *appeals(closeness, votes[: len(EXPERTS)], nearest, rarity),
        )

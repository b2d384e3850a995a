"""The concept test: is each answer's error more than was expected for that record?

For every region and every share of changed records there is one Shiryaev-Roberts statistic. Each
grows by the false-alarm allowance of the records that pass, and is multiplied by each label's
likelihood ratio. If no expected error is too low, their weighted mean minus the allowance so far
is a supermartingale, so it reaches a threshold of 1 at most once for each whole allowance.
"""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from leafwatch.models.change.caution import Caution, HeldOut, density_ratios, tolerance
from leafwatch.models.change.labelled import Labelled
from leafwatch.models.change.reference_fit import Fitted
from leafwatch.models.change.reference_model import ReferenceModel
from leafwatch.models.change.regions import Regions, cut_slices
from leafwatch.models.change.rules import Rule, Rules, meets
from leafwatch.models.change.trees import Trees
from leafwatch.schemas.arrays import Array

# The shares of a region's records that may have changed class.
FLIPS = np.array([0.1, 0.25, 0.5, 0.9])
# The most that doubt about a relearned region raises the expected error of its neighbours.
UNSETTLED = 0.15
# The prior odds that the next change is where an earlier one was.
RECURRENCE = 0.3
# A slight change in a small region cannot be told from a flaw in the calibration.
SMALLEST_DRIFT = 0.025


class Evidence(NamedTuple):
    """Answers as the reference model sees them."""

    rows: Array
    wrong: Array
    # The chance of being wrong: as calibrated, and as the test cautiously takes it.
    error: Array
    cautious: Array
    inside: Array


def flipped(error: Array, flips: Array, guessing: float) -> Array:
    """The chance of being wrong once a share of records has taken another class at random."""
    after: Array = error + flips * (1 - error / guessing)
    return after


def likelihood_ratios(wrong: Array, error: Array, flips: Array, guessing: float) -> Array:
    error = np.minimum(error, guessing)
    after = flipped(error, flips, guessing)
    return np.where(wrong, after / error, (1 - after) / (1 - error))


class ConceptTest(msgspec.Struct):
    model: ReferenceModel
    regions: Regions
    held_out: HeldOut
    tolerance: float
    caution: Caution
    # Both [regions, flips].
    prior: Array
    statistics: Array

    @classmethod
    def of(
        cls, fitted: Fitted, known: Labelled, categorical: Array, tree: Trees, earlier: list[Rule]
    ) -> Self:
        opinion = fitted.held_out
        held_out = HeldOut(opinion.rows, opinion.predicted != known.labels, opinion.error)
        slices, paired = cut_slices(opinion.rows, categorical, fitted.importances, tree, earlier)
        regions = Regions.of(slices, paired, opinion.rows)
        tested = np.outer(regions.shares, FLIPS) >= SMALLEST_DRIFT
        tested[:, -1] = True
        changed = regions.second >= len(slices) - len(earlier)
        weights = regions.prior + RECURRENCE * changed / max(changed.sum(), 1)
        prior = tested * (weights / weights.sum() / tested.sum(1))[:, None]

        answered = known.positions >= 0
        caution = Caution.of(regions, held_out, np.ones(len(known)))
        if earlier:
            # Where the concept has changed, only the answers since then know the error.
            doubt = changed * Caution.of(regions, held_out, answered * 1.0).doubt
            caution = caution.at_least(Caution(doubt, np.minimum(doubt, UNSETTLED)))
            answered &= ~Rules.of(earlier).met(opinion.rows).any(1)
        slack = tolerance(held_out, fitted.stretches, answered)
        return cls(fitted.model, regions, held_out, slack, caution, prior, np.zeros(prior.shape))

    def allow_for(self, traffic: Array) -> None:
        """Grow cautious wherever this traffic crowds in on the reference model's weak spots."""
        weights = density_ratios(self.model.forest.trees, self.held_out.rows, traffic)
        self.caution = self.caution.at_least(Caution.of(self.regions, self.held_out, weights))

    @property
    def level(self) -> float:
        """The weighted mean of all statistics, in allowances."""
        return float(self.prior.ravel() @ self.statistics.ravel())

    def share(self, rule: Rule) -> float:
        """About how many of the records that the reference model knows meet a rule."""
        rows = self.held_out.rows
        return float(meets(rule, rows[:: 1 + len(rows) // 2_000]).mean())

    def judge(self, answers: Labelled) -> Evidence:
        opinion = self.model.opinion(answers.rows)
        error = opinion.error + self.model.strangeness(answers.rows) * np.maximum(
            self.model.guessing - opinion.error, 0
        )
        # The learner asks where it is in doubt, which the reference model may have no idea of.
        column = np.minimum(opinion.predicted, answers.beliefs.shape[1] - 1)
        doubt = 1 - answers.beliefs[np.arange(len(answers)), column]
        error = np.maximum(error, (error + doubt * np.isnan(answers.chances)) / 2)
        inside = self.regions.holding(opinion.rows)
        cautious = error + self.tolerance + (inside * self.caution.excess).max(1, initial=0)
        return Evidence(opinion.rows, opinion.predicted != answers.labels, error, cautious, inside)

    def ratios(self, evidence: Evidence, index: int) -> tuple[Array, Array]:
        """The regions that hold one answer, and its likelihood ratio at each share of flips."""
        holding = np.flatnonzero(evidence.inside[index])
        doubt = self.caution.doubt[holding] - self.caution.excess[holding]
        error = (evidence.cautious[index] + doubt)[:, None]
        return holding, likelihood_ratios(evidence.wrong[index], error, FLIPS, self.model.guessing)

    def weigh(self, evidence: Evidence, allowance: float) -> None:
        """Account for answers, and for the allowance of the stretch that they came in."""
        for index in range(len(evidence.wrong)):
            self.statistics += allowance / len(evidence.wrong)
            holding, ratios = self.ratios(evidence, index)
            self.statistics[holding] = np.minimum(self.statistics[holding] * ratios, 1e100)

    def suspects(self, among: Array | bool = True) -> tuple[list[Rule], list[float]]:
        """The slices that a change in one of these regions most likely lies in, with weights."""
        regions = self.regions
        belief = (self.prior * self.statistics) @ FLIPS * among + 1e-300
        count = len(regions.slices)
        weights = np.bincount(regions.first, belief, count)
        weights += np.bincount(regions.second, belief, count)
        best = 1 + np.argsort(-weights[1:])[:12]
        return [regions.slices[i] for i in best], (weights[best] / belief.sum()).tolist()

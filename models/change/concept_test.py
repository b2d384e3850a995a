"""The concept test: is each answer's error more than was expected for that record?

For every region and every share of changed records there is one Shiryaev-Roberts statistic. Each
grows by the false-alarm allowance of the records that pass, and is multiplied by each label's
likelihood ratio. If no expected error is too low, their weighted mean minus the allowance so far
is a supermartingale, so it reaches a threshold of 1 at most once for each whole allowance.
"""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from leafwatch.models.change.labelled import Labelled
from leafwatch.models.change.reference_fit import Fitted
from leafwatch.models.change.reference_model import ReferenceModel
from leafwatch.models.change.regions import Regions, cut_slices
from leafwatch.models.change.rules import Rule
from leafwatch.models.change.trees import Trees
from leafwatch.schemas.arrays import Array

# The shares of a region's records that may have changed class.
FLIPS = np.array([0.1, 0.25, 0.5, 0.9])
TOLERANCE = 0.01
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
    tolerance: float
    # Both [regions, flips].
    prior: Array
    statistics: Array

    @classmethod
    def of(
        cls, fitted: Fitted, known: Labelled, categorical: Array, tree: Trees, earlier: list[Rule]
    ) -> Self:
        held_out = fitted.held_out
        wrong = held_out.predicted != known.labels
        slices, paired = cut_slices(held_out.rows, categorical, fitted.importances, tree, earlier)
        regions = Regions.of(slices, paired, held_out.rows, wrong, held_out.error)
        tested = np.outer(regions.shares, FLIPS) >= SMALLEST_DRIFT
        tested[:, -1] = True
        prior = tested * (regions.prior / tested.sum(1))[:, None]
        tolerance = _tolerance(wrong - held_out.error, fitted.stretches, known.positions >= 0)
        return cls(fitted.model, regions, tolerance, prior, np.zeros(prior.shape))

    @property
    def level(self) -> float:
        """The weighted mean of all statistics, in allowances."""
        return float(self.prior.ravel() @ self.statistics.ravel())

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
        cautious = error + self.tolerance + (inside * self.regions.excess).max(1, initial=0)
        return Evidence(opinion.rows, opinion.predicted != answers.labels, error, cautious, inside)

    def ratios(self, evidence: Evidence, index: int) -> tuple[Array, Array]:
        """The regions that hold one answer, and its likelihood ratio at each share of flips."""
        holding = np.flatnonzero(evidence.inside[index])
        doubt = self.regions.doubt[holding] - self.regions.excess[holding]
        error = (evidence.cautious[index] + doubt)[:, None]
        return holding, likelihood_ratios(evidence.wrong[index], error, FLIPS, self.model.guessing)

    def weigh(self, evidence: Evidence, allowance: float) -> None:
        """Account for answers, and for the allowance of the stretch that they came in."""
        for index in range(len(evidence.wrong)):
            self.statistics += allowance / len(evidence.wrong)
            holding, ratios = self.ratios(evidence, index)
            self.statistics[holding] = np.minimum(self.statistics[holding] * ratios, 1e100)

    def suspects(self) -> tuple[list[Rule], list[float]]:
        """The slices that a change most likely lies in, each with its weight."""
        regions = self.regions
        belief = (self.prior * self.statistics) @ FLIPS
        count = len(regions.slices)
        weights = np.bincount(regions.first, belief, count)
        weights += np.bincount(regions.second, belief, count)
        best = 1 + np.argsort(-weights[1:])[:12]
        return [regions.slices[i] for i in best], (weights[best] / belief.sum()).tolist()


def _tolerance(surprises: Array, stretches: Array, answered: Array) -> float:
    """More is tolerated if the error swings from stretch to stretch, or has been higher of late."""
    counts = np.bincount(stretches)
    means = np.bincount(stretches, surprises) / counts
    swing = np.average(means**2 - 1.5 * surprises.var() / counts, weights=counts)
    lately = surprises[answered][-200:].sum() / (min(answered.sum(), 200) + 10)
    return float(TOLERANCE + np.sqrt(max(swing, 0)) + max(lately, 0))

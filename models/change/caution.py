"""How far the reference model's error may exceed its calibration, region by region."""

from typing import Self

import msgspec
import numpy as np

from leafwatch.models.change.regions import Regions
from leafwatch.models.change.trees import Trees
from leafwatch.schemas.arrays import Array

TOLERANCE = 0.01
LATELY = 200


class HeldOut(msgspec.Struct):
    """The reference model's record on labelled rows that it had not seen."""

    # Extended rows.
    rows: Array
    wrong: Array
    error: Array


class Caution(msgspec.Struct):
    # By how much each region's error may exceed what is expected, and by how much it surely does.
    doubt: Array
    excess: Array

    @classmethod
    def of(cls, regions: Regions, held_out: HeldOut, weights: Array) -> Self:
        """Measure on held-out rows, weighted to stand for some mix of traffic."""
        surprises = held_out.wrong - held_out.error
        # The variance of the errors: midway between what was seen and what was expected.
        spread = weights**2 * (held_out.wrong + held_out.error) / 2
        total, surplus, variance, squares = regions.totals(
            held_out.rows, weights, weights * surprises, spread, weights**2
        )
        total = np.maximum(total, 1e-9)
        noise = np.sqrt(variance + (squares / total) ** 2)
        return cls(*(np.clip((surplus + z * noise) / total, 0, 1) for z in (1, -2.5)))

    def at_least(self, other: Self) -> Self:
        return type(self)(
            np.maximum(self.doubt, other.doubt), np.maximum(self.excess, other.excess)
        )


def density_ratios(trees: Trees, rows: Array, traffic: Array) -> Array:
    """How many times as common each of the rows is in `traffic`, judged by the leaves it shares."""
    leaves = trees.descend(rows)
    then = np.bincount(leaves.ravel(), minlength=trees.size) / len(rows)
    now = np.bincount(trees.descend(traffic).ravel(), minlength=trees.size) / len(traffic)
    # A mean over coarse leaves understates every ratio, which the power makes up for.
    ratios: Array = (now[leaves] / then[leaves]).mean(0) ** 1.25
    return ratios + 1e-3


def tolerance(held_out: HeldOut, stretches: Array, answered: Array) -> float:
    """More is tolerated if the error swings from stretch to stretch, or has been higher of late."""
    surprises, counts = held_out.wrong - held_out.error, np.bincount(stretches)
    means = np.bincount(stretches, surprises) / counts
    swing = np.average(means**2 - 2 * surprises.var() / counts, weights=counts)
    newest = surprises[answered][-LATELY:]
    lately = (newest.sum() - np.sqrt(newest @ newest)) / (len(newest) + 1)
    return float(TOLERANCE + np.sqrt(max(swing, 0)) + max(lately, 0))

"""The regions in which the concept test looks for change."""

from typing import Self

import msgspec
import numpy as np

from leafwatch.models.change.growing import LARGEST
from leafwatch.models.change.rules import PREDICTED, SURENESS, Rule, Rules, node_rules, tidy
from leafwatch.models.change.trees import Trees
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Condition

FEATURE_SLICES = 100
# Pairs are made of the slices that matter most, since each further one multiplies their number.
PAIRED_SLICES = 72
SMALLEST = 0.01
FEWEST_HELD_OUT = 20
# The prior chance that a change covers everything, one slice or the overlap of two, and then
# that it keeps near the boundary, in one slice or in two.
PRIOR = (0.05, 0.2, 0.4, 0.15, 0.2)
# Among those, larger regions are likelier, up to this share of the stream.
LARGE = 0.15


class Regions(msgspec.Struct):
    """Each region is the overlap of two slices. Slice 0 holds every record."""

    slices: list[Rule]
    rules: Rules
    first: Array
    second: Array
    prior: Array
    # Each region's share of the held-out records.
    shares: Array

    @classmethod
    def of(cls, slices: list[Rule], paired: int, rows: Array) -> Self:
        """The slices, and pairs of the first `paired`, that hold enough of the extended `rows`."""
        rules = Rules.of(slices)
        met = rules.met(rows).astype(np.float32)
        counts = met.T @ met
        first, second = np.triu_indices(len(slices), 1)
        sizes, overlap = counts.diagonal(), counts[first, second]
        # A pair that is nearly one of its slices would only repeat it.
        distinct = (second < paired) & (overlap < 0.9 * np.minimum(sizes[first], sizes[second]))
        least = np.where(first == 0, 0, SMALLEST * len(rows))
        kept = (distinct | (first == 0)) & (overlap >= np.maximum(least, FEWEST_HELD_OUT))
        first, second = np.r_[0, first[kept]], np.r_[0, second[kept]]

        shares = counts[first, second].astype(float) / len(rows)
        near = np.array([any(each.column == SURENESS for each in rule) for rule in slices])
        kind = (first > 0).astype(int) + (second > 0) + 2 * (near[first] | near[second])
        size = np.minimum(shares, LARGE)
        prior = np.array(PRIOR)[kind] * size / np.bincount(kind, size)[kind]
        return cls(slices, rules, first, second, prior / prior.sum(), shares)

    def totals(self, rows: Array, *amounts: Array) -> list[Array]:
        """The sum of each of the `amounts` over the rows in each region."""
        met = self.rules.met(rows).astype(np.float32)
        firsts = met[:, : self.first.max() + 1].T
        sums = ((firsts * amount.astype(np.float32)) @ met for amount in amounts)
        return [each[self.first, self.second].astype(float) for each in sums]

    def holding(self, rows: Array) -> Array:
        """Whether each row lies in each region, as [rows, regions]."""
        met = self.rules.met(rows)
        inside: Array = met[:, self.first] & met[:, self.second]
        return inside

    def rule(self, region: int) -> Rule:
        return tidy(self.slices[self.first[region]] + self.slices[self.second[region]])


def cut_slices(
    rows: Array, categorical: Array, importances: Array, tree: Trees, earlier: list[Rule]
) -> tuple[list[Rule], int]:
    """Slices of extended `rows`, and how many of them, from the first, are to be paired."""
    predicted = np.bincount(rows[:, PREDICTED].astype(int))
    common = [k for k in np.argsort(-predicted)[:8] if 0 < predicted[k] < len(rows)]
    classes = [Condition(PREDICTED, "=", float(k)) for k in common]
    bands = [Condition(SURENESS, "<=", rank) for rank in (0.3, 0.15, 0.5)]
    # A boundary that moves takes records from one side of itself.
    sides = [[each, bands[0]] for each in classes[:3]]
    conditions = classes + bands
    columns = np.argsort(-importances, kind="stable")[: FEATURE_SLICES // 2]
    # With few features each is cut finely, and with many each at least in half.
    ranks = (0.1, 0.3, 0.5, 0.7, 0.9) if len(columns) <= 12 else (0.25, 0.5, 0.75)
    for column in columns.tolist():
        conditions += _cuts(column, rows[:, column], bool(categorical[column]), ranks)
    slices: list[Rule] = [[], *sides, *([each] for each in conditions[:FEATURE_SLICES])]
    nodes = [rule for rule in node_rules(tree).values() if rule]
    return slices + nodes + earlier, min(len(slices), PAIRED_SLICES)


def _cuts(
    column: int, values: Array, categorical: bool, ranks: tuple[float, ...]
) -> list[Condition]:
    present = values[~np.isnan(values)]
    cuts = []
    if SMALLEST < 1 - len(present) / len(values) < 1:
        cuts.append(Condition(column, ">", float(LARGEST), missing=True))
    if categorical:
        codes, counts = np.unique(present, return_counts=True)
        common = [i for i in np.argsort(-counts)[:8] if SMALLEST < counts[i] / len(values) < 1]
        return cuts + [Condition(column, "=", float(codes[i])) for i in common]
    for rank in ranks if len(present) else ():
        value = float(np.clip(np.quantile(present, rank, method="lower"), -LARGEST, LARGEST))
        below = (present <= value).mean()
        if below == 1 and (present < value).any():
            value = float(present[present < value].max())
            below = (present <= value).mean()
        cuts += [Condition(column, "<=", value)] * bool(below <= 0.6)
        cuts += [Condition(column, ">", value)] * bool(0.4 <= below < 1)
    return list(dict.fromkeys(cuts))

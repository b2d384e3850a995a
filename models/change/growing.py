"""Fit trees with scikit-learn, and keep only their arrays."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np

from leafwatch.models.change.trees import AT_MOST, AT_MOST_OR_MISSING, EQUAL, Trees
from leafwatch.schemas.arrays import Array

CATEGORIES_A_COLUMN = 32
INDICATORS = 400
# scikit-learn refuses infinities, and adds up float32 values to look for them.
LARGEST = np.float32(1e30)


class Design(msgspec.Struct):
    """Rows as scikit-learn wants them: numbers, then an indicator for each common category."""

    numbers: int
    # The column that each input comes from, and the category that it indicates.
    columns: Array
    codes: Array

    @classmethod
    def of(cls, rows: Array, categorical: Array) -> Self:
        columns = np.flatnonzero(~categorical).tolist()
        codes = [np.nan] * len(columns)
        most = int(np.clip(INDICATORS // max(categorical.sum(), 1), 2, CATEGORIES_A_COLUMN))
        for column in np.flatnonzero(categorical).tolist():
            values, counts = np.unique(rows[:, column], return_counts=True)
            common = values[np.argsort(-counts, kind="stable")[:most]]
            columns += [column] * len(common)
            codes += common.tolist()
        numbers = int((~categorical).sum())
        return cls(numbers, np.array(columns, np.int32), np.array(codes, np.float32))

    def matrix(self, rows: Array) -> Array:
        matrix: Array = np.clip(rows[:, self.columns], -LARGEST, LARGEST)
        found, codes = matrix[:, self.numbers :], self.codes[self.numbers :]
        found[:] = (found == codes) | (np.isnan(found) & np.isnan(codes))
        return matrix

    def trees(self, fitted: Sequence[Any]) -> Trees:
        """Translate estimators fitted on `matrix` into trees over raw rows."""
        parts, splits, leaves = [], 0, 0
        for estimator in fitted:
            parts.append(self._translate(estimator.tree_, splits, leaves))
            splits += estimator.tree_.node_count - estimator.tree_.n_leaves
            leaves += estimator.tree_.n_leaves
        return Trees(*map(np.concatenate, zip(*parts, strict=True)))

    def _translate(self, tree: Any, splits: int, leaves: int) -> tuple[Array, ...]:
        inner = tree.children_left >= 0
        names = np.where(inner, splits + np.cumsum(inner) - 1, ~(leaves + np.cumsum(~inner) - 1))
        names = names.astype(np.int32)
        children = names[np.column_stack([tree.children_left, tree.children_right])[inner]]
        feature, threshold = tree.feature[inner], tree.threshold[inner]
        values = np.minimum(threshold, LARGEST).astype(np.float32)
        # Rounding a midpoint up would send the value above it to the wrong side.
        values = np.where(values > threshold, np.nextafter(values, -LARGEST), values)
        tests = np.where(tree.missing_go_to_left[inner], AT_MOST_OR_MISSING, AT_MOST)

        indicator = feature >= self.numbers
        of_missing = indicator & np.isnan(self.codes[feature])
        of_category = indicator & ~of_missing
        values[of_missing], tests[of_missing] = LARGEST, AT_MOST
        values[of_category], tests[of_category] = self.codes[feature[of_category]], EQUAL
        children[of_category] = children[of_category, ::-1]
        return names[:1], self.columns[feature], values, tests.astype(np.uint8), children

"""Live accuracy: what the model expects of each leaf, corrected by how it did on audits."""

import math

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.pool import Pool, confidences
from leafwatch.models.change.unrest import Unrest
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Interval, Watched, Window

KEPT = 600
# An audit weighs 1/e after as many records as it takes to make this many.
MEMORY = 80
# The model's own confidence counts for this many audits in the estimate, and none in its interval.
TRUST = 10
Z = 1.96
# Windows come without end, so one model is called better only far beyond chance.
Z_BETTER = 3.0
OWN, WATCHED = 0, 1
_COLUMNS = ("serials", "positions", "chances", "right", "confidences")


class Audits(msgspec.Struct):
    """The newest audits. `right` and `confidences` have a column for each model."""

    serials: Array = msgspec.field(default_factory=lambda: np.zeros(0, np.int64))
    positions: Array = msgspec.field(default_factory=lambda: np.zeros(0))
    chances: Array = msgspec.field(default_factory=lambda: np.zeros(0))
    # 1 if right, 0 if wrong, NaN if that model said nothing.
    right: Array = msgspec.field(default_factory=lambda: np.zeros((0, 2)))
    confidences: Array = msgspec.field(default_factory=lambda: np.zeros((0, 2)))
    unrest: Unrest = msgspec.field(default_factory=Unrest)

    def add(self, answers: Answers) -> None:
        seen = answers.examples
        self.unrest.add(((seen.decisions == answers.labels) - confidences(seen))[answers.asked])
        if not (audited := answers.asked & ~np.isnan(answers.chances)).any():
            return
        said = np.column_stack([seen.decisions, seen.watched])
        right = np.where(said < 0, np.nan, said == answers.labels[:, None])
        sure = np.column_stack([confidences(seen), seen.watched_confidence])
        new = (answers.serials, seen.positions, answers.chances, right, sure)
        for name, column in zip(_COLUMNS, new, strict=True):
            setattr(self, name, np.concatenate([getattr(self, name), column[audited]])[-KEPT:])

    def keep(self, chosen: Array) -> None:
        for name in _COLUMNS:
            setattr(self, name, getattr(self, name)[chosen])

    def retract(self, serials: Array) -> None:
        self.keep(~np.isin(self.serials, serials))

    def estimate(
        self, window: Window, pool: Pool, tree: LeafTree
    ) -> tuple[Interval | None, Watched | None]:
        """The accuracy of the served model in `window`, and of the watched one."""
        unrest = self.unrest.close(window)
        if not len(self.serials) or not pool.added:
            return None, None
        slots = pool.newest(max(window.records, 200))
        strata = np.ones(len(slots))
        if window.tree == tree.reference.tree:
            leaves = tree.leaves(pool.rows[slots])
            # Half a record keeps leaves that this window missed from emptying the sample.
            strata = (np.array(window.leaves)[leaves] + 0.5) / np.bincount(leaves)[leaves]
        weights = self._weights()
        own, watched = (
            self._accuracy(model, weights, pool.confidences[slots, model], strata, window, unrest)
            for model in (OWN, WATCHED)
        )
        return own, self._compare(watched, weights) if watched else None

    def _weights(self) -> Array:
        ordinary = np.quantile(self.chances, 0.25)
        ages = self.positions.max() - self.positions
        weights: Array = np.exp(-ages * ordinary / MEMORY) / self.chances
        return weights

    def _accuracy(
        self, model: int, weights: Array, sure: Array, strata: Array, window: Window, unrest: float
    ) -> Interval | None:
        said = ~np.isnan(self.right[:, model]) & (weights > 1e-100)
        if not said.any():
            return None
        weights, right, claimed = (
            weights[said],
            self.right[said, model],
            self.confidences[said, model],
        )
        audits = float(weights.sum() ** 2 / (weights**2).sum())
        if np.isnan(sure).any() or np.isnan(claimed).any():
            measured = best = np.average(right, weights=weights)
        else:
            expected = np.average(sure, weights=strata)
            correction = np.average(right - claimed, weights=weights)
            measured = expected + correction
            # Nothing says that another model's confidence is calibrated.
            best = expected + correction * audits / (audits + TRUST * (model == OWN))
        measured, best = np.clip([measured, best], 0, 1).tolist()
        # The window's own accuracy varies too, like one more sample.
        centre, reach = _wilson(measured, 1 / (1 / audits + 1 / window.records))
        reach = math.hypot(reach, Z * unrest)
        low, high = max(0.0, min(best, centre - reach)), min(1.0, max(best, centre + reach))
        # With hardly an error among the audits, a window without any is quite possible.
        return Interval(best, low, 1.0 if audits * (1 - measured) < 1.5 else high)

    def _compare(self, watched: Interval, weights: Array) -> Watched:
        both = ~np.isnan(self.right[:, WATCHED])
        leads = weights[both] * (self.right[both, OWN] - self.right[both, WATCHED])
        outdone = bool(leads.sum() > Z_BETTER * np.sqrt((leads**2).sum()))
        summary = (
            f"The watched model is right on about {watched.value:.0%} of records "
            f"({watched.low:.0%} to {watched.high:.0%})"
        )
        if outdone:
            lead = 100 * leads.sum() / weights[both].sum()
            summary += f"; leafwatch's own model would do better, by about {lead:.0f} points"
        return Watched(watched, outdone, f"{summary}.")


def _wilson(share: float, count: float) -> tuple[float, float]:
    """The centre and half the width of Wilson's interval."""
    shrink = 1 + Z**2 / count
    reach = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    return (share + Z**2 / (2 * count)) / shrink, reach / shrink

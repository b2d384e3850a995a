"""Draws audits from the uniform candidates, each with a known chance."""

from collections.abc import Callable

import msgspec
import numpy as np

from leafwatch.models.change.pool import confidences
from leafwatch.models.change.rules import Rules, extended
from leafwatch.models.picks import Pick
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.drift import Suspicion
from leafwatch.schemas.queries import AUDIT
from leafwatch.schemas.settings import Settings

# The least weight of a record: the accuracy estimate needs doubtful ones too.
DOUBTFUL = 0.3
# A leaf with 16 times the records gets 8 times the audits.
SPREAD = 0.25
# Audits are what verdicts and the estimate rest on, so labellers should see them first.
PRIORITY, FOLLOW_UP_PRIORITY = 10.0, 20.0


class Auditor(msgspec.Struct):
    draws: int = 0
    suspects: Rules | None = None
    weights: list[float] = []

    def suspect(self, suspicion: Suspicion) -> None:
        count = min(len(suspicion.rules), len(suspicion.weights))
        self.suspects, self.weights = Rules.of(suspicion.rules[:count]), suspicion.weights[:count]

    def pick(
        self,
        candidates: Candidates,
        audits: int,
        expected: float,
        follow_ups: int,
        taken: Callable[[str], bool],
        settings: Settings,
    ) -> list[Pick]:
        """Draw ordinary `audits`, of which a round like this gets `expected`, and `follow_ups`."""
        uniform = np.flatnonzero(candidates.uniform)
        if not len(uniform):
            return []
        self.draws += 1
        rng = np.random.default_rng([settings.seed, self.draws])
        sample = candidates.examples
        sure = confidences(sample)[uniform].astype(float)
        ordinary = np.ones(len(uniform))
        if settings.policy == "leafwatch":
            leaves = candidates.leaves[uniform]
            ordinary = np.maximum(2 * sure - 1, DOUBTFUL) * np.bincount(leaves)[leaves] ** -SPREAD
        suspected = np.ones(len(uniform))
        if follow_ups:
            ranks = (np.lexsort((rng.random(len(sure)), sure)).argsort() + 0.5) / len(sure)
            rows = extended(sample.rows[uniform], sample.decisions[uniform], ranks)
            suspected = ordinary * self._odds(rows)

        by_chance = expected * ordinary / ordinary.sum() + follow_ups * suspected / suspected.sum()
        chances = np.clip(by_chance, 1e-9, 1) * len(uniform) / candidates.records
        picks: dict[int, Pick] = {}
        for count, weights, priority in (
            (follow_ups, suspected, FOLLOW_UP_PRIORITY),
            (audits, ordinary, PRIORITY),
        ):
            goal = len(picks) + count
            # Exponential clocks: the first to ring are a sample in proportion to the weights.
            for place in np.argsort(rng.exponential(size=len(weights)) / weights).tolist():
                if len(picks) == goal:
                    break
                index = int(uniform[place])
                if index not in picks and not taken(candidates.ids[index]):
                    picks[index] = Pick(candidates, index, AUDIT, priority, float(chances[place]))
        return list(picks.values())

    def _odds(self, rows: Array) -> Array:
        suspects, width = self.suspects, rows.shape[1]
        # A suspicion from before the last `train` may name columns that are gone.
        if suspects is None or (np.abs(suspects.columns) >= width).any():
            return np.ones(len(rows))
        odds: Array = np.exp(np.clip(suspects.met(rows) @ np.array(self.weights), -30, 30))
        return odds

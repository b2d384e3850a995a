"""Sending the next audits to where they will tell the most."""

import math

import msgspec
import numpy as np

from leafwatch.models.change.concept_test import ConceptTest, Evidence
from leafwatch.models.change.leaf_statistics import effect
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.pool import Pool
from leafwatch.models.change.rules import Rule, node_rules
from leafwatch.schemas.drift import DriftEvent, Suspicion

# The log odds in favour of a record that meets every rule, against one that meets none.
SHARP, BROAD = 16.0, 4.0
EXPLORING_LABELS = 8
# Follow-ups for each nat by which answers raise the test's level, and the most at once.
FOR_A_NAT, MOST = 4, 6
# The share of audits that find the level above the line while nothing changes.
ABOVE_THE_LINE = 0.12
# The line starts at the allowance of this many labels, and each audit moves it by up to this share.
FIRST_LINE, STEP = 25, 0.08


class Alertness(msgspec.Struct):
    """Follows up a surprising answer, and a level of the concept test that is unusually high.

    The line tracks a quantile of that level, so following up costs the same share on any stream.
    The evidence of a real change grows far faster than the line does.
    """

    line: float = 0.0

    def is_raised(self, test: ConceptTest) -> bool:
        return test.level > self.line > 0

    def adjust(self, test: ConceptTest, audits: int, allowance: float, eagerness: float) -> None:
        """Move the line after `audits`, each of which came with about this `allowance`."""
        self.line = self.line or FIRST_LINE * allowance
        miss = self.is_raised(test) - ABOVE_THE_LINE * eagerness
        self.line *= math.exp(STEP * min(audits, 10) * miss)

    def follow_up(
        self, test: ConceptTest, evidence: Evidence, surprise: float, audits: int, time: float
    ) -> list[DriftEvent]:
        """Ask about records like those whose answers raised the level by `surprise` nats."""
        labels = max(min(MOST, int(FOR_A_NAT * surprise)), 2 * audits * self.is_raised(test))
        if labels <= 0:
            return []
        among = np.asarray(evidence.inside[evidence.wrong].any(0) | (surprise <= 0.1))
        return [_suspicion(*test.suspects(among), SHARP, labels, time)]


def map_out(test: ConceptTest, labels: int, time: float) -> Suspicion:
    """Ask in and around a changed region, to find its edges."""
    return _suspicion(*test.suspects(), BROAD, labels, time)


def explore(tree: LeafTree, pool: Pool, time: float) -> Suspicion:
    """Ask in the leaves that have grown the most."""
    leaves = tree.leaves(pool.rows[pool.newest(1_000)])
    usual = tree.reference.shares
    growth = effect(np.bincount(leaves, minlength=len(usual)) / max(len(leaves), 1), usual)
    grown = [leaf for leaf in np.argsort(-growth)[:4].tolist() if growth[leaf] > 0]
    rules = node_rules(tree.splits)
    # No record is in two leaves, so the leaf that grew most has the whole weight to itself.
    weights = [round(float(SHARP / 2 * growth[leaf] / growth.max()), 3) for leaf in grown]
    return Suspicion(time, EXPLORING_LABELS, [rules[~leaf] for leaf in grown], weights)


def _suspicion(
    rules: list[Rule], weights: list[float], sharpness: float, labels: int, time: float
) -> Suspicion:
    scale = sharpness / max(sum(weights), 1e-9)
    return Suspicion(time, labels, rules, [round(scale * each, 3) for each in weights])

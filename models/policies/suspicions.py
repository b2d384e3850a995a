"""Sending the next audits to where they will tell the most."""

import math

import msgspec
import numpy as np

from leafwatch.models.change.concept_test import ConceptTest
from leafwatch.models.change.leaf_statistics import effect
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.pool import Pool
from leafwatch.models.change.rules import Rule, node_rules
from leafwatch.schemas.drift import DriftEvent, Suspicion

# The log odds in favour of a record that meets every rule, against one that meets none.
SHARP, BROAD = 10.0, 4.0
EXPLORING_LABELS = 8
# The share of audits that are followed up while nothing changes.
FOLLOWED_UP = 0.2
# The line starts at the allowance of this many labels, and each audit moves it by up to this share.
FIRST_LINE, STEP = 80, 0.08


class Alertness(msgspec.Struct):
    """The level of the concept test above which audits are followed up.

    It tracks a quantile of that level, so following up costs the same share on any stream. The
    evidence of a real change grows far faster than the line does.
    """

    line: float = 0.0

    def adjust(self, level: float, audits: int, unit: float, hunger: float) -> None:
        self.line = self.line or FIRST_LINE * unit
        wanted = FOLLOWED_UP * (1 - hunger / 2)
        self.line *= math.exp(STEP * min(audits, 10) * ((level > self.line) - wanted))


def confirm(test: ConceptTest, labels: int, time: float) -> list[DriftEvent]:
    """Ask about records like those that were surprisingly wrong."""
    return _suspicion(*test.suspects(), SHARP, labels, time)


def map_out(test: ConceptTest, labels: int, time: float) -> list[DriftEvent]:
    """Ask in and around a changed region, to find its edges."""
    return _suspicion(*test.suspects(), BROAD, labels, time)


def explore(tree: LeafTree, pool: Pool, time: float) -> list[DriftEvent]:
    """Ask in the leaves that have grown the most."""
    leaves = tree.leaves(pool.rows[pool.newest(1_000)])
    usual = tree.reference.shares
    growth = effect(np.bincount(leaves, minlength=len(usual)) / max(len(leaves), 1), usual)
    grown = [leaf for leaf in np.argsort(-growth)[:4].tolist() if growth[leaf] > 0]
    rules = node_rules(tree.splits)
    # No record is in two leaves, so each leaf gets the whole weight of its own growth.
    weights = (SHARP / 2 * growth[grown] / growth.max()).tolist() if grown else []
    return [Suspicion(time, EXPLORING_LABELS, [rules[~leaf] for leaf in grown], weights)]


def _suspicion(
    rules: list[Rule], weights: list[float], sharpness: float, labels: int, time: float
) -> list[DriftEvent]:
    if not labels:
        return []
    scale = sharpness / max(sum(weights), 1e-9)
    return [Suspicion(time, labels, rules, [round(scale * each, 3) for each in weights])]

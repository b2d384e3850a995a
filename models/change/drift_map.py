"""Where a concept changed, since when, and for what share of records."""

from typing import NamedTuple

import msgspec
import numpy as np

from leafwatch.models.change.concept_test import (
    FLIPS,
    ConceptTest,
    Evidence,
    flipped,
    likelihood_ratios,
)
from leafwatch.models.change.growing import LARGEST
from leafwatch.models.change.rules import SURENESS, Rule, meets, tidy
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Interval

MOST_REGIONS = 3
# In nats: what a further region, or a further condition, must explain beyond its prior.
PROOF = 3.0
_SHARES = np.linspace(0, 1, 201)[:-1] + 0.0025
_QUANTILES = np.linspace(0, 1, 101)[:-1] + 0.005


class Patch(NamedTuple):
    """A changed region, with the answers that lie in it and in no earlier one."""

    rule: Rule
    answers: Array


def onset(test: ConceptTest, evidence: Evidence) -> int:
    """The index of the answer from which on the likeliest region has most likely been changed."""
    region, flips = np.unravel_index((test.prior * test.statistics).argmax(), test.prior.shape)
    gains = _gains(test, evidence)[:, flips] * evidence.inside[:, region]
    since = gains[::-1].cumsum()[::-1]
    # Answers outside the region leave the sum as it is: the change began somewhere among them.
    return int(np.median(np.flatnonzero(since >= since.max() - 1e-9)))


def locate(test: ConceptTest, evidence: Evidence) -> list[Patch]:
    """The few regions that explain the errors best. There is always at least one."""
    gains = _gains(test, evidence)
    inside = evidence.inside.T.astype(np.float32)
    prior = np.log(test.regions.prior)[:, None] + _modesty(np.outer(test.regions.shares, FLIPS))
    left = np.ones(len(gains), bool)
    patches: list[Patch] = []
    while len(patches) < MOST_REGIONS:
        scores = (inside @ (gains * left[:, None]).astype(np.float32) + prior).max(1)
        if patches and scores.max() < PROOF:
            break
        rule = _sharpen(test.regions.rule(scores.argmax()), test, evidence.rows[left], gains[left])
        patches.append(Patch(rule, left & meets(rule, evidence.rows)))
        left &= ~patches[-1].answers
    return patches


def changed_share(
    evidence: Evidence, weights: Array, guessing: float, size: float, *, unlikely: bool = False
) -> Array:
    """Equally likely values of the share of changed records in a region of this size."""
    used = weights > 0
    # Unequal weights count for as many equal ones as would be as precise.
    weights = weights[used] * weights.sum() / max((weights**2).sum(), 1e-300)
    error = np.clip(evidence.error[used], 1e-3, guessing)[:, None]
    after = flipped(error, _SHARES, guessing)
    belief = weights @ np.log(np.where(evidence.wrong[used, None], after, 1 - after))
    belief += _modesty(size * _SHARES)
    if unlikely:
        # Where nothing was found, most changes leave records alone.
        belief -= 0.8 * np.log(_SHARES)
    belief = np.exp(belief - belief.max()).cumsum()
    shares: Array = np.interp(_QUANTILES, np.r_[0, belief / belief[-1]], np.linspace(0, 1, 201))
    return shares


def drift_rate(strata: list[tuple[float, float, Array]]) -> Interval:
    """cr, from each stratum's share of the stream, its labels and its `changed_share`."""
    rng = np.random.default_rng(0)
    draws = np.zeros(10 * len(_QUANTILES))
    for share, labels, values in strata:
        # The labels that placed a region's edges leave its size uncertain too.
        size = share ** rng.lognormal(0, 0.5 / np.sqrt(labels + 1), len(draws)) if share > 0 else 0
        draws += size * rng.permutation(np.tile(values, 10))
    low, middle, high = np.quantile(np.minimum(draws, 1), [0.025, 0.5, 0.975]).tolist()
    return Interval(middle, low, high)


def _modesty(drift: Array) -> Array:
    """The log prior of a drift rate. Follow-ups that are all wrong do not prove a large one."""
    return -2 * np.log1p(drift / 0.1)


def _gains(test: ConceptTest, evidence: Evidence) -> Array:
    """Each answer's log likelihood ratio, as [answers, flips]."""
    wrong, error = evidence.wrong[:, None], evidence.cautious[:, None]
    gains: Array = np.log(likelihood_ratios(wrong, error, FLIPS, test.model.guessing))
    return gains


def _sharpen(rule: Rule, test: ConceptTest, rows: Array, gains: Array) -> Rule:
    """Move thresholds to where the answers put them, and drop or add a condition if they ask."""

    def score(rule: Rule) -> float:
        prior = _modesty(test.share(rule) * FLIPS)
        return float((gains[meets(rule, rows)].sum(0) + prior).max())

    slices = test.regions.rules.met(rows)
    single = [len(each) == 1 for each in test.regions.slices]
    for _ in range(2):
        for index in range(len(rule)):
            rule = _move(rule, index, rows, gains)
        for condition in list(rule):
            shorter = [each for each in rule if each is not condition]
            rule = shorter if score(shorter) > score(rule) - 0.5 else rule
        narrowed = ((slices & meets(rule, rows)[:, None]).T @ gains).max(1) * single
        longer = tidy(rule + test.regions.slices[narrowed.argmax()])
        if narrowed.max() > 0 and score(longer) > score(rule) + PROOF + 1:
            rule = longer
    return rule


def _move(rule: Rule, index: int, rows: Array, gains: Array) -> Rule:
    condition, others = rule[index], rule[:index] + rule[index + 1 :]
    if condition.test in ("=", "!=") or condition.value >= LARGEST:
        return rule
    chosen = meets(others, rows) & np.isfinite(rows[:, condition.column])
    values, which = np.unique(rows[chosen, condition.column].astype(float), return_inverse=True)
    if len(values) < 2:
        return rule
    sums = np.zeros((len(values), gains.shape[1]))
    np.add.at(sums, which, gains[chosen])
    below = sums.cumsum(0)[:-1]
    scores = (below if condition.test == "<=" else sums.sum(0) - below).max(1)
    # The middle of the cuts that the answers allow, not the tightest of them.
    belief = np.exp(scores - scores.max()).cumsum()
    cut = int(np.searchsorted(belief, belief[-1] / 2))
    value = _roundest(values[cut], values[cut + 1])
    if condition.column == SURENESS:
        value = round(value, 2)
    return [*others[:index], msgspec.structs.replace(condition, value=value), *others[index:]]


def _roundest(low: float, high: float) -> float:
    """The shortest number that parts `low` from `high`."""
    candidates = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(2, 9))
    return next((value for value in candidates if low <= np.float32(value) < high), float(low))

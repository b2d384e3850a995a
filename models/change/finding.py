"""What the answers say about a change, and the verdict that tells people of it."""

import math
from typing import Literal, NamedTuple, Self

import msgspec
import numpy as np

from leafwatch.models.change.baseline import Baseline
from leafwatch.models.change.concept_test import ConceptTest
from leafwatch.models.change.drift_map import changed_share, drift_rate, locate
from leafwatch.models.change.labelled import Labelled
from leafwatch.models.change.movement import movements
from leafwatch.models.change.phrases import listed, percent
from leafwatch.models.change.rules import Rule, Rules, in_words
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Interval, Movement, Region
from leafwatch.schemas.message import ClassName

Sign = Literal["+", "-"]
# Traffic has moved towards the changed regions if they hold this many times as much of it.
TOWARDS = 1.15
# A region's old labels mislead if this share of its records has changed.
STALE = 0.35
# The share of all labels that may be expected to be discounted wrongly.
RISK = 0.025


class Changed(msgspec.Struct):
    rule: Rule
    labels: int
    # Equally likely values of the share of its records that changed class.
    shares: Array
    stale: bool


class Picture(NamedTuple):
    """A finding, set against the traffic before and now."""

    drift_rate: Interval
    regions: list[Region]
    features: list[Movement]
    # The log of how many times `TOWARDS` the changed records have multiplied, and its error.
    pull: float
    pull_error: float

    def sign(self, errors: float, margin: float = 0.0) -> Sign | None:
        if abs(self.pull) <= errors * self.pull_error + margin:
            return None
        return "+" if self.pull > 0 else "-"


class Finding(msgspec.Struct):
    regions: list[Changed]
    # The same for all other records.
    elsewhere: Array
    labels: int

    @classmethod
    def of(cls, test: ConceptTest, answers: Labelled, *, changed: bool) -> Self:
        """Sum up `answers`, looking for regions only if the test has found a change."""
        evidence, guessing = test.judge(answers), test.model.guessing
        left, regions = np.ones(len(answers), bool), []
        for patch in locate(test, evidence) if changed else []:
            size = test.share(patch.rule)
            shares = changed_share(evidence, _by_chance(answers, patch.answers), guessing, size)
            # The more labels would go, the surer it must be that they mislead.
            stale = bool((shares < STALE).mean() < min(0.2, RISK / max(size, 1e-9)))
            regions.append(Changed(patch.rule, int(patch.answers.sum()), shares, stale))
            left &= ~patch.answers
        weights = _by_chance(answers, left)
        # With no change found, a flat prior keeps the drift that is ruled out an honest bound.
        elsewhere = changed_share(evidence, weights, guessing, float(changed), unlikely=changed)
        return cls(regions, elsewhere, len(answers))

    @property
    def stale(self) -> list[Rule]:
        """The regions whose old labels now mislead."""
        return [each.rule for each in self.regions if each.stale]

    def picture(self, baseline: Baseline, traffic: Array, classes: list[ClassName]) -> Picture:
        usual, recent = (
            baseline.test.model.opinion(rows).rows for rows in (baseline.usual, traffic)
        )
        before, now = self._shares(usual), self._shares(recent if len(recent) else usual)
        changed = np.array([np.median(each.shares) for each in self.regions])
        texts = [in_words(each.rule, baseline.features, classes) for each in self.regions]
        counts = [each.labels for each in self.regions]
        regions = list(map(Region, texts, now.tolist(), before.tolist(), changed.tolist(), counts))
        strata = [
            (share, each.labels, each.shares) for share, each in zip(now, self.regions, strict=True)
        ]
        return Picture(
            drift_rate([*strata, (1 - now.sum(), math.inf, self.elsewhere)]),
            regions,
            movements(usual, recent, baseline.features, classes),
            math.log((changed @ now + 1e-4) / (changed @ before + 1e-4) / TOWARDS),
            math.sqrt(1 / (now.sum() * len(recent) + 1) + 1 / (before.sum() * len(usual) + 1)),
        )

    def _shares(self, rows: Array) -> Array:
        """Each region's share of the rows, counting a row for the first region that holds it."""
        met = Rules.of([each.rule for each in self.regions]).met(rows)
        shares: Array = (met & (met.cumsum(1) == 1)).mean(0)
        return shares


def sentence(case: str, sign: Sign | None, picture: Picture, labels: int) -> str:
    """One plain sentence."""
    rate = picture.drift_rate
    moved = f" ({listed(picture.features, 2)})" if picture.features else ""
    if case == "01":
        if rate.high > 0.5:
            return f"Traffic has shifted{moved}, and there are too few labels yet to say more."
        return (
            f"Traffic has shifted{moved}, but {labels} labels show no change of concept, and "
            f"rule out one in more than {percent(rate.high)} of records."
        )
    where = ", and where ".join(region.rule for region in picture.regions[:2])
    where = "throughout" if where == "all records" else f"mostly where {where}"
    traffic = {
        None: "and traffic has shifted too",
        "+": "and traffic has moved towards them",
        "-": "and traffic has shifted, though not towards them",
    }[sign]
    return (
        f"About {percent(rate.value)} of records ({percent(rate.low)} to {percent(rate.high)}) "
        f"now have another class, {where}, "
        + (f"{traffic}{moved}." if case == "11" else "while traffic looks as usual.")
    )


def _by_chance(answers: Labelled, used: Array) -> Array:
    """An audit stands for all the records it was drawn from, and any other answer for itself."""
    return np.where(used, 1 / np.nan_to_num(answers.chances, nan=1.0), 0.0)

"""Compares each window's histogram with its reference, and reports lasting shifts."""

from typing import NamedTuple

import msgspec
import numpy as np

from leafwatch.models.change import phrases
from leafwatch.models.change.fading import Fading
from leafwatch.models.change.false_alarms import SHIFT_SHARE, allowance
from leafwatch.models.change.incidents import Lifecycle
from leafwatch.models.change.leaf_statistics import (
    effect,
    ls,
    ls_threshold,
    moved,
    ps,
    ps_threshold,
    wander_limit,
)
from leafwatch.models.change.side_watches import DeadLetterWatch, RareClassWatch, surging
from leafwatch.models.stand_ins import counts_of
from leafwatch.models.windows import Merged
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent, Incident, Movement, Window
from leafwatch.schemas.histograms import Tally
from leafwatch.schemas.settings import Settings

# In records. The short view sees a large shift at once, and the long one a small shift in time.
MEMORIES = (300, 3_000)
# PS, LS, single leaves and feature rates in each view, and rare classes.
_TESTS = 4 * len(MEMORIES) + 1
# A rate must move this much in Cohen's h: from 0 to 0.25%, or from 50% to 55%.
TRIVIAL_RATE = 0.1
# An open shift is over once its statistics are under this share of their thresholds.
RELEASE = 0.8
FEATURES_NAMED = 10


class Reading(NamedTuple):
    """One view of the stream against the reference."""

    leaves: Array
    ps: float
    ls: float
    ps_threshold: float
    ls_threshold: float
    surge: bool
    features: list[Movement]

    def exceeds(self, level: float) -> bool:
        passed = self.ps > level * self.ps_threshold or self.ls > level * self.ls_threshold
        return passed or self.surge or bool(self.features)


class ShiftWatch(msgspec.Struct):
    tree: int = -1
    # Each holds the leaves, then each feature's missing values, then its new categories.
    views: list[Fading] = []
    shift: Lifecycle = msgspec.field(default_factory=lambda: Lifecycle("shift"))
    # The leaves' shares when the shift was last reported, and the features named so far.
    reported: Array | None = None
    named: list[str] = []
    dead_letters: DeadLetterWatch = msgspec.field(default_factory=DeadLetterWatch)
    rare_classes: RareClassWatch = msgspec.field(default_factory=RareClassWatch)

    def review(self, window: Merged, settings: Settings) -> list[DriftEvent]:
        """The window's own event, then what it does to incidents."""
        incidents = self.dead_letters.review(window)
        tally = window.tally
        if tally is None or not (counted := int(tally.leaves.sum())):
            return [*incidents]
        allowed = allowance(window.records, window.end - window.start, 1, settings)
        chance = SHIFT_SHARE * allowed / _TESTS
        counts = counts_of(tally) + (0 if window.imputed is None else window.imputed)
        counts = counts * (counted / counts[: len(tally.leaves)].sum())
        own = _read(counts / counted, counted, tally, chance)
        if tally.reference.tree != self.tree:
            incidents += self._renew(tally.reference.tree, window.end)
        if window.complete:
            for view in self.views:
                view.add(counts, counted)
            readings = [_read(view.shares, view.records, tally, chance) for view in self.views]
            incidents += self._follow(readings, window.end)
            if window.imputed is None:
                incidents += self.rare_classes.review(tally, window.end, chance)
        return [_event(window, tally, own), *incidents]

    def _renew(self, tree: int, time: float) -> list[Incident]:
        closed = self.shift.close(time, "The shifted traffic is the new reference.", self.tree)
        self.tree, self.reported, self.views = tree, None, [Fading(memory) for memory in MEMORIES]
        return closed

    def _follow(self, readings: list[Reading], time: float) -> list[Incident]:
        reading = next((each for each in readings if each.exceeds(1)), readings[0])
        names = [f"{each.measure}:{each.name}" for each in reading.features]
        # The long view still remembers a shift that is over, so only the short one brings news.
        short = readings[0]
        away = self.reported is not None and ps(short.leaves, self.reported) > short.ps_threshold
        news = (away and short.exceeds(1)) or not set(names) <= set(self.named)
        calm = not any(each.exceeds(RELEASE) for each in readings)
        if not self.shift.step(raised=reading.exceeds(1), calm=calm, news=news):
            return []
        if self.shift.is_over:
            return self.shift.close(time, "Traffic is back to its usual mix.", self.tree)
        again = self.shift.id is not None
        self.reported, self.named = short.leaves, sorted({*names, *(self.named * again)})
        summary = (
            f"Traffic has shifted{' again' * again}: PS is {reading.ps:.1%} (threshold "
            f"{reading.ps_threshold:.1%}) and LS {reading.ls:.1%} ({reading.ls_threshold:.1%})"
        )
        if reading.features:
            summary += f"; {phrases.listed(reading.features)}"
        elif reading.surge and reading.ps <= reading.ps_threshold:
            summary += "; a small leaf has more than doubled"
        return [self.shift.report(time, f"{summary}.", reading.features, self.tree)]


def _read(shares: Array, records: float, tally: Tally, chance: float) -> Reading:
    reference = tally.reference
    leaves, rates = np.split(shares, [len(reference.shares)])
    # Single shares stray with the rest of an autocorrelated stream.
    stray = 2 * wander_limit(reference, chance)
    surge = surging(leaves, records, reference.shares, reference.records, chance)
    usual = np.concatenate([reference.missing, reference.unseen])
    width = len(reference.features)
    sizes = effect(rates, usual)
    sizes[:width] = np.abs(sizes[:width])
    unusual = sizes > TRIVIAL_RATE + stray * (usual > 0)
    if unusual.any():
        unusual &= moved(rates, records, usual, reference.records, chance)
    features = []
    for index in sorted(np.flatnonzero(unusual), key=lambda i: -sizes[i])[:FEATURES_NAMED]:
        name, before, now = reference.features[index % width], usual[index], rates[index]
        features.append(
            phrases.missing_rate(name, float(before), float(now))
            if index < width
            else phrases.new_categories(
                name, float(before), float(now), tally.new_values.get(name, [])
            )
        )
    return Reading(
        leaves,
        ps(leaves, reference.shares),
        ls(leaves, reference.shares, reference.errors),
        ps_threshold(reference, records, chance),
        ls_threshold(reference, records, chance),
        bool((effect(leaves[surge], reference.shares[surge]) > TRIVIAL_RATE + stray).any()),
        features,
    )


def _event(window: Merged, tally: Tally, reading: Reading) -> Window:
    predicted = (tally.predicted / tally.predicted.sum()).tolist()
    return Window(
        time=window.end,
        start=window.start,
        records=window.records,
        tree=tally.reference.tree,
        ps=100 * reading.ps,
        ls=100 * reading.ls,
        ps_threshold=100 * reading.ps_threshold,
        ls_threshold=100 * reading.ls_threshold,
        leaves=tally.leaves.tolist(),
        class_shares=dict(zip(map(str, tally.classes), predicted, strict=True)),
        dead_letters=window.dead_letters,
        absent=window.absent,
        late=window.late,
        tombstones=window.tombstones,
        features=reading.features,
    )

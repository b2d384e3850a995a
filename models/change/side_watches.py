"""Two conditions that leaf statistics cannot see: dead letters, and a rare class that grows."""

import msgspec
import numpy as np

from leafwatch.models.change import phrases
from leafwatch.models.change.fading import Fading
from leafwatch.models.change.incidents import Lifecycle
from leafwatch.models.change.leaf_statistics import effect, moved
from leafwatch.models.windows import Merged
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Incident
from leafwatch.schemas.histograms import Tally

# So that one bad record in a quiet window is not "most records".
FEWEST_DEAD_LETTERS = 5
RARE = 0.05
GROWTH = 2.0
TRIVIAL_EFFECT = 0.07


def surging(recent: Array, records: float, usual: Array, known: float, chance: float) -> Array:
    """Which shares have at least doubled, by more than chance and more than a trifle."""
    grown: Array = (recent > GROWTH * usual) & (effect(recent, usual) > TRIVIAL_EFFECT)
    return grown & moved(recent, records, usual, known, chance) if grown.any() else grown


class DeadLetterWatch(msgspec.Struct):
    recent: Fading = msgspec.field(default_factory=lambda: Fading(20))
    incident: Lifecycle = msgspec.field(default_factory=lambda: Lifecycle("dead-letters"))

    def review(self, window: Merged) -> list[Incident]:
        if not (records := window.records + window.dead_letters):
            return []
        self.recent.add(np.array([window.dead_letters]), records)
        share = float(self.recent.shares[0])
        most = share > 0.5 and self.recent.counts[0] >= FEWEST_DEAD_LETTERS
        if not self.incident.step(raised=bool(most), calm=share < 0.25):
            return []
        if self.incident.is_over:
            return self.incident.close(window.end, "Most records are being classified again.")
        summary = (
            f"{phrases.percent(share)} of records cannot be read and get no prediction: a producer "
            "may have changed its format. Each dead letter gives its reason."
        )
        return [self.incident.report(window.end, summary, [])]


class RareClassWatch(msgspec.Struct):
    """Compares each rare class's share of predictions with its long-run share."""

    recent: Fading = msgspec.field(default_factory=lambda: Fading(2_000))
    usual: Fading = msgspec.field(default_factory=lambda: Fading(100_000))
    incident: Lifecycle = msgspec.field(default_factory=lambda: Lifecycle("class-share"))
    # The names of the classes that the open incident has told of.
    told: list[str] = []

    def review(self, tally: Tally, time: float, chance: float) -> list[Incident]:
        records = int(tally.predicted.sum())
        self.recent.add(tally.predicted, records)
        if not self.usual.weight:
            self.usual.add(tally.predicted, records)
        self.usual.add(0 * self.recent.counts, 0)
        now, usual = self.recent.shares, self.usual.shares
        grown = (usual < RARE) & surging(
            now, self.recent.records, usual, self.usual.records, chance
        )
        self.usual.add(tally.predicted, records)
        classes = [
            phrases.class_share(str(tally.classes[k]), float(usual[k]), float(now[k]))
            for k in np.flatnonzero(grown[: len(tally.classes)])
        ]
        names = [each.name for each in classes]
        news = not set(names) <= set(self.told)
        if not self.incident.step(raised=bool(classes), calm=not classes, news=news):
            return []
        if self.incident.is_over:
            self.told = []
            return self.incident.close(time, "No rare class is far above its long-run share now.")
        self.told = sorted({*self.told, *names})
        return [
            self.incident.report(time, f"A rare class grew: {phrases.listed(classes)}.", classes)
        ]

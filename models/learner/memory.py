"""Every label that the learner keeps, in the order of the stream."""

from typing import Self

import msgspec
import numpy as np

from leafwatch.models.hashing import draws
from leafwatch.models.learner.fitting.lessons import Lessons, inclusion, rarity, recency
from leafwatch.models.learner.serving.encoding import Encoding
from leafwatch.schemas.arrays import Array

# The most rows of history, and the most later labels. Wide rows are bounded by their cells.
MOST_LABELS = 50_000
MOST_CELLS = 8_000_000
# Fifty rows of history age a label as much as one later label does.
HISTORY_AGE = 0.02
# What all the labels that verdicts have discounted count for, together.
DISCOUNTED = 0.5


def capacity(features: int) -> int:
    return min(MOST_LABELS, MOST_CELLS // max(1, features))


def sample_history(
    labels: Array, features: int, whole: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Which rows to keep, the last `whole` among them, and the mass of each that is kept."""
    older = labels[: len(labels) - whole]
    chances = inclusion(rarity(older, np.ones(len(older))), capacity(features) - whole)
    kept = np.r_[random.random(len(older)) < chances, np.ones(whole, bool)]
    return kept, np.r_[chances.min() / chances, np.ones(whole)][kept]


class Memory(msgspec.Struct):
    rows: Array
    # float16
    contexts: Array
    labels: Array
    positions: Array
    # -1 for the history.
    serials: Array
    # Below 1 where a sample of a long history favoured the label's class.
    mass: Array
    asked: Array
    # The class that it is learned as, or -1 if a verdict has discounted it.
    taught: Array
    # What was taught before the latest change, and whether that change's verdict covered it.
    formerly: Array
    lost: Array
    # The number of the change that first discounted it, or 0.
    eras: Array

    @classmethod
    def of(
        cls,
        rows: Array,
        contexts: Array,
        labels: Array,
        positions: Array,
        serials: Array | int = -1,
        asked: Array | bool = True,
        mass: Array | float = 1.0,
    ) -> Self:
        count = len(rows)
        return cls(
            rows,
            contexts.astype(np.float16),
            labels.astype(np.int32),
            positions,
            np.full(count, serials, np.int64),
            np.full(count, mass, np.float32),
            np.full(count, asked, bool),
            labels.astype(np.int32),
            labels.astype(np.int32),
            np.zeros(count, bool),
            np.zeros(count, np.int32),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: Array | slice) -> Self:
        return type(self)(*(column[chosen] for column in msgspec.structs.astuple(self)))

    def joined(self, other: Self) -> Self:
        """With `other` in its place in time. Past the capacity, the oldest bought labels go."""
        other = other.take(np.argsort(other.positions, kind="stable"))
        first = np.searchsorted(self.positions, other.positions[0], "right")
        # Answers are mostly recent, so only the end needs sorting.
        order = np.argsort(np.r_[self.positions[first:], other.positions], kind="stable")
        pairs = zip(*map(msgspec.structs.astuple, (self, other)), strict=True)
        whole = type(self)(
            *(np.concatenate([a[:first], np.concatenate([a[first:], b])[order]]) for a, b in pairs)
        )
        bought, most = np.flatnonzero(whole.serials >= 0), capacity(self.rows.shape[1])
        if len(bought) <= most:
            return whole
        # Dropping a tenth at once keeps this rare. A rare class's labels go last.
        rare = rarity(whole.labels[bought], whole.mass[bought]) > 2
        worth = np.arange(len(bought)) + len(bought) * rare
        dropped = bought[np.argsort(worth)[: len(bought) - int(0.9 * most)]]
        return whole.take(np.delete(np.arange(len(whole)), dropped))

    def trust(self) -> Array:
        discounted = self.taught < 0
        trust = np.where(discounted, DISCOUNTED / (discounted.sum() + 50), 1.0)
        if not self.asked.all():
            # Unasked labels may all be of one class, so they add at most half to its odds.
            asked, unasked = (np.bincount(self.labels, m) for m in (self.asked, ~self.asked))
            shares = (asked + 5) / (asked.sum() + 5)
            others = len(self) - asked - unasked
            allowed = 1.5 * others * shares / np.maximum(1 - shares, 1e-9) - asked + 10
            share = np.clip(allowed / np.maximum(unasked, 1), 0.01, 1)
            trust *= np.where(self.asked, 1, share[self.labels])
        relative: Array = trust / trust.max()
        return relative

    def lessons(
        self, encoding: Encoding, classes: int, size: int, power: float, random: np.random.Generator
    ) -> Lessons:
        """About `size` labels, drawn by their recency to that `power`."""
        history, trust = self.serials < 0, self.trust()
        taught = np.where(self.taught < 0, self.labels, self.taught)
        # Discounted labels age no others, so a concept that is recalled is recent again.
        steps = np.where(history, HISTORY_AGE, 1.0) * trust
        ages = (steps.sum() - np.cumsum(steps)).clip(0).astype(np.float32)
        weights = trust * self.mass * (recency(ages, history, power) if power else 1)
        chances = inclusion(weights * rarity(taught, weights), size)
        kept = np.flatnonzero(random.random(len(self)) < chances)
        return Lessons(
            encoding.restore(self.rows[kept], self.contexts[kept]),
            taught[kept],
            classes,
            ages[kept],
            history[kept],
            trust[kept].astype(np.float32),
            (self.mass[kept] / chances[kept]).astype(np.float32),
            draws(self.positions[kept].astype(np.int64), 0),
        )

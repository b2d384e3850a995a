"""A concept and a distribution, and ways to change either by a known amount."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from leafwatch.scenarios.families import Columns, Family
from leafwatch.schemas.arrays import Array

Measure = Callable[[Columns], Array]
# The share of labels that are drawn at random, wherever the record lies.
NOISE = 0.03


def everything(columns: Columns) -> Array:
    return np.ones(len(next(iter(columns.values()))))


@dataclass(frozen=True)
class World:
    family: Family
    scores: Measure
    # The chance that a record drawn from the family reaches the stream.
    traffic: Measure = everything

    def concept(self, columns: Columns) -> Array:
        classes: Array = self.scores(columns).argmax(1)
        return classes

    def error(self, columns: Columns) -> Array:
        """The chance that each record's label differs from its concept."""
        scores = self.scores(columns)
        top = 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)
        error: Array = 1 - (1 - NOISE) * top - NOISE / scores.shape[1]
        return error

    def records(self, rng: np.random.Generator, count: int) -> Columns:
        parts: list[Columns] = []
        found = 0
        while found < count or not parts:
            drawn = self.family.draw(rng, count + 1_000)
            kept = rng.random(count + 1_000) < self.traffic(drawn)
            parts.append({name: column[kept] for name, column in drawn.items()})
            found += kept.sum()
        return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}

    def labels(self, rng: np.random.Generator, columns: Columns) -> Array:
        scores = self.scores(columns)
        count, classes = scores.shape
        drawn = (scores + rng.gumbel(size=scores.shape)).argmax(1)
        noisy = rng.random(count) < NOISE
        labels: Array = np.where(noisy, rng.integers(classes, size=count), drawn)
        return labels

    def with_region_changed(
        self, sample: Columns, first: str, second: str, rate: float, rank: int
    ) -> tuple[Self, str]:
        """Give other classes to a box in two fields that holds `rate` of the sample."""
        test: Callable[[Array, Any], Array]
        if sample[first].dtype.kind == "U":
            values, counts = np.unique(sample[first], return_counts=True)
            value, test, text = values[np.argsort(-counts, kind="stable")[rank]], np.equal, "="
        else:
            value, test, text = _round(np.quantile(sample[first], 1 - rate**0.5)), np.greater, ">"
        within = test(sample[first], value)
        if within.mean() < rate:
            raise ValueError(f"{first} {text} {value} holds less than {rate:.0%} of the records")
        least = _round(np.quantile(sample[second][within], 1 - rate / within.mean()))

        def scores(columns: Columns) -> Array:
            old = self.scores(columns)
            inside = test(columns[first], value) & (columns[second] > least)
            return np.where(inside[:, None], np.roll(old, 1, axis=1), old)

        return replace(self, scores=scores), f"{first} {text} {value} and {second} > {least:g}"

    def with_boundary_moved(self, sample: Columns, field: str, rate: float) -> tuple[Self, str]:
        """Favour every second class, the more so as `field` grows, until `rate` change class."""
        rank, before = _ranker(sample[field]), self.concept(sample)
        favoured = np.arange(len(self.family.classes)) % 2

        def scores(by: float) -> Measure:
            return lambda c: self.scores(c) + by * np.outer(rank(c[field]), favoured)

        by = _solve(lambda by: (scores(by)(sample).argmax(1) != before).mean(), rate, 60)
        return replace(self, scores=scores(by)), f"near the boundary, mostly where {field} is high"

    def with_harder_traffic(self, sample: Columns, field: str, factor: float) -> Self:
        """Lean towards high `field`, and towards hard records until the error grows by `factor`."""
        lean = _lean(sample, field)

        def traffic(by: float) -> Measure:
            return lambda c: lean(c) * np.exp(by * (np.minimum(self.error(c), 0.4) - 0.4))

        errors = self.error(sample)
        wanted = factor * errors.mean()
        by = _solve(lambda by: np.average(errors, weights=traffic(by)(sample)), wanted, 8)
        return replace(self, traffic=traffic(by))

    def with_traffic_moved(self, sample: Columns, field: str, old: Self, factor: float) -> Self:
        """Lean towards low `field`, and make changed records `factor` times as common."""
        lean = _lean(sample, field, high=False)

        def changed(columns: Columns) -> Array:
            differ: Array = self.concept(columns) != old.concept(columns)
            return differ

        plain = self.family.draw(np.random.default_rng(0), len(sample[field]))
        now = np.average(changed(plain), weights=lean(plain))
        wanted = min(factor * changed(sample).mean(), 0.9)
        odds = wanted / (1 - wanted) * (1 - now) / now
        return replace(self, traffic=lambda c: lean(c) * odds ** changed(c) / max(odds, 1))


def _ranker(values: Array) -> Callable[[Array], Array]:
    shares = np.linspace(0, 1, 21)
    quantiles = np.quantile(values, shares)
    return lambda column: np.interp(column, quantiles, shares)


def _lean(sample: Columns, field: str, *, high: bool = True) -> Measure:
    rank = _ranker(sample[field])
    return lambda c: np.exp(-2.5 * (1 - rank(c[field]) if high else rank(c[field])))


def _solve(rising: Callable[[float], float], target: float, most: float) -> float:
    low, high = 0.0, most
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return high


def _round(value: float) -> float:
    return float(f"{value:.3g}")

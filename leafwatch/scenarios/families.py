"""Families of concept: how records are drawn, and how strongly each speaks for each class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leafwatch.schemas.arrays import Array

Columns = dict[str, Array]


@dataclass(frozen=True)
class Family:
    classes: list[str]
    draw: Callable[[np.random.Generator, int], Columns]
    # [records, classes] log odds. The concept is the highest, and labels are drawn from all.
    scores: Callable[[Columns], Array]
    # The fields that changes are built from: at least three, and two of them numbers.
    levers: list[str]


def payments(_: np.random.Generator) -> Family:
    """Card payments with readable fields, three of them not numbers."""

    def draw(rng: np.random.Generator, n: int) -> Columns:
        return {
            "amount": rng.lognormal(4.4, 1.0, n).round(2),
            "country": rng.choice(["DE", "FR", "US", "GB", "BR"], n, p=[0.3, 0.25, 0.25, 0.1, 0.1]),
            "merchant": rng.choice(["grocery", "travel", "electronics", "games"], n),
            "account_days": rng.gamma(2.0, 300.0, n).round(),
            "distance_km": rng.lognormal(2.5, 1.2, n).round(1),
            "card_present": rng.random(n) < 0.6,
        }

    def scores(c: Columns) -> Array:
        risk = (
            1.2 * (np.log(c["amount"]) - 4.4)
            + 0.7 * (np.log1p(c["distance_km"]) - 2.6)
            - np.minimum(c["account_days"], 900) / 400
            + 1.0 * np.isin(c["merchant"], ["electronics", "games"]) * ~c["card_present"]
            + 0.6 * (c["country"] == "US")
        )
        return _two_classes(4 * (risk + 0.2))

    return Family(
        ["approve", "review"], draw, scores, ["country", "amount", "account_days", "distance_km"]
    )


def hyperplane(rng: np.random.Generator) -> Family:
    """An oblique boundary through eight uniform numbers."""
    weights = rng.uniform(0.5, 1.5, 8) * rng.choice([-1, 1], 8)
    weights *= 18 / np.linalg.norm(weights)
    return Family(
        ["no", "yes"],
        lambda rng, n: _named(rng.random((n, 8))),
        lambda c: _two_classes((_matrix(c) - 0.5) @ weights),
        [f"x{i}" for i in np.argsort(-np.abs(weights))[:4]],
    )


def waves(rng: np.random.Generator) -> Family:
    """A curved boundary in three of six numbers."""
    phase = rng.uniform(0, 2 * np.pi)

    def scores(c: Columns) -> Array:
        curve = 0.25 * np.sin(7 * c["x0"] + phase) + 0.4 * (c["x2"] - 0.5)
        return _two_classes(20 * (c["x1"] - 0.5 - curve))

    return Family(
        ["below", "above"], lambda rng, n: _named(rng.random((n, 6))), scores, ["x0", "x1", "x2"]
    )


def clusters(rng: np.random.Generator) -> Family:
    """Five classes, each two overlapping clouds in six dimensions."""
    centres = rng.normal(0, 1.4, (10, 6))

    def draw(rng: np.random.Generator, n: int) -> Columns:
        return _named(centres[rng.integers(10, size=n)] + rng.normal(size=(n, 6)))

    def scores(c: Columns) -> Array:
        nearness = _matrix(c) @ centres.T - (centres**2).sum(1) / 2
        both: Array = np.logaddexp(nearness[:, :5], nearness[:, 5:])
        return both

    return Family(list("ABCDE"), draw, scores, [f"x{i}" for i in np.argsort(-centres.std(0))[:4]])


def _named(matrix: Array) -> Columns:
    return {f"x{i}": column for i, column in enumerate(matrix.round(4).T)}


def _matrix(columns: Columns) -> Array:
    return np.column_stack(list(columns.values()))


def _two_classes(log_odds: Array) -> Array:
    return np.column_stack([np.zeros(len(log_odds)), log_odds])


FAMILIES = {family.__name__: family for family in (payments, hyperplane, waves, clusters)}

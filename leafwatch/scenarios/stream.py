"""Chain the paper's cases on one stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import msgspec
import numpy as np

from leafwatch.scenarios.families import FAMILIES, Columns
from leafwatch.scenarios.world import World
from leafwatch.schemas.arrays import Array

Case = Literal["00", "01", "10", "11+", "11-"]
CASES: tuple[Case, ...] = get_args(Case)
SAMPLE = 10_000
# What each shift multiplies: the error in 01, and the share of changed records in 11.
SHIFT_FACTORS = {"01": 1.5, "11+": 2.0, "11-": 0.5}


@dataclass(frozen=True)
class Stage:
    """A stretch of records that differs from the one before it as `case` says."""

    case: Case
    records: int
    # A gradual change takes the first third of the stage. A recurring one is undone for the second.
    pace: Literal["abrupt", "gradual", "recurring"] = "abrupt"
    # A concept changes in a box of two fields, or by a move of its boundary.
    shape: Literal["region", "boundary"] = "region"
    # cr under the traffic of the stage before.
    drift_rate: float = 0.1
    # Which category a box takes, counting from the commonest.
    category: int = 0


@dataclass(frozen=True)
class Truth:
    """What really happened in the rows from `start` to `end`."""

    case: Case
    start: int
    end: int
    # cr under the new traffic, and under the old.
    drift_rate: float
    drift_rate_before: float
    region: str | None


@dataclass(frozen=True)
class Stream:
    columns: Columns
    labels: list[str]
    truths: list[Truth]

    def values(self, start: int = 0, stop: int | None = None) -> list[bytes]:
        """Records as JSON objects, without their class."""
        fields = [column[start:stop].tolist() for column in self.columns.values()]
        return [
            msgspec.json.encode(dict(zip(self.columns, row, strict=True)))
            for row in zip(*fields, strict=True)
        ]


def generate(family: str, stages: Sequence[Stage], seed: int = 0) -> Stream:
    """One stream of `stages`. Open with a stage of 00 to serve as the history.

    >>> stream = generate("payments", [Stage("00", 2_000), Stage("10", 3_000)])
    >>> len(stream.labels), round(stream.truths[1].drift_rate, 1)
    (5000, 0.1)
    """
    rng = np.random.default_rng(seed)
    kind = FAMILIES[family](rng)
    world = World(kind, kind.scores)
    parts, labels, truths, start = [], [], [], 0
    for stage in stages:
        old, before = world, world.records(rng, SAMPLE)
        world, region = _change(old, before, stage, rng)
        rates = [
            float((world.concept(sample) != old.concept(sample)).mean())
            for sample in (world.records(rng, SAMPLE), before)
        ]
        truths.append(Truth(stage.case, start, start + stage.records, rates[0], rates[1], region))
        start += stage.records

        changed = _changed(stage, rng)
        order = np.argsort(np.argsort(changed, kind="stable"))
        olds, news = old.records(rng, (~changed).sum()), world.records(rng, changed.sum())
        parts.append({name: np.r_[olds[name], news[name]][order] for name in olds})
        labels.append(np.r_[old.labels(rng, olds), world.labels(rng, news)][order])
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Stream(columns, np.array(kind.classes)[np.concatenate(labels)].tolist(), truths)


def _change(
    old: World, sample: Columns, stage: Stage, rng: np.random.Generator
) -> tuple[World, str | None]:
    levers = [str(name) for name in rng.permutation(old.family.levers)]
    leaning, second = [name for name in levers if sample[name].dtype.kind != "U"][:2]
    first = min(
        (name for name in levers if name not in (leaning, second)), key=old.family.levers.index
    )
    if stage.case == "00":
        return old, None
    if stage.case == "01":
        return old.with_harder_traffic(sample, leaning, SHIFT_FACTORS["01"]), None
    if stage.shape == "region":
        world, region = old.with_region_changed(
            sample, first, second, stage.drift_rate, stage.category
        )
    else:
        world, region = old.with_boundary_moved(sample, second, stage.drift_rate)
    if stage.case != "10":
        world = world.with_traffic_moved(sample, leaning, old, SHIFT_FACTORS[stage.case])
    return world, region


def _changed(stage: Stage, rng: np.random.Generator) -> Array:
    """Which of a stage's records come from the new world."""
    thirds = 3 * np.arange(stage.records) / stage.records
    if stage.pace == "gradual":
        return rng.random(stage.records) < thirds
    if stage.pace == "recurring":
        return (thirds < 1) | (thirds >= 2)
    return np.ones(stage.records, bool)

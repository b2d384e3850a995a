"""River's detectors, fed the first model's errors and tuned in hindsight."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from river.drift import ADWIN
from river.drift.binary import DDM, HDDMA, HDDMW

from benchmarks.verdicts.runs import BUDGET, DELAY, Run

# Each detector, from its strictest setting to its loosest.
GRIDS: dict[str, tuple[Callable[..., Any], str, tuple[float, ...]]] = {
    "ADWIN": (partial(ADWIN, clock=1), "delta", (1e-5, 0.002, 0.02, 0.1, 0.3, 0.6, 0.9, 0.99)),
    "DDM": (DDM, "drift_threshold", (12, 8, 6, 5, 4, 3.5, 3, 2.5)),
    "HDDM-A": (HDDMA, "drift_confidence", (1e-6, 1e-4, 0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4)),
    "HDDM-W": (HDDMW, "drift_confidence", (1e-6, 1e-4, 0.001, 0.005, 0.02, 0.05, 0.1, 0.3)),
}
# The share of runs without a drift in which a detector may raise an alarm.
FALSE_ALARMS = 0.05


def same_labels(run: Run) -> list[int]:
    return run.asked


def random_labels(run: Run) -> list[int]:
    """The whole budget, which is more than leafwatch spends before a change."""
    return np.flatnonzero(np.random.default_rng(run.job.seed).random(run.records) < BUDGET).tolist()


def alarms(detector: Any, run: Run, rows: list[int]) -> Iterator[int]:
    errors = np.unpackbits(np.frombuffer(run.frozen_errors, np.uint8))
    for row in rows:
        detector.update(int(errors[row]))
        if detector.drift_detected:
            yield row + DELAY


def tuned(
    name: str, quiet: list[list[Run]], labels: Callable[[Run], list[int]]
) -> tuple[str, Callable[[Run], list[int]]]:
    """The loosest setting that keeps each group of `quiet` runs quiet, or else the strictest."""
    kind, option, values = GRIDS[name]

    def alarms_at(value: float, run: Run) -> list[int]:
        return list(alarms(kind(**{option: value}), run, labels(run)))

    allowed = [
        value
        for value in values
        if all(np.mean([bool(alarms_at(value, r)) for r in runs]) <= FALSE_ALARMS for runs in quiet)
    ]
    value = allowed[-1] if allowed else values[0]
    return f"{name}, {option} = {value:g}", partial(alarms_at, value)

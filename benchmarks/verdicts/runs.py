"""One backtest on a generated or a real stream, reduced to what the tables need."""

from pathlib import Path

import msgspec
import numpy as np

from leafwatch.backtesting.result import Result
from leafwatch.backtesting.run import run_backtest
from leafwatch.files import Rows, read_rows
from leafwatch.scenarios import FAMILIES, Stage, generate
from leafwatch.schemas.drift import Estimate, Incident, Verdict
from leafwatch.schemas.settings import Settings

HISTORY, DELAY, BUDGET = 20_000, 200, 0.01
# Records before and after the change. Runs without a drift are longer, to give false alarms room.
WITH_DRIFT, WITHOUT_DRIFT = (10_000, 50_000), (30_000, 60_000)
REAL_HISTORY, REAL_ROWS = 1_000, 60_000


class Job(msgspec.Struct, frozen=True):
    # A case, or the name of a real stream.
    case: str
    seed: int
    policy: str = "leafwatch"
    pace: str = "abrupt"
    shape: str = "region"
    false_alarm_every: str | None = None


class Run(msgspec.Struct):
    job: Job
    # Rows count from the end of the history. The change is at `change`.
    records: int
    change: int
    verdicts: list[tuple[int, Verdict]]
    incidents: int
    drift_rate: float
    # After the change.
    accuracy: float
    # For each window, whether the interval held its accuracy, and how wide it was.
    covered: list[bool]
    widths: list[float]
    # The rows asked about, in order, and where the first model was wrong, as packed bits.
    asked: list[int]
    frozen_errors: bytes

    @property
    def last(self) -> str:
        verdict = self.verdicts[-1][1] if self.verdicts else None
        return verdict.case + (verdict.sign or "") if verdict else "00"

    @property
    def alarms(self) -> list[int]:
        """The rows of its concept verdicts."""
        return [row for row, verdict in self.verdicts if verdict.case != "01"]


def generated(job: Job) -> Run:
    """The families take turns, seed by seed."""
    before, after = WITH_DRIFT if job.case.startswith("1") else WITHOUT_DRIFT
    change = Stage(job.case, after, job.pace, job.shape)
    family = list(FAMILIES)[job.seed % len(FAMILIES)]
    stream = generate(family, [Stage("00", HISTORY), Stage("00", before), change], job.seed)
    chunks = [Rows(stream.values(), stream.labels)]
    result = run_backtest(chunks, _settings(job), history=HISTORY, label_delay=DELAY)
    return _reduce(job, result, before, stream.truths[-1].drift_rate)


def real(job: Job, folder: Path) -> Run:
    chunks = read_rows(folder / f"{job.case}.csv.gz", "label", limit=REAL_ROWS)
    result = run_backtest(chunks, _settings(job), history=REAL_HISTORY, label_delay=DELAY)
    return _reduce(job, result, 0, 0.0)


def _settings(job: Job) -> Settings:
    return Settings(
        budget=BUDGET, seed=job.seed, policy=job.policy, false_alarm_every=job.false_alarm_every
    )


def _reduce(job: Job, result: Result, change: int, drift_rate: float) -> Run:
    right, first = result.truth == result.decisions, result.first_row
    window = round(Settings().window_seconds * result.rate)
    events = [event for _, event in result.events]
    estimates = [each for each in events if isinstance(each, Estimate) and each.low is not None]
    ends = [round(each.time * result.rate) for each in estimates]
    return Run(
        job,
        len(right),
        change,
        [(row - first, verdict) for row, verdict in result.verdicts],
        sum(isinstance(e, Incident) and (e.cause, e.state) == ("shift", "open") for e in events),
        drift_rate,
        float(right[change:].mean()),
        [
            bool(each.low <= right[end - window : end].mean() <= each.high)
            for each, end in zip(estimates, ends, strict=True)
        ],
        [each.high - each.low for each in estimates],
        [row - first for row, _, _ in result.queries],
        np.packbits(result.frozen != result.truth).tobytes(),
    )

"""Prints the tables of docs/verdicts.md: python -m benchmarks.verdicts [TABLE ...]"""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, product
from pathlib import Path

import click
import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.verdicts import detectors
from benchmarks.verdicts.runs import REAL_HISTORY, Job, Run, generated, real
from leafwatch.scenarios import CASES
from leafwatch.schemas.settings.change import DEFAULT_FALSE_ALARM_RECORDS

# No default was chosen on these seeds.
FIRST_SEED = 1_000
OTHER_POLICIES = ("static", "passive", "indirect", "direct", "selective")
Row = list[object]


class Bench:
    """Runs each job once, and keeps the results in a file if given one."""

    def __init__(self, seeds: int, few: int, streams: Path | None, keep: Path | None) -> None:
        self.seeds, self.few, self.streams, self._keep = seeds, few, streams, keep
        kept = keep.read_bytes() if keep and keep.exists() else b""
        self._done = {run.job: run for run in msgspec.json.Decoder(Run).decode_lines(kept)}

    def runs(self, case: str, seeds: int, **options: str) -> list[Run]:
        return [self._run(Job(case, FIRST_SEED + seed, **options)) for seed in range(seeds)]

    def _run(self, job: Job) -> Run:
        if job not in self._done:
            print(job, file=sys.stderr, flush=True)
            run = self._done[job] = generated(job) if job.case in CASES else real(job, self.streams)
            if self._keep:
                with self._keep.open("ab") as file:
                    file.write(msgspec.json.encode(run) + b"\n")
        return self._done[job]


def cases(bench: Bench) -> Iterator[Row]:
    yield ["Case", "Right case", "Right sign", "Delay", "Labels", "Accuracy covered", "cr covered"]
    for case in CASES:
        yield [case, *_quality(bench.runs(case, bench.seeds))]


def variants(bench: Bench) -> Iterator[Row]:
    yield ["Case", "Right case", "Right sign", "Delay", "Labels", "Accuracy covered", "cr covered"]
    for case, name, value in (
        ("10", "pace", "gradual"),
        ("11+", "pace", "gradual"),
        ("10", "pace", "recurring"),
        ("10", "shape", "boundary"),
        ("11+", "shape", "boundary"),
    ):
        yield [f"{case}, {value}", *_quality(bench.runs(case, bench.few, **{name: value}))]


def returns(bench: Bench) -> Iterator[Row]:
    yield ["Turn of a recurring drift", "Found"]
    runs = bench.runs("10", bench.few, pace="recurring")
    for third, name in enumerate(("It changes", "It changes back", "It changes again")):
        found = (
            any(
                3 * (row - run.change) // (run.records - run.change) == third for row in _fresh(run)
            )
            for run in runs
        )
        yield [name, _count(found)]


def methods(bench: Bench) -> Iterator[Row]:
    yield ["Case", "Method", "Concept alarms", "Delay", "Labels", "Accuracy"]
    for case in CASES:
        for policy in ("leafwatch", *OTHER_POLICIES):
            runs = bench.runs(case, bench.few, policy=policy)
            alarmed, delay = _alarms(runs, lambda run: run.alarms)
            accuracy = np.mean([run.accuracy for run in runs])
            yield [case, policy, alarmed, delay, _labels(runs), f"{accuracy:.1%}"]


def river(bench: Bench) -> Iterator[Row]:
    yield ["Detector", "Labels", "Tuned on", *CASES]
    runs = {case: bench.runs(case, bench.seeds) for case in CASES}
    contenders = [(["leafwatch", "its own", ""], lambda run: run.alarms)]
    sources = {"1% at random": detectors.random_labels, "the same": detectors.same_labels}
    for source, quiet, name in product(sources, (["00"], ["00", "01"]), detectors.GRIDS):
        title, alarms = detectors.tuned(name, [runs[case] for case in quiet], sources[source])
        contenders.append(([title, source, ", ".join(quiet)], alarms))
    for titles, alarms in contenders:
        yield [*titles, *(", ".join(filter(None, _alarms(runs[case], alarms))) for case in CASES)]


def false_alarms(bench: Bench) -> Iterator[Row]:
    yield ["Setting", "Records", "False alarms allowed", "Concept alarms", "Shift incidents"]
    for period, seeds in ((20_000, bench.few), (None, bench.seeds)):
        options = {"false_alarm_every": f"{period} records"} if period else {}
        runs = bench.runs("00", seeds, **options)
        records = sum(run.records for run in runs)
        alarms = sum(len(_fresh(run)) for run in runs)
        allowed = f"{records / (period or DEFAULT_FALSE_ALARM_RECORDS):.1f}"
        name = options.get("false_alarm_every", "default")
        yield [name, f"{records:,}", allowed, alarms, sum(run.incidents for run in runs)]


def streams(bench: Bench) -> Iterator[Row]:
    yield ["Stream", "Verdicts", "At rows", "Accuracy covered", "Interval"]
    for path in sorted(bench.streams.glob("*.csv.gz")) if bench.streams else ():
        (run,) = bench.runs(path.name.removesuffix(".csv.gz"), 1)
        told = ", ".join(f"{row + REAL_HISTORY:,} ({each.case})" for row, each in run.verdicts)
        reach = f"±{50 * np.mean(run.widths):.0f}"
        yield [run.job.case, len(run.verdicts), told, f"{np.mean(run.covered):.0%}", reach]


def _quality(runs: list[Run]) -> Row:
    case = runs[0].job.case
    rates = [(v.drift_rate, run) for run in runs for _, v in run.verdicts if v.case != "01"]
    return [
        _count([run.last[:2] == case[:2] and (case[0] == "1" or not run.alarms) for run in runs]),
        _count([run.last == case for run in runs]) if case[2:] else "",
        _alarms(runs, lambda run: run.alarms)[1],
        f"{_labels(runs)} (at most {max(len(run.asked) / run.records for run in runs):.2%})",
        f"{np.mean([each for run in runs for each in run.covered]):.0%}",
        _count([rate.low <= run.drift_rate <= rate.high for rate, run in rates]) if rates else "",
    ]


def _alarms(runs: list[Run], alarms: Callable[[Run], list[int]]) -> tuple[str, str]:
    """In how many runs there is an alarm, and after a drift the median delay, misses included."""
    if not runs[0].job.case.startswith("1"):
        return _count([bool(alarms(run)) for run in runs]), ""
    delays = [
        min((row - run.change for row in alarms(run) if row >= run.change), default=np.inf)
        for run in runs
    ]
    median = np.median(delays)
    return _count(np.isfinite(delays)), f"{round(median, -1):,.0f}" if median < np.inf else "never"


def _fresh(run: Run) -> list[int]:
    """The rows of alarms. Verdicts that only refine one rest on more labels than the one before."""
    labels = [verdict.labels for _, verdict in run.verdicts if verdict.case != "01"]
    return list(compress(run.alarms, np.diff(labels, prepend=np.inf) < 0))


def _labels(runs: list[Run]) -> str:
    return f"{np.mean([len(run.asked) / run.records for run in runs]):.2%}"


def _count(flags: Iterable[bool]) -> str:
    values = list(flags)
    return f"{sum(values)}/{len(values)}"


TABLES = {
    each.__name__: each
    for each in (cases, river, false_alarms, streams, variants, returns, methods)
}


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--seeds", default=20, help="Runs a case for cases and river.")
@click.option("--few", default=4, help="Runs a row for the other tables.")
@click.option("--streams", type=Path, help="A folder of NAME.csv.gz, each with a column `label`.")
@click.option("--keep", type=Path, help="A file that keeps finished runs, to go on from later.")
def main(tables: tuple[str, ...], seeds: int, few: int, streams: Path, keep: Path) -> None:
    bench = Bench(seeds, few, streams, keep)
    with threadpool_limits(1):
        for name in tables or TABLES:
            head, *rows = TABLES[name](bench)
            lines = (
                "| " + " | ".join(map(str, row)) + " |"
                for row in (head, ["---"] * len(head), *rows)
            )
            print(name, "", *lines, "", sep="\n", flush=True)


main()

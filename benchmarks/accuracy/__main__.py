"""Prints the tables of docs/accuracy.md: python -m benchmarks.accuracy FOLDER [TABLE ...]

FOLDER holds each stream as NAME.csv.gz, in its own order, with the class in a column `label`.
"""

import json
import sys
from pathlib import Path
from typing import Literal, NamedTuple

import click
import numpy as np
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import streams
from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.streams import Stream
from benchmarks.accuracy.variants import backtest
from leafwatch.schemas.settings import Settings


class Column(NamedTuple):
    learner: str
    budget: float = 0.01
    metric: Literal["accuracy", "f1"] = "accuracy"
    # The figure of `measure` that it shows.
    figure: str = "score"

    @property
    def title(self) -> str:
        budget = f", {self.budget * 100:g}%" if self.budget else ""
        return self.learner + budget if self.figure == "score" else self.figure


FROZEN, OURS = Column("frozen forest", 0), Column("leafwatch")
REFITTED = [Column(name) for name in PEERS if name != FROZEN.learner]


def tables(folder: Path) -> dict[str, tuple[list[Stream], list[Column]]]:
    nine, fraud = streams.main_streams(folder), Column("leafwatch", 0.005, "f1")
    calibration = OURS._replace(figure="calibration error")
    removed = ["random labels", "no unlabelled data", "verdicts ignored", "wrong answers"]
    repairs = ["leafwatch", "verdicts ignored", "no recall", "no revision", "no label spreading"]
    return {
        "main": (nine, [OURS, Column("leafwatch", 0.05), calibration]),
        "peers": (nine, [FROZEN, *REFITTED, *(each._replace(budget=0.05) for each in REFITTED)]),
        "ablation": (nine, [OURS, *map(Column, removed)]),
        "unseen": (streams.unseen_streams(folder), [FROZEN, *REFITTED[:2], OURS]),
        "stable": (streams.stable_streams(), [FROZEN, OURS]),
        "switching": (streams.switching_streams(), [FROZEN, *map(Column, repairs)]),
        "fraud": ([streams.creditcard(folder)], [FROZEN._replace(metric="f1"), fraud]),
    }


def measure(stream: Stream, column: Column, seed: int) -> dict[str, float]:
    """The accuracy, or the F1 score of the rarest class, in percent."""
    figures = {}
    if column.learner in PEERS:
        truth = np.array(stream.read().labels[stream.history :])
        said = PEERS[column.learner](stream, column.budget, seed)
    else:
        settings = Settings(budget=column.budget, metric=column.metric, seed=seed)
        result = backtest(column.learner, stream, settings)
        truth, said = result.truth, result.decisions
        figures["calibration error"] = 100 * result.summary()["calibration"]["error"]
    if column.metric == "accuracy":
        return figures | {"score": 100 * float(np.mean(truth == said))}
    classes, counts = np.unique(truth, return_counts=True)
    rarest = classes[counts.argmin()]
    return figures | {"score": 100 * float(f1_score(truth == rarest, said == rarest))}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(tables(Path()))))
@click.option("--seeds", default=3, show_default=True, help="Runs of leafwatch for each figure.")
@click.option("--peer-seeds", default=1, show_default=True, help="The same for other learners.")
@click.option("--keep", type=click.Path(path_type=Path), help="A file of runs to reuse and add to.")
def main(
    folder: Path, names: tuple[str, ...], seeds: int, peer_seeds: int, keep: Path | None
) -> None:
    runs = dict(map(json.loads, keep.read_text().splitlines())) if keep and keep.exists() else {}

    def figure(stream: Stream, column: Column, seed: int) -> float:
        key = f"{stream.name}: {column.learner}, {column.budget}, {column.metric}, seed {seed}"
        if key not in runs:
            runs[key] = measure(stream, column, seed)
            print(key, runs[key], file=sys.stderr)
            if keep:
                with keep.open("a") as file:
                    print(json.dumps([key, runs[key]]), file=file)
        return float(runs[key][column.figure])

    for name in names or tables(folder):
        rows, columns = tables(folder)[name]
        counts = [peer_seeds if column.learner in PEERS else seeds for column in columns]
        found = [
            np.array([[figure(stream, column, seed) for seed in range(count)] for stream in rows])
            for column, count in zip(columns, counts, strict=True)
        ]
        print(f"\n{name}\n\n| Stream | {' | '.join(column.title for column in columns)} |")
        print("|---" * (1 + len(columns)) + "|")
        for place, stream in enumerate(rows):
            print(f"| {stream.name} | {' | '.join(_cell(each[place]) for each in found)} |")
        print(f"| **Mean** | {' | '.join(_cell(each.mean(0)) for each in found)} |")


def _cell(by_seed: np.ndarray) -> str:
    spread = f" ± {by_seed.std(ddof=1):.1f}" if len(by_seed) > 1 else ""
    return f"{by_seed.mean():.1f}{spread}"


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

"""Commands and the Python API on a tiny input, a usual one, and ten times that in each way."""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

import leafwatch
from benchmarks.speed.rig import LEAFWATCH, Rig, Timed, print_head, print_row, timed

USUAL = {"rows": 30_000, "features": 20, "classes": 5, "categories": 100, "partitions": 4}


def generated(
    rows: int, features: int, classes: int, categories: int, partitions: int
) -> pl.DataFrame:
    """Overlapping clusters that move slowly, with one category that hints at the class."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=rows)
    start, end = random.normal(size=(2, classes, features))[:, labels] * 3 / features**0.5
    numbers = (
        start + (end - start) * np.linspace(0, 1, rows)[:, None] + random.normal(size=start.shape)
    )
    kinds = np.where(random.random(rows) < 0.3, labels, random.integers(categories, size=rows))
    return pl.DataFrame(numbers.round(4)).with_columns(
        kind=pl.Series([f"k{kind}" for kind in kinds]), label=pl.Series([f"c{c}" for c in labels])
    )


def measure(rig: Rig) -> None:
    shapes = {"tiny": USUAL | {"rows": 1_100}, "usual": USUAL}
    shapes |= {f"10× {name}": USUAL | {name: 10 * size} for name, size in USUAL.items()}
    table: dict[str, list[str]] = defaultdict(list)
    for shape in shapes.values():
        frame, file = generated(**shape), rig.folder / "generated.csv"
        frame.write_csv(file)
        frame.with_columns(guess=pl.col("label").shuffle(0)).write_csv(rig.folder / "watched.csv")
        for name, (seconds, peak, _) in run_commands(rig, file, shape["partitions"]).items():
            table[name].append(f"{seconds:.1f} s, {peak:.0f} MB")
        for name, cost in run_api(frame).items():
            table[name].append(f"{cost:.1f} µs")
    print_head("", *shapes)
    for name, cells in table.items():
        print_row(name, *cells)
    model = leafwatch.backtest(frame.head(2_000), "label").model
    record = frame.head(1).to_dicts()
    started = time.perf_counter()
    for _ in range(1_000):
        model.predict(record, resume=True)
    print(f"\npredict on one record: {time.perf_counter() - started:.2f} ms")


def run_commands(rig: Rig, file: Path, partitions: int) -> dict[str, Timed]:
    first, second = (
        ("--bootstrap", rig.bootstrap, "--pipeline", rig.pipeline_name()) for _ in range(2)
    )
    learn = (file, "--label", "label", "--partitions", str(partitions))
    saved, exported = rig.folder / "saved.jsonl", rig.folder / f"{second[-1]}.leafwatch"
    commands = {
        "backtest": ("backtest", *learn),
        "backtest --report": ("backtest", *learn, "--report", rig.folder / "report.html"),
        "backtest --watch": ("backtest", rig.folder / "watched.csv", *learn[1:], "--watch=guess"),
        "train": ("train", *learn, *first),
        "replay": ("replay", file, *first),
        "save": ("save", saved, "--label", "answer", *first),
        "status": ("status", *first),
        "models list": ("models", "list", *first),
        "models export": ("models", "export", exported, *first),
        "models import": ("models", "import", exported, *second),
    }
    return {name: timed(*LEAFWATCH, *command) for name, command in commands.items()}


def run_api(frame: pl.DataFrame) -> dict[str, float]:
    pipeline = leafwatch.Pipeline(frame.head(1_000), "label", lambda query, record: record["label"])
    costs = {}
    for name, work in ("predict", pipeline.model.predict), ("Pipeline.classify", pipeline.classify):
        started = time.perf_counter()
        work(frame)
        costs[name] = (time.perf_counter() - started) / len(frame) * 1e6
    return costs

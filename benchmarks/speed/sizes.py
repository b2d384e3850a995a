"""Commands and the Python API on a tiny input, a usual one, and ten times that in each way."""

import time
import uuid
from pathlib import Path

import numpy as np
import polars as pl

import leafwatch
from benchmarks.speed.offline import timed
from benchmarks.speed.rig import LEAFWATCH, Rig, print_head, print_row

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
    commands = ("backtest", "with --report", "train", "replay", "save", "status")
    print_head("Input", *commands, "predict, µs a record", "Pipeline, µs a record")
    for name, shape in shapes.items():
        frame, file = generated(**shape), rig.folder / "generated.csv"
        frame.write_csv(file)
        cells = [f"{s:.1f} s" for s, _, _ in run_commands(rig, file, shape["partitions"])]
        print_row(name, *cells, *(f"{cost:.1f}" for cost in run_api(frame)))
    model = leafwatch.backtest(frame.head(2_000), "label").model
    record = frame.head(1).to_dicts()
    started = time.perf_counter()
    for _ in range(1_000):
        model.predict(record, resume=True)
    print(f"\npredict on one record: {time.perf_counter() - started:.2f} ms")


def run_commands(rig: Rig, file: Path, partitions: int) -> list[tuple[float, float, bytes]]:
    where = ("--bootstrap", rig.bootstrap, "--pipeline", f"speed-{uuid.uuid4().hex[:10]}")
    learn = (file, "--label", "label", "--partitions", str(partitions))
    commands = (
        ("backtest", *learn),
        ("backtest", *learn, "--report", rig.folder / "report.html"),
        ("train", *learn, *where),
        ("replay", file, *where),
        ("save", rig.folder / "saved.jsonl", "--label", "answer", *where),
        ("status", *where),
    )
    return [timed(*LEAFWATCH, *command) for command in commands]


def run_api(frame: pl.DataFrame) -> list[float]:
    pipeline = leafwatch.Pipeline(frame.head(1_000), "label", lambda query, record: record["label"])
    costs = []
    for work in (pipeline.model.predict, pipeline.classify):
        started = time.perf_counter()
        work(frame)
        costs.append((time.perf_counter() - started) / len(frame) * 1e6)
    return costs

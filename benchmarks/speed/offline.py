"""The backtest beside MOA's adaptive random forest, `train` on a large file, and `--help`."""

import gc
import statistics
import time
from pathlib import Path

import polars as pl

from benchmarks.speed.rig import HISTORY, LEAFWATCH, ROWS, Rig, Stream, print_head, print_row, timed
from leafwatch.backtesting.run import run_backtest
from leafwatch.files import Rows
from leafwatch.schemas.settings import Settings
from tests.kafka.cluster import run

MOA = "nz.ac.waikato.cms.moa:moa:2024.07.0"
PROTOCOL = f"--label label --history {HISTORY} --limit {ROWS} --budget 0.01 --label-delay 200"


def measure(rig: Rig) -> None:
    run("mvn", "-q", "dependency:copy", f"-Dartifact={MOA}", f"-DoutputDirectory={rig.folder}")
    (jar,) = rig.folder.glob("moa*.jar")
    run("javac", "-cp", jar, "-d", rig.folder, Path(__file__).with_name("MoaForest.java"))
    sides = ("leafwatch", "MOA", "Ratio")
    print_head("Stream", *(f"{side}, {span}" for span in ("stream", "process") for side in sides))
    for name in rig.only or sorted(
        path.name.split(".")[0] for path in rig.streams.glob("*.csv.gz")
    ):
        stream = rig.stream(name)
        whole = timed(*LEAFWATCH, "backtest", rig.file(name), *PROTOCOL.split()).seconds
        moa = timed("java", "-cp", f"{jar}:{rig.folder}", "MoaForest", as_arff(rig, name))
        records, cells = len(stream.values) - HISTORY, []
        for ours, theirs in (streaming(stream), float(moa.output.split()[0])), (whole, moa.seconds):
            cells += [f"{records / ours:,.0f}", f"{records / theirs:,.0f}", f"{theirs / ours:.1f}"]
        print_row(name, *cells)
    print()
    print_head("Command", "Seconds", "Peak MB")
    for name in ("covertype", "kdd99"):
        where = ("--bootstrap", rig.bootstrap, "--pipeline", rig.pipeline_name())
        train = ("train", rig.file(name), "--label", "label", "--limit", "500000", *where)
        seconds, peak, _ = timed(*LEAFWATCH, *train)
        print_row(f"train on {name}, up to 500,000 rows", f"{seconds:.1f}", f"{peak:.0f}")
    helps = [timed(*LEAFWATCH, "--help").seconds for _ in range(9)]
    print_row("--help", f"{statistics.median(helps):.2f}", "")


def streaming(stream: Stream) -> float:
    """Seconds for the rows after the history, which are already in memory, as they are for MOA."""
    moments: list[float] = []
    # As in a command, what was loaded before is not scanned for garbage.
    gc.freeze()
    run_backtest(
        [Rows(stream.values, stream.labels)],
        Settings(budget=0.01),
        history=HISTORY,
        label_delay=200,
        progress=lambda rows: moments.append(time.monotonic()),
    )
    return time.monotonic() - moments[0]


def as_arff(rig: Rig, name: str) -> Path:
    frame = pl.read_csv(rig.file(name), n_rows=ROWS, infer_schema_length=None)
    lines = ["@relation stream"]
    for column in frame.iter_columns():
        kind = "numeric"
        if column.name == "label" or not column.dtype.is_numeric():
            frame = frame.with_columns(column.rank("dense") - 1)
            # MOA's trees branch once for each category, which thousands of them would stall.
            if (count := column.n_unique()) <= 120:
                kind = "{" + ",".join(map(str, range(count))) + "}"
        lines.append(f"@attribute {column.name} {kind}")
    path = rig.folder / f"{name}.arff"
    path.write_text(
        "\n".join([*lines, "@data", frame.write_csv(include_header=False, null_value="?")])
    )
    return path

"""The backtest beside MOA's adaptive random forest, `train` on a large file, and `--help`."""

import json
import os
import statistics
import subprocess
import time
import uuid
from pathlib import Path

import polars as pl

from benchmarks.speed.rig import HISTORY, LEAFWATCH, ROWS, Rig, print_head, print_row
from tests.kafka.cluster import run

MOA = "nz.ac.waikato.cms.moa:moa:2024.07.0"
STREAMS = ("electricity", "noaa_weather", "insects_gradual", "gas_sensor")


def timed(*command: str | Path) -> tuple[float, float, bytes]:
    """Seconds, peak megabytes and output of a whole process. The peak is never below ours."""
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This has failed: {' '.join(map(str, command))}")
    return time.monotonic() - started, usage.ru_maxrss / 1024, output


def measure(rig: Rig) -> None:
    run("mvn", "-q", "dependency:copy", f"-Dartifact={MOA}", f"-DoutputDirectory={rig.folder}")
    (jar,) = rig.folder.glob("moa*.jar")
    run("javac", "-cp", jar, "-d", rig.folder, Path(__file__).with_name("MoaForest.java"))
    print_head("Stream", "Backtest, records a second", "MOA, records a second", "Ratio")
    for name in STREAMS:
        protocol = (
            f"--label label --history {HISTORY} --limit {ROWS} --budget 0.01 --label-delay 200"
        )
        seconds, _, output = timed(
            *LEAFWATCH, "backtest", rig.file(name), *protocol.split(), "--json"
        )
        records = json.loads(output)["records"]
        theirs = timed("java", "-cp", f"{jar}:{rig.folder}", "MoaForest", as_arff(rig, name))[0]
        print_row(
            name, f"{records / seconds:,.0f}", f"{records / theirs:,.0f}", f"{theirs / seconds:.1f}"
        )
    print()
    print_head("Command", "Seconds", "Peak MB")
    for name in ("covertype", "kdd99"):
        where = ("--bootstrap", rig.bootstrap, "--pipeline", f"speed-{uuid.uuid4().hex[:10]}")
        train = ("train", rig.file(name), "--label", "label", "--limit", "500000", *where)
        seconds, peak, _ = timed(*LEAFWATCH, *train)
        print_row(f"train on {name}, up to 500,000 rows", f"{seconds:.1f}", f"{peak:.0f}")
    print_row(
        "--help", f"{statistics.median(timed(*LEAFWATCH, '--help')[0] for _ in range(9)):.2f}", ""
    )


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

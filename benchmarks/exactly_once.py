"""What exactly-once costs: python -m benchmarks.exactly_once STREAMS_FOLDER BOOTSTRAP"""

import contextlib
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.speed.rig import (
    Rig,
    Stream,
    print_head,
    print_row,
    run_command,
    wait_for_output,
    worker,
)
from benchmarks.speed.throughput import rate
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.tail import Tail

MODES = {"at least once": (), "exactly once": ("--exactly-once",)}
RECORDS, ROUNDS = 2_000_000, 3
STEADY_RATE, STEADY_SECONDS = 5_000, 10


def throughput(rig: Rig, stream: Stream, source: str, options: tuple[str, ...]) -> float:
    sink = rig.topic()
    settings = rig.pipeline(stream, records=source, predictions=sink)
    return rate(rig, sink, RECORDS, run_command(settings, "classifier", *options))


def delays(rig: Rig, stream: Stream, options: tuple[str, ...]) -> list[float]:
    """Milliseconds from each record's creation until a reader of committed messages has it."""
    source, sink, count = rig.topic(), rig.topic(), STEADY_RATE * STEADY_SECONDS
    settings = rig.pipeline(stream, records=source, predictions=sink)
    with Log(settings) as log, worker(*run_command(settings, "classifier", *options)) as process:
        rig.fill(source, stream.values, 1)
        wait_for_output(log, sink, 1, process)
        arrivals: list[float] = []
        with Tail(log, "predictions", from_end=True) as tail, ThreadPoolExecutor() as thread:
            sending = thread.submit(rig.fill, source, stream.values, count, STEADY_RATE)
            while len(arrivals) < count:
                arrived = len(tail.poll(0.1))
                arrivals += [1000 * time.time()] * arrived
            sending.result()
        records = log.read(source, 0, 1, count + 1)
        return [at - record.timestamp()[1] for at, record in zip(arrivals, records, strict=True)]


def main(streams: str, bootstrap: str) -> None:
    with contextlib.closing(Rig(Path(streams), bootstrap, Path(), [])) as rig:
        stream, source = rig.stream("electricity"), rig.topic()
        rig.fill(source, stream.values, RECORDS)
        rounds = [
            [throughput(rig, stream, source, options) for options in MODES.values()]
            for _ in range(ROUNDS)
        ]
        print_head("Mode", "Records per CPU-second", "Median delay", "p99 delay")
        for (mode, options), rates in zip(MODES.items(), zip(*rounds, strict=True), strict=True):
            waits = np.percentile(delays(rig, stream, options), (50, 99))
            print_row(mode, f"{statistics.median(rates):,.0f}", *(f"{w:.0f} ms" for w in waits))


if __name__ == "__main__":
    main(*sys.argv[1:])

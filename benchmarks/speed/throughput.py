"""Records per CPU-second of each contestant's whole process, once it is under way."""

import statistics
import sys
import time
from contextlib import ExitStack

import msgspec

from benchmarks.speed.rig import (
    HISTORY,
    LAYOUTS,
    Rig,
    Stream,
    answering,
    print_head,
    print_row,
    run_command,
    wait_for_output,
    worker,
)
from leafwatch.agents.kafka.log import Log
from leafwatch.schemas.settings import Settings

RECORDS = {
    "electricity": 5_000_000,
    "nycflights13": 5_000_000,
    "covertype": 2_000_000,
    "gas_sensor": 1_000_000,
}
OURS = {"leafwatch classifier": (["classifier"],), **LAYOUTS}
# How often each contestant runs. They take turns, and the median counts.
RUNS = dict.fromkeys([*OURS, "bare", "quix", "loop+sklearn"], 3)
RUNS |= {"quix+river": 1, "faust+sklearn": 1}
# A contestant is stopped after this long.
SECONDS = 5


def measure(rig: Rig) -> None:
    print_head("Stream", "Contestant", "Records per CPU-second", "Range", "The classifier's ratio")
    peers = [name for name in RUNS if name in rig.only]
    for name in [name for name in RECORDS if name in rig.only] or RECORDS:
        stream, source, count = rig.stream(name), rig.topic(), RECORDS[name]
        rig.fill(source, stream.values, count)
        rates: dict[str, list[float]] = {each: [] for each in ([*OURS, *peers] if peers else RUNS)}
        for turn in range(max(RUNS.values())):
            for each in (each for each in rates if turn < RUNS[each]):
                if each in OURS:
                    rates[each].append(leafwatch(rig, stream, source, count, OURS[each]))
                else:
                    rates[each].append(peer(rig, stream, source, count, each))
        ours = statistics.median(rates["leafwatch classifier"])
        for each, runs in rates.items():
            median, spread = statistics.median(runs), f"{min(runs):,.0f} to {max(runs):,.0f}"
            print_row(name, each, f"{median:,.0f}", spread, f"{ours / median:.2f}")
        rig.close()


def leafwatch(
    rig: Rig, stream: Stream, source: str, count: int, processes: tuple[list[str], ...]
) -> float:
    sink = rig.topic()
    settings = rig.pipeline(stream, records=source, predictions=sink)
    with answering(settings, stream.label_of):
        return rate(rig, sink, count, *(run_command(settings, *each) for each in processes))


def peer(rig: Rig, stream: Stream, source: str, count: int, name: str) -> float:
    history, sink = rig.folder / "history.json", rig.topic()
    records = list(map(msgspec.Raw, stream.values[:HISTORY]))
    history.write_bytes(msgspec.json.encode([records, stream.labels[:HISTORY]]))
    # Quix Streams pins an older client. The others get the same one as leafwatch.
    module = (
        rig.peers_python if name.startswith("quix") else sys.executable,
        "-m",
        "benchmarks.speed.peers",
    )
    return rate(rig, sink, count, (*module, name, rig.bootstrap, source, sink, str(history)))


def rate(rig: Rig, sink: str, count: int, *commands: tuple[str, ...]) -> float:
    with Log(Settings(bootstrap=rig.bootstrap)) as log, ExitStack() as stack:
        processes = [stack.enter_context(worker(*command)) for command in commands]

        def run_until(records: float, seconds: float) -> tuple[int, float]:
            deadline = time.monotonic() + seconds
            while (done := log.bounds(sink)[1]) < records and time.monotonic() < deadline:
                time.sleep(0.05)
            return done, sum(sum(process.cpu_times()[:4]) for process in processes)

        wait_for_output(log, sink, 1, processes[0])
        # Long enough for every agent to have started.
        first, cpu_before = run_until(0.4 * count, 4)
        last, cpu_after = run_until(count, SECONDS)
    return (last - first) / (cpu_after - cpu_before)

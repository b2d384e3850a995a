"""Time from a record's creation to the broker's storing its prediction, and other waits."""

import contextlib
import statistics
import time

import numpy as np

from benchmarks.speed.rig import (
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
from leafwatch.replaying.ranges import Bound, Stored, offsets_between, read_range
from leafwatch.scenarios import Stage, generate
from leafwatch.schemas.broadcast import CATALOGUE_KEY, Catalogue
from leafwatch.schemas.drift import DriftEvent, Verdict
from leafwatch.schemas.message import decode
from leafwatch.schemas.predictions import Prediction
from leafwatch.schemas.topics import topic_names

RATE, SECONDS = 20_000, 30
BROKER_TIME = {"message.timestamp.type": "LogAppendTime"}


def measure(rig: Rig) -> None:
    stream = rig.stream("electricity")
    print_head("Measure", "Result")
    for layout, processes in LAYOUTS.items():
        waits, models = delays(rig, stream, processes, RATE, RATE * SECONDS)
        median, p99 = np.percentile(waits, (50, 99))
        result = f"median {median:.0f} ms, p99 {p99:.0f} ms, over {models} models"
        print_row(f"{RATE:,} records a second, {layout}", result)
    waits, _ = delays(rig, stream, ([],), 2, 40)
    print_row(
        "One record on an idle stream",
        f"median {np.median(waits):.0f} ms, most {max(waits):.0f} ms",
    )
    starts = [first_prediction(rig, stream) for _ in range(3)]
    print_row("Worker start to first prediction", f"{statistics.median(starts):.1f} s")
    waits = repairs(rig)
    print_row("Answer to new model serving, by verdict", ", ".join(f"{w:.2f} s" for w in waits))


def everything(log: Log, topic: str) -> list[Stored]:
    return list(read_range(log, topic, offsets_between(log, topic, Bound(), Bound())))


def delays(
    rig: Rig, stream: Stream, processes: tuple[list[str], ...], rate: float, count: int
) -> tuple[list[float], int]:
    source, sink = rig.topic(), rig.topic(BROKER_TIME)
    settings = rig.pipeline(stream, records=source, predictions=sink)
    warm = len(stream.values)
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(Log(settings))
        stack.enter_context(answering(settings, stream.label_of))
        workers = [stack.enter_context(worker(*run_command(settings, *each))) for each in processes]
        rig.fill(source, stream.values, warm, 5_000)
        wait_for_output(log, sink, warm, workers[0])
        rig.fill(source, stream.values, count, rate)
        wait_for_output(log, sink, warm + count, workers[0])
        pairs = list(zip(everything(log, source), everything(log, sink), strict=True))[warm:]
    models = {decode(said.value or b"", Prediction).model for _, said in pairs}
    return [1000 * (said.time - record.time) for record, said in pairs], len(models)


def first_prediction(rig: Rig, stream: Stream) -> float:
    source, sink = rig.topic(), rig.topic()
    settings = rig.pipeline(stream, records=source, predictions=sink)
    rig.fill(source, stream.values, 1)
    with Log(settings) as log:
        started = time.monotonic()
        with worker(*run_command(settings, "classifier")) as process:
            wait_for_output(log, sink, 1, process)
            return time.monotonic() - started


def repairs(rig: Rig) -> list[float]:
    """From the last answer before each concept verdict to the next model's first prediction."""
    stages = [Stage("00", 60_000), Stage("00", 20_000), Stage("10", 40_000, drift_rate=0.2)]
    made = generate("payments", stages)
    values, labels = made.values(), [*made.labels]
    later = Stream(values[60_000:], labels[60_000:])
    source, sink = rig.topic(), rig.topic(BROKER_TIME)
    learned = Stream(values[:60_000], labels[:60_000], history=20_000)
    settings = rig.pipeline(learned, records=source, predictions=sink)
    names, command = topic_names(settings), run_command(settings, "--budget", "0.01")
    with Log(settings) as log, answering(settings, later.label_of), worker(*command) as process:
        rig.fill(source, later.values, len(later.values), 2_000)
        wait_for_output(log, sink, len(later.values), process)
        events = (decode(each.value or b"", DriftEvent) for each in everything(log, names["drift"]))
        verdicts = [
            event.time for event in events if isinstance(event, Verdict) and event.case != "01"
        ]
        answers = [each.time for each in everything(log, names["labels"])]
        listings = (
            each for each in everything(log, names["models"]) if each.key == CATALOGUE_KEY.encode()
        )
        cards = [decode(each.value or b"", Catalogue).entries[-1].card for each in listings]
        served = [
            (each.time, decode(each.value or b"", Prediction).model)
            for each in everything(log, sink)
        ]
    waits = []
    for verdict in verdicts:
        version = next(card.version for card in cards if card.time >= verdict)
        serving = next(at for at, model in served if model >= version)
        waits.append(serving - max(at for at in answers if at <= verdict))
    return waits

"""What the single agents must read and do as classifiers are added, simulated in memory.

Each worker has one partition and passes 100,000 offsets a second. Only one record in 500 is
really scored, which is still more than a round forwards.
"""

import copy
import time
from collections import Counter

import numpy as np

from benchmarks.speed.rig import Rig, Stream, print_head, print_row
from leafwatch.models.classifier import Batch, Classifier
from leafwatch.models.model import Model
from leafwatch.models.monitor import Monitor
from leafwatch.models.sampler import Sampler
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.message import Message, decode, encode
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import role_of

RATE, STRIDE, SECONDS = 100_000, 500, 40


def measure(rig: Rig) -> None:
    stream = rig.stream("electricity")
    print_head("Workers", "Candidates, KB/s", "Histograms, KB/s", "Monitor", "Sampler", "Trainer")
    for workers in (1, 10, 50, 200):
        sizes, cpu = simulate(stream, workers)
        rates = (f"{sizes[role] / SECONDS / 1000:,.0f}" for role in ("candidates", "histograms"))
        print_row(
            workers, *rates, *(f"{seconds / SECONDS:.1%} of a core" for seconds in cpu.values())
        )


def simulate(stream: Stream, workers: int) -> tuple[Counter[str], dict[object, float]]:
    settings = Settings()
    trainer = Trainer(settings, copy.deepcopy(stream.trainer.state))
    trainer.state.clock.reached.clear()
    trainer.state.releases.due = ("has been learning", True)
    classifier = Classifier(settings, "r", next(m for m in trainer.tick(0) if isinstance(m, Model)))
    agents = (Monitor(settings), Sampler(settings), trainer)
    sizes: Counter[str] = Counter()
    cpu: dict[object, float] = dict.fromkeys(agents, 0.0)
    for partition in range(workers):
        classifier.assign(partition, 0, workers)
    for step in range(2 * SECONDS):
        now, outputs = (step + 1) / 2, list[Message]()
        offsets = np.arange(step * RATE // 2, (step + 1) * RATE // 2, STRIDE)
        for partition in range(workers):
            values = [
                stream.values[n] for n in (offsets // STRIDE + 99 * partition) % len(stream.values)
            ]
            outputs += classifier.classify(
                Batch(partition, offsets, offsets / RATE, [*values])
            ).messages
        wire = [
            (role_of(each), type(each), encode(each)) for each in outputs + classifier.tick(now)
        ]
        for role, _, data in wire:
            sizes[role] += len(data)
        for agent in agents:
            started = time.process_time()
            for role, kind, data in wire:
                if role in agent.reads:
                    agent.handle(decode(data, kind), now)
            agent.tick(now)
            cpu[agent] += time.process_time() - started
    return sizes, cpu

"""A classifier process's memory over many records and model swaps."""

import contextlib
import copy
import time

from benchmarks.speed.rig import Rig, print_head, print_row, run_command, wait_for_output, worker
from leafwatch.agents.committer import Checkpoint, Committer
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.schemas.arrays import pack

SWAPS, RECORDS_A_SWAP = 500, 100_000
SHORT_LIVED = {"retention.bytes": str(1 << 30), "segment.bytes": str(1 << 28)}


def measure(rig: Rig) -> None:
    stream = rig.stream("electricity")
    source, sink = rig.topic(SHORT_LIVED), rig.topic(SHORT_LIVED)
    settings = rig.pipeline(stream, records=source, predictions=sink)
    print_head("Records", "Swaps", "Resident MB")
    with (
        Log(settings) as log,
        contextlib.closing(Committer(log, "trainer")) as committer,
        worker(*run_command(settings, "classifier")) as process,
    ):
        model, peak = ModelStore(log).load(), 0
        checkpoint = Checkpoint(pack(stream.trainer.state), {})
        for swap in range(1, SWAPS + 1):
            model = copy.copy(model)
            model.card.version, model.card.time = model.version + 1, time.time()
            committer.commit([model], checkpoint)
            rig.fill(source, stream.values, RECORDS_A_SWAP)
            wait_for_output(log, sink, swap * RECORDS_A_SWAP, process, 0.01)
            resident = process.memory_info().rss >> 20
            peak = max(peak, resident)
            if swap in (10, 50) or swap % 100 == 0:
                print_row(f"{swap * RECORDS_A_SWAP:,}", swap, resident)
        print_row("highest", "", peak)

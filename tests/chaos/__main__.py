"""A seeded chaos run on three real brokers. It fails if any promise was broken."""

import argparse
import json
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.chaos.checker import broken_promises
from tests.chaos.faults import schedule
from tests.chaos.run import BUDGET, run_chaos, summary
from tests.kafka.cluster import Cluster
from tests.live import LEAFWATCH

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--records", type=int, default=1_000_000, help="the least to send")
parser.add_argument("--exactly-once", action="store_true")
parser.add_argument("--plant", action="store_true", help="plant a fault in each agent")
options = parser.parse_args()

signal.signal(signal.SIGTERM, signal.default_int_handler)
planted = (sys.executable, "-m", "tests.chaos.sabotage")
folder = Path(tempfile.mkdtemp(prefix="leafwatch-chaos-"))
print(f"Logs and data are in {folder}, which is deleted if every promise is kept.", flush=True)
with Cluster(folder, size=3) as cluster:
    topics = run_chaos(
        cluster,
        schedule(options.seed, options.faults),
        seed=options.seed,
        records=options.records,
        rate=1_500,
        gap=3,
        exactly_once=options.exactly_once,
        program=planted if options.plant else LEAFWATCH,
    )
for name, count in summary(topics).items():
    print(f"{name}: {count:,}")
broken = broken_promises(topics, BUDGET, options.exactly_once)
for promise, count in broken.items():
    print(f"BROKEN: {promise} ({count:,})")
if broken:
    for role in ("drift", "histograms"):
        lines = (json.dumps([each.time, each.value]) + "\n" for each in topics[role])
        (folder / f"{role}.jsonl").write_text("".join(lines))
    sys.exit(1)
print("Every promise was kept.")
shutil.rmtree(folder)

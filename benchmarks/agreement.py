"""Accuracy on real Kafka beside the backtest's, with every agent in its own process.

python -m benchmarks.agreement FILE HOST:PORT
"""

import contextlib
import json
import statistics
import subprocess
import sys
import time
import uuid

from benchmarks.speed.rig import LEAFWATCH, print_head, print_row, worker

AGENTS = ("classifier", "classifier", "monitor", "sampler", "trainer")
SEEDS = (0, 1, 2)
file, bootstrap = sys.argv[1:]


def leafwatch(words: str) -> str:
    command = [*LEAFWATCH, *words.split()]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def is_ready(where: str) -> bool:
    agents = json.loads(leafwatch(f"status {where} --json"))["agents"]
    return all(agents[name]["copies"] == AGENTS.count(name) for name in AGENTS)


def live(seed: int) -> dict[str, float]:
    where = f"--bootstrap {bootstrap} --pipeline agreement-{uuid.uuid4().hex[:8]}"
    leafwatch(f"train {file} --label label --limit 1000 --partitions 4 --seed {seed} {where}")
    with contextlib.ExitStack() as stack:
        for agent in AGENTS:
            words = f"run {agent} --budget 0.05 --seed {seed} --port 0 {where}"
            stack.enter_context(worker(*LEAFWATCH, *words.split()))
        while not is_ready(where):
            time.sleep(3)
        pace = "--skip 1000 --rate 300 --label-delay 200"
        return json.loads(leafwatch(f"replay {file} --label label {pace} --json {where}"))


def backtest(seed: int) -> float:
    protocol = f"--history 1000 --budget 0.05 --label-delay 200 --partitions 4 --seed {seed}"
    return json.loads(leafwatch(f"backtest {file} --label label {protocol} --json"))["accuracy"]


runs, expected = list(map(live, SEEDS)), list(map(backtest, SEEDS))
print_head("Seed", "Records", "Predictions", "Labels", "Models", "Live", "Backtest")
for seed, run, accuracy in zip(SEEDS, runs, expected, strict=True):
    counts = (run[name] for name in ("records", "predictions", "labels", "models"))
    print_row(seed, *counts, f"{run['accuracy']:.1%}", f"{accuracy:.1%}")
means = statistics.mean(run["accuracy"] for run in runs), statistics.mean(expected)
print_row("mean", "", "", "", "", *(f"{mean:.1%}" for mean in means))

"""Time and memory of the labelling page and of sheets, for few and many open queries.

python -m benchmarks.labelling HOST:PORT
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import psutil

from leafwatch.agents.app import running
from leafwatch.agents.kafka.cluster import connect
from leafwatch.agents.kafka.log import origin_of
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.queries import Label
from leafwatch.schemas.settings import Settings
from tests.labellers import Client, query
from tests.live import Live, start_command, wait_for
from tests.pipelines import orders, write_csv

ANSWERS = 50


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def page(live: Live, size: int) -> dict[str, str]:
    cluster = {"bootstrap": live.settings.bootstrap, "pipeline": live.settings.pipeline}
    start = time.perf_counter()
    with start_command("label", port=0, **cluster) as process:
        try:
            client = Client(process.stdout.readline().split()[-1])
            started, usage = time.perf_counter() - start, psutil.Process(process.pid)
            cpu = sum(usage.cpu_times()[:2])
            assert client.open_queries() == size
            takes, answers, bare = [], [], []
            with Outbox(live.settings, {"linger.ms": 1}) as outbox:
                for _ in range(ANSWERS):
                    takes.append(milliseconds(lambda: client.take("one")))
                    label = {"id": client.ids("one")[0], "label": "ok"}
                    answers.append(milliseconds(lambda x=label: client.call("/api/labels", x)))
                    bare.append(milliseconds(lambda: outbox.store("records", 0, [("k", b"{}")])))
            assert client.open_queries() == size - ANSWERS
            memory = usage.memory_info().rss
        finally:
            process.terminate()
    return {
        "Start the page": f"{started:.1f} s ({cpu:.1f} s of CPU)",
        "Its memory": f"{memory / 1e6:.0f} MB",
        "Take a query": f"{statistics.median(takes):.1f} ms",
        "Answer, until confirmed": f"{statistics.median(answers):.1f} ms",
        "A bare write to Kafka, for comparison": f"{statistics.median(bare):.1f} ms",
    }


def command(live: Live, *arguments: object) -> str:
    cluster = {"bootstrap": live.settings.bootstrap, "pipeline": live.settings.pipeline}
    start = time.perf_counter()
    process = start_command(*map(str, arguments), log=subprocess.DEVNULL, **cluster)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"


def by_origin(live: Live, records: list[dict[str, object]], labels: list[str]) -> str:
    """From writing labels for every tenth record to a model that has learned them all."""
    live.send(record for record in records for _ in range(10))
    origins = [origin_of(message) for message in live.raw("records")][::10][: len(labels)]
    with running(live.settings, ["trainer"]):
        live.publish(Label("first", "ok", msgspec.Raw(json.dumps(records[0]))))
        before = wait_for(lambda: live.state("trainer", Trainer).intake.book.labels)
        start = time.perf_counter()
        live.publish(*(Label(at, k, origin=at) for at, k in zip(origins, labels, strict=True)))
        wait_for(lambda: live.cards()[-1].labels >= before + len(labels), 600)
        return f"{time.perf_counter() - start:.1f} s"


@contextlib.contextmanager
def pipeline(bootstrap: str) -> Iterator[Live]:
    live = Live(Settings(bootstrap=bootstrap, pipeline=f"benchmark-{uuid.uuid4().hex[:8]}"))
    live.train()
    try:
        yield live
    finally:
        admin = connect(live.settings)
        for deletion in admin.delete_topics(list(live.names.values())).values():
            deletion.result()


def measure(bootstrap: str, size: int, folder: Path) -> dict[str, str]:
    records, labels = orders(size)
    with pipeline(bootstrap) as live:
        priorities = np.random.default_rng(0).random(size).tolist()
        reasons = ["audit", "uncertain", "uncertain"]
        live.publish(
            *(
                query(str(n), records[n], priority=priorities[n], reason=reasons[n % 3])
                for n in range(size)
            )
        )
        sheet = folder / f"{size}.csv"
        exported = command(live, "export-queries", sheet)
        results = page(live, size) | {"Export all": exported}
        sheet.write_bytes(
            sheet.read_bytes().replace(b",,ok,", b",ok,,").replace(b",,,a", b",ok,,a")
        )
        results["Import all"] = command(live, "import-labels", sheet)
        assert len(live.raw("labels")) == ANSWERS + size
        unasked = write_csv(folder / "unasked.csv", records, labels)
        results["Import as many whole records"] = command(
            live, "import-labels", unasked, "--records"
        )
    with pipeline(bootstrap) as live:
        results["Learn as many labels by origin"] = by_origin(live, records, labels)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bootstrap", help="a broker on which to make and delete scratch pipelines")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 100_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = {n: measure(arguments.bootstrap, n, Path(folder)) for n in arguments.sizes}
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()

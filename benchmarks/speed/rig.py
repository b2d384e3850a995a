"""What the measurements share: streams, pipelines that have been learning, and workers."""

import copy
import functools
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka.admin import NewTopic

from leafwatch.agents.kafka.cluster import connect
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.outbox import PATIENCE, Outbox
from leafwatch.agents.kafka.tail import Tail
from leafwatch.agents.training import publish_trainer
from leafwatch.backtesting.run import Run
from leafwatch.files import Rows, read_rows
from leafwatch.loop import Loop
from leafwatch.models.history import read_history
from leafwatch.models.record_clock import RecordClock
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings

HISTORY, ROWS = 1_000, 60_000
LEAFWATCH = (sys.executable, "-m", "leafwatch")
# The agents that each process is given. One that is given none runs all four.
LAYOUTS = {
    "all four, the classifier apart": (["classifier"], ["monitor", "sampler", "trainer"]),
    "all four in one process": ([],),
}


@dataclass
class Stream:
    values: list[bytes]
    labels: list[ClassName | None]
    history: int = HISTORY

    @functools.cached_property
    def trainer(self) -> Trainer:
        """A trainer that has learned the whole stream, on 1% of its labels."""
        past = Rows(self.values[: self.history], self.labels[: self.history])
        loop = Loop(read_history([past], Settings()), Settings(), 100, self.history)
        rows = zip(self.values[self.history :], self.labels[self.history :], strict=True)
        Run(loop, 200, lambda row, label: label).play(rows, {}, lambda rows: None)
        return loop.trainer

    def label_of(self, query: Query) -> ClassName | None:
        """For a topic of one partition that holds the stream over and over."""
        return self.labels[int(query.origin.rpartition(":")[2]) % len(self.labels)]


class Rig:
    def __init__(
        self, streams: Path, bootstrap: str, folder: Path, only: list[str], peers: str = ""
    ) -> None:
        self.streams, self.bootstrap, self.folder, self.only = streams, bootstrap, folder, only
        self.peers_python = peers
        self.admin = connect(Settings(bootstrap=bootstrap))
        self._pipelines: list[str] = []

    def close(self) -> None:
        """Delete the topics made so far."""
        made = [t for t in self.admin.list_topics().topics if t.split(".")[0] in self._pipelines]
        for deletion in self.admin.delete_topics(made).values() if made else ():
            deletion.result()

    def file(self, name: str) -> Path:
        return self.streams / f"{name}.csv.gz"

    def stream(self, name: str) -> Stream:
        chunks = list(read_rows(self.file(name), "label", limit=ROWS))
        return Stream([v for c in chunks for v in c.values], [k for c in chunks for k in c.labels])

    def topic(self, config: dict[str, str] | None = None) -> str:
        name = self.pipeline_name()
        self.admin.create_topics([NewTopic(name, 1, 1, config=config or {})])[name].result()
        return name

    def pipeline_name(self) -> str:
        """A new name, whose topics are deleted at the end."""
        self._pipelines.append(f"speed-{uuid.uuid4().hex[:10]}")
        return self._pipelines[-1]

    def pipeline(self, stream: Stream, **topics: str) -> Settings:
        settings = Settings(bootstrap=self.bootstrap, pipeline=self.pipeline_name(), topics=topics)
        trainer = Trainer(settings, copy.deepcopy(stream.trainer.state))
        trainer.move_to(RecordClock())
        trainer.state.releases.due = ("has been learning", True)
        publish_trainer(settings, lambda first: trainer)
        return settings

    def fill(self, topic: str, values: list[bytes], count: int, rate: float | None = None) -> None:
        """Send `count` records, going round `values`."""
        settings = Settings(bootstrap=self.bootstrap, topics={"records": topic})
        burst = 10_000 if rate is None else max(1, int(rate / 1_000))
        tuning = PATIENCE | {
            "delivery.report.only.error": True,
            "linger.ms": 5 if rate is None else 0,
        }
        with Outbox(settings, tuning) as outbox:
            started = time.monotonic()
            for sent in range(0, count, burst):
                time.sleep(max(0.0, started + sent / rate - time.monotonic()) if rate else 0)
                some = [values[n % len(values)] for n in range(sent, min(count, sent + burst))]
                outbox.send_many("records", some, [None] * len(some))


@contextmanager
def worker(*command: str) -> Iterator[psutil.Popen]:
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
        process.wait()


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def timed(*command: str | Path) -> Timed:
    """Run a whole process. Its memory is sampled, since the system's peak would include ours."""
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        if process.returncode:
            raise SystemExit(f"This has failed: {' '.join(map(str, command))}")
        seconds = time.monotonic() - started
        output.seek(0)
        return Timed(seconds, peak / 2**20, output.read())


def run_command(settings: Settings, *words: str) -> tuple[str, ...]:
    topics = [f"--topics={role}={name}" for role, name in settings.topics.items()]
    where = ("--bootstrap", settings.bootstrap, "--pipeline", settings.pipeline)
    return (*LEAFWATCH, "run", *words, *where, *topics)


@contextmanager
def answering(settings: Settings, label_of: Callable[[Query], ClassName | None]) -> Iterator[None]:
    """Answer every query at once, beside the block."""
    done = threading.Event()

    def answer() -> None:
        with Log(settings) as log, Tail(log, "queries") as queries, Outbox(settings) as outbox:
            while not done.is_set():
                outbox.publish(Label(query.id, label_of(query)) for query in queries.read(0.1))

    thread = threading.Thread(target=answer)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def wait_for_output(
    log: Log, topic: str, count: int, process: psutil.Popen, step: float = 0.05
) -> None:
    while log.bounds(topic)[1] < count:
        if process.poll() is not None:
            raise SystemExit(f"This has ended early: {' '.join(process.args)}")
        time.sleep(step)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*names: str) -> None:
    print_row(*names)
    print("|" + "---|" * len(names))

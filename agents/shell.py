"""What the four agents share: a thread of their own, and starting afresh when Kafka fails."""

import asyncio
import contextlib
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from confluent_kafka import KafkaException

from leafwatch.agents.formats import Converted, Converter, RegistryUnavailable
from leafwatch.agents.kafka.failures import REMEDIES, explain, unmasked
from leafwatch.agents.observer import Observer, Status
from leafwatch.schemas.settings import Settings

logger = logging.getLogger(__name__)
Work = TypeVar("Work")
Result = TypeVar("Result")

RETRY_SECONDS = 1
BEHIND_SECONDS = 30


@dataclass
class Process:
    """What the agents of one process have in common."""

    settings: Settings
    observer: Observer = field(default_factory=Observer)
    stopping: threading.Event = field(default_factory=threading.Event)
    # While this is false, silence on a topic says nothing about the stream.
    reachable: bool = True


class AbandonedError(Exception):
    """The process is stopping, and what the agent waits for is not coming."""


class Shell(ABC, Generic[Work]):
    """Connects one agent's logic to Kafka.

    All its work runs on one thread, so an agent that trains or waits holds no other up. There is
    one way to recover: drop the clients and all that is uncommitted, as a crash would.
    """

    def __init__(self, name: str, process: Process) -> None:
        self.name, self.process = name, process
        self.settings, self.observer = process.settings, process.observer
        self._thread = ThreadPoolExecutor(1, f"leafwatch-{name}")
        self._converter = Converter(self.settings)
        self.status: Status | None = None
        self._kept_up, self._is_late = time.monotonic(), False
        self.set_status("starting")

    @abstractmethod
    def poll(self) -> Work | None:
        """Connect if need be, and wait briefly for work."""

    @abstractmethod
    def handle(self, work: Work) -> None:
        """Run the logic on `work`, and publish what comes of it."""

    @abstractmethod
    def finish(self) -> None:
        """Commit what has been done."""

    @abstractmethod
    def reset(self) -> None:
        """Drop whatever is uncommitted, so that `poll` starts from Kafka alone."""

    def close(self) -> None:
        self.reset()

    async def next_work(self) -> Work | None:
        """The next batch, or None once the agent has stopped."""
        return await self._on_thread(self._next_work)

    async def do(self, work: Work) -> None:
        await self._on_thread(lambda: self._do(work))

    async def shut_down(self) -> None:
        await self._on_thread(self.close)
        self._thread.shutdown(wait=False)

    def set_status(self, status: Status) -> None:
        if status != self.status:
            self.status, self._kept_up = status, time.monotonic()
            self.observer.status(self.name, status)

    def note_pace(self, behind: bool) -> None:
        """Log a lasting backlog, and its end. The backlog itself waits in Kafka, not in memory."""
        now = time.monotonic()
        if not behind:
            if self._is_late:
                logger.info("The %s has caught up", self.name)
            self._kept_up, self._is_late = now, False
        elif not self._is_late and now - self._kept_up > BEHIND_SECONDS:
            self._is_late = True
            logger.warning(
                "The %s has been behind for %d s. Its input waits in Kafka, for as long as the "
                "topic keeps it. If this lasts, give it more CPU, or classifiers more copies.",
                self.name,
                BEHIND_SECONDS,
            )

    def to_json(self, values: list[bytes | None]) -> Converted:
        """Convert records, waiting out an outage of the schema registry."""
        while True:
            try:
                converted = self._converter.to_json(values)
                self.set_status("active")
                return converted
            except RegistryUnavailable as error:
                logger.warning("The %s reads no more for now: %s", self.name, error)
                self.set_status("waiting")
                self.observer.alive(self.name)
            if self.process.stopping.wait(RETRY_SECONDS):
                raise AbandonedError

    def while_waiting(self) -> None:
        """For the outbox to call while Kafka takes nothing."""
        self.observer.alive(self.name)
        if self.process.stopping.is_set() and not self.process.reachable:
            raise AbandonedError

    def _next_work(self) -> Work | None:
        while not self.process.stopping.is_set():
            self.observer.alive(self.name)
            with self._recovering():
                if work := self.poll():
                    return work
        with self._recovering():
            self.finish()
        return None

    def _do(self, work: Work) -> None:
        with self._recovering():
            self.handle(work)

    async def _on_thread(self, function: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function)

    @contextlib.contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            with unmasked():
                yield
        except AbandonedError:
            self.reset()
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() in REMEDIES:
                raise explain(error, self.settings) from None
            logger.warning("The %s starts again from its last commit: %s", self.name, error.str())
            self.set_status("recovering")
            self.reset()
            self.process.stopping.wait(RETRY_SECONDS)

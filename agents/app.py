"""The Faust application: one agent for each role, fed whole batches by confluent-kafka.

Faust's own transport is off. It handles one event at a time, and commits offsets whose
outputs were never delivered.
"""

import asyncio
import contextlib
import logging
import sys
import threading
from collections.abc import AsyncIterable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import faust
from faust.app.base import BootStrategy

from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.observer import Observer
from leafwatch.agents.probe import probe_cluster
from leafwatch.agents.shell import Process, Shell
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import AGENTS

logger = logging.getLogger(__name__)

# How long agents get to commit once told to stop. Whatever takes longer is safe to abandon.
STOP_SECONDS = 4


class Batches(faust.Channel[Any]):
    """A channel that reads from a shell, and ends when the shell has stopped."""

    def __init__(self, app: faust.App, shell: Shell[Any]) -> None:
        super().__init__(app)
        self._shell = shell

    def clone(self, *, is_iterator: bool | None = None, **options: Any) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if (work := await self._shell.next_work()) is None:
            raise StopAsyncIteration
        return work


class _OnlyAgents(BootStrategy):
    enable_kafka = enable_web = enable_sensors = False


class _App(faust.App):
    BootStrategy = _OnlyAgents
    logger = logging.getLogger("faust.app")

    async def on_first_start(self) -> None:
        """Make no data folders: Kafka is the only store."""


def run_agents(
    settings: Settings,
    agents: Iterable[str] = AGENTS,
    stop: threading.Event | None = None,
    observer: Observer | None = None,
) -> bool:
    """Run `agents` until `stop` is set, or one fails, which sets it and raises here.

    Returns whether all of them stopped in time. Any others are still on their threads.
    """
    require_topics(settings)
    process = Process(settings, observer or Observer(), stop or threading.Event())
    shells = [_shell(name, process) for name in dict.fromkeys(agents)]
    # The classifier must not wait long for the interpreter while another agent computes.
    sys.setswitchinterval(0.001)
    threading.Thread(
        target=probe_cluster, args=[process], name="leafwatch-probe", daemon=True
    ).start()
    return asyncio.run(_serve(process, shells))


@contextlib.contextmanager
def running(
    settings: Settings, agents: Iterable[str] = AGENTS, observer: Observer | None = None
) -> Iterator[threading.Event]:
    """Run `agents` beside the block. If one fails, the event is set and the exit raises."""
    stop = threading.Event()
    with ThreadPoolExecutor(1, "leafwatch-agents") as thread:
        outcome = thread.submit(run_agents, settings, agents, stop, observer)
        outcome.add_done_callback(lambda _: stop.set())
        try:
            yield stop
        finally:
            stop.set()
            outcome.result()


async def _serve(process: Process, shells: list[Shell[Any]]) -> bool:
    app = _App(process.settings.pipeline)
    endings = [_add_agent(app, shell) for shell in shells]
    await app.start()
    while not process.stopping.is_set():
        await asyncio.sleep(0.1)
    ended, unfinished = await asyncio.wait(endings, timeout=STOP_SECONDS)
    if unfinished:
        logger.warning("Stopping without a last commit. The next start repeats that work.")
    await app.stop()
    for ending in ended:
        ending.result()
    return not unfinished


def _add_agent(app: faust.App, shell: Shell[Any]) -> asyncio.Future[None]:
    """Give `app` the agent of `shell`, and return the future of its end."""
    ending: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @app.agent(Batches(app, shell), name=shell.name)
    async def agent(batches: AsyncIterable[Any]) -> None:
        try:
            try:
                async for batch in batches:
                    await shell.do(batch)
            finally:
                # A process that has lost an agent must not look well.
                shell.process.stopping.set()
                shell.set_status("stopped")
                await shell.shut_down()
        except Exception as failure:
            # Raised by `run_agents`. Faust would only start the agent again.
            ending.set_exception(failure)
        else:
            ending.set_result(None)

    return ending


def _shell(name: str, process: Process) -> Shell[Any]:
    """Import only what this agent needs: a classifier starts without scikit-learn."""
    if name == "classifier":
        from leafwatch.agents.classifier import ClassifierShell

        return ClassifierShell(process)
    if name == "trainer":
        from leafwatch.agents.trainer import TrainerShell

        return TrainerShell(process)
    if name == "monitor":
        from leafwatch.agents.monitor import MonitorShell

        return MonitorShell(process)
    from leafwatch.agents.single import SingleShell
    from leafwatch.models.sampler import Sampler

    return SingleShell(name, Sampler, process)

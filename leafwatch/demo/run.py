"""Starting a broker and the four agents, and feeding them the script."""

import threading
import time
from contextlib import ExitStack

from rich.live import Live

from leafwatch.agents.app import running
from leafwatch.agents.kafka.cluster import create_topics
from leafwatch.agents.kafka.embedded import embedded_broker
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.agents.observer import Observer, Status
from leafwatch.agents.training import publish_trainer
from leafwatch.demo.screen import Screen
from leafwatch.demo.script import Script, write_script
from leafwatch.models.model import Model
from leafwatch.models.trainer import Trainer
from leafwatch.replaying.feeder import Feeder, at_rate, outgoing
from leafwatch.replaying.replay import require_outcomes, verdicts_of
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import AGENTS
from leafwatch.terminal import err, out, verdict_lines

_LABEL_DELAY = 200
_START_SECONDS = 60


class _Readiness(Observer):
    def __init__(self) -> None:
        self.waiting = set(AGENTS)

    def status(self, agent: str, status: Status) -> None:
        if status == "active":
            self.waiting.discard(agent)


def run_demo(settings: Settings, seconds: float, embedded: bool, with_agents: bool) -> None:
    with ExitStack() as stack:
        err.print("Training the first model. The first run also compiles the scoring code.")
        if embedded:
            settings = stack.enter_context(embedded_broker(settings))
        script = write_script(seconds, settings.seed)
        frozen = script.right_if_frozen(_first_model(settings, script))
        stopped = threading.Event()
        if with_agents:
            err.print(f"Starting four agents on {settings.bootstrap}, as {settings.pipeline}.")
            readiness, deadline = _Readiness(), time.monotonic() + _START_SECONDS
            stopped = stack.enter_context(running(settings, AGENTS, readiness))
            while readiness.waiting and time.monotonic() < deadline and not stopped.wait(0.1):
                pass
        feeder = stack.enter_context(Feeder(settings, follow=True, label_delay=_LABEL_DELAY))
        screen = Screen(script, feeder, frozen)
        _play(script, feeder, screen, stopped)
    require_outcomes(feeder)
    if not out.is_terminal:
        out.print("", verdict_lines(verdicts_of(feeder), "record"))
    out.print("", screen.summary())


def _first_model(settings: Settings, script: Script) -> Model:
    """Train the pipeline, unless an earlier demo has."""
    create_topics(settings)
    with Log(settings) as log:
        if not ModelStore(log).cards():
            return publish_trainer(
                settings, lambda first: Trainer.start(script.history, settings, first)
            )
        model = ModelStore(log).load()
    if model.features != script.history.features:
        raise LeafwatchError(
            f"The pipeline {settings.pipeline} is in use for other records than the demo's. "
            "Name another with --pipeline."
        )
    return model


def _play(script: Script, feeder: Feeder, screen: Screen, stopped: threading.Event) -> None:
    period, shown = 0.25 if out.is_terminal else 3, time.monotonic()
    with Live(console=out, auto_refresh=False) as live:
        for _ in feeder.feed(outgoing([script.rows], 0, feeder.partitions), at_rate(script.rate)):
            if stopped.is_set():
                return
            if time.monotonic() - shown >= period:
                shown = time.monotonic()
                if out.is_terminal:
                    live.update(screen.panel(), refresh=True)
                else:
                    out.print(screen.line(), soft_wrap=True)

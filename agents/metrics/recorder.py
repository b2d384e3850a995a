"""Turning what the agents report into metrics. Nothing here runs for each record."""

import time
from collections import OrderedDict
from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING, get_args

from leafwatch.agents.health import Health
from leafwatch.agents.metrics.instruments import Instruments, Reading
from leafwatch.agents.metrics.readings import CASES, ClassLabels, readings_of
from leafwatch.agents.observer import Observer, Status
from leafwatch.models.classifier import Batch, Outcome
from leafwatch.models.model import Model
from leafwatch.schemas.bulletins import Bulletin
from leafwatch.schemas.drift import Verdict, Window
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.queries import AUDIT, Label, Query

if TYPE_CHECKING:
    from leafwatch.agents.term import Logic

# How many unanswered queries are remembered, to time their answers.
TIMED_QUERIES = 100_000
# Series that start at 0 with their agent, since Prometheus cannot see a rise from nothing.
_COUNTERS: dict[str, list[tuple[str, ...]]] = {
    "classifier": [("predictions_total",), ("models_refused_total",)],
    "monitor": [("late_records_total",), ("tombstones_total",)],
    "sampler": [("queries_total", AUDIT), ("queries_total", "learning")],
    "trainer": [
        ("labels_total",),
        ("models_published_total",),
        *(("verdicts_total", case) for case in CASES),
    ],
}
_HISTOGRAMS = {
    "classifier": ["latency_seconds", "batch_seconds"],
    "trainer": ["answer_delay_seconds", "training_seconds"],
}


class Recorder(Observer):
    def __init__(self, pipeline: str) -> None:
        self.instruments = Instruments(pipeline)
        self.instruments.show("", "build", [("build_info", 1, version("leafwatch"))])
        self._classes = ClassLabels()
        self._asked_at: OrderedDict[int, float] = OrderedDict()
        self._built_at: float | None = None

    def take_pulse(self, health: Health) -> None:
        """Call this for each scrape: a stuck agent reports nothing by itself."""
        self.instruments.show("", "health", _health_readings(health))

    def status(self, agent: str, status: Status) -> None:
        if status == "starting":
            for series in [*_COUNTERS[agent], ("dead_letters_total", agent)]:
                self.instruments.counter(*series)
            for name in _HISTOGRAMS.get(agent, []):
                self.instruments.histogram(name)

    def lag(self, agent: str, lags: dict[tuple[str, int], int]) -> None:
        readings = (("lag_messages", n, agent, topic, str(p)) for (topic, p), n in lags.items())
        self.instruments.show(agent, "lag", readings)

    def classified(self, batch: Batch, outcome: Outcome, model: Model, seconds: float) -> None:
        if count := len(outcome.kept):
            waited = time.time() - float(batch.times[outcome.kept[0]])
            self.instruments.counter("predictions_total").inc(count)
            self.instruments.histogram("latency_seconds").observe(max(0.0, waited))
            self.instruments.histogram("batch_seconds").observe(seconds)

    def serving(self, model: Model) -> None:
        readings: list[Reading] = [
            ("model_version", model.version, "classifier"),
            ("model_timestamp_seconds", model.card.time),
        ]
        self.instruments.show("classifier", "model", readings)

    def refused(self, version: int) -> None:
        self.instruments.counter("models_refused_total").inc()

    def received(self, agent: str, message: object) -> None:
        if isinstance(message, Query):
            self._asked_at[hash(message.id)] = message.time
            if len(self._asked_at) > TIMED_QUERIES:
                self._asked_at.popitem(last=False)
        elif isinstance(message, Label):
            self.instruments.counter("labels_total").inc()
            if (asked_at := self._asked_at.pop(hash(str(message.id)), None)) is not None:
                delay = max(0.0, time.time() - asked_at)
                self.instruments.histogram("answer_delay_seconds").observe(delay)

    def ticked(self, agent: str, logic: "Logic", seconds: float) -> None:
        if agent != "trainer":
            return
        releases = logic.state.releases
        if self._built_at not in (None, releases.built_at):
            self.instruments.histogram("training_seconds").observe(seconds)
        self._built_at = releases.built_at
        self.instruments.show(agent, "model", [("model_version", releases.version, agent)])

    def sent(self, agent: str, message: object) -> None:
        count = self.instruments.counter
        match message:
            case DeadLetter():
                count("dead_letters_total", agent).inc()
            case Query():
                count("queries_total", AUDIT if message.reason == AUDIT else "learning").inc()
            case Window():
                count("late_records_total").inc(message.late)
                count("tombstones_total").inc(message.tombstones)
            case Verdict():
                count("verdicts_total", message.case + (message.sign or "")).inc()
            case Model():
                count("models_published_total").inc()

    def checkpointed(self, agent: str, size: int, written: int, seconds: float) -> None:
        self.instruments.show(agent, "checkpoint", [("checkpoint_bytes", size, agent)])
        self.instruments.histogram("checkpoint_seconds", agent).observe(seconds)

    def bulletin(self, agent: str, bulletin: Bulletin | None) -> None:
        if bulletin is not None:
            self.instruments.show(agent, "bulletin", readings_of(agent, bulletin, self._classes))
            return
        # Another copy speaks for this agent now.
        for group in ("bulletin", "checkpoint", "model"):
            self.instruments.show(agent, group, [])
        if agent == "trainer":
            self._built_at = None


def _health_readings(health: Health) -> Iterator[Reading]:
    yield "broker_reachable", health.reachable
    for agent, status in health.statuses.copy().items():
        yield "agent_alive", health.fault(agent) is None, agent
        for each in get_args(Status):
            yield "agent_status", each == status, agent, each

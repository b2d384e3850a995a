"""Health, metrics and the log of events, as the one observer that agents take."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator

from leafwatch.agents.health import Health
from leafwatch.agents.logs import Journal
from leafwatch.agents.metrics.recorder import Recorder
from leafwatch.agents.metrics.server import serving_http
from leafwatch.agents.observer import Observer
from leafwatch.schemas.settings import Settings

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def telemetry(settings: Settings, agents: Iterable[str]) -> Iterator[Observer]:
    """Serve /metrics and the health endpoints for `agents`, which must be given this observer."""
    health, recorder = Health(agents), Recorder(settings.pipeline)
    with serving_http(settings, health, recorder) as address:
        logger.info("Metrics are at %s/metrics", address)
        yield together(health, recorder, Journal())


def together(*observers: Observer) -> Observer:
    """An observer that passes every report on to all of `observers`."""
    joint = Observer()
    for name in vars(Observer):
        if not name.startswith("_"):
            setattr(joint, name, _calling([getattr(each, name) for each in observers]))
    return joint


def _calling(hooks: list[Callable[..., None]]) -> Callable[..., None]:
    def call(*arguments: object) -> None:
        for hook in hooks:
            hook(*arguments)

    return call

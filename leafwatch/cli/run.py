"""`leafwatch run`"""

import logging
import os
import signal
import threading

import click

from leafwatch.cli.options import BUDGET, CLUSTER, FIELDS, LEARNING, with_settings
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings

EXIT_SECONDS = 4.7


@click.command()
@click.argument(
    "agents", nargs=-1, type=click.Choice(["classifier", "monitor", "sampler", "trainer"])
)
@with_settings(
    *CLUSTER,
    *BUDGET,
    *FIELDS,
    *LEARNING,
    "format",
    "registry",
    "probabilities",
    "exactly_once",
    "window_seconds",
    "false_alarm_every",
    "host",
    "port",
    "log_format",
    "log_level",
)
def command(agents: tuple[str, ...], settings: Settings) -> None:
    """Run the named agents, or all four, until stopped.

    Serves /metrics, /healthz, /livez and /readyz over HTTP.
    """
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        stop.set()
        # Whatever is still under way by then, such as start-up, is as safe to cut off as a crash.
        deadline = threading.Timer(EXIT_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)

    from leafwatch.agents.app import run_agents
    from leafwatch.agents.logs import start_logging
    from leafwatch.agents.telemetry import telemetry
    from leafwatch.schemas.topics import AGENTS

    start_logging(settings)
    with telemetry(settings, agents or AGENTS) as observer:
        try:
            stopped = run_agents(settings, agents or AGENTS, stop, observer)
        except LeafwatchError:
            raise
        except Exception:
            # Through the log, which leaves out the exception's text: it may quote a record.
            logging.getLogger(__name__).exception("An agent failed, so all have stopped")
            raise SystemExit(1) from None
    if not stopped:
        # A normal exit would wait for the agent that is still training, or waiting for Kafka.
        logging.shutdown()
        os._exit(0)

"""`leafwatch run`"""

import logging
import os
import signal
import threading

import click

from leafwatch.cli.options import BUDGET, CLUSTER, FIELDS, LEARNING, with_settings
from leafwatch.schemas.settings import Settings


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
    "host",
    "port",
)
def command(agents: tuple[str, ...], settings: Settings) -> None:
    """Run the named agents, or all four, until stopped."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    from leafwatch.agents.app import run_agents
    from leafwatch.schemas.topics import AGENTS

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("leafwatch").setLevel(logging.INFO)
    if not run_agents(settings, agents or AGENTS, stop):
        # A normal exit would wait for the agent that is still training, or waiting for Kafka.
        logging.shutdown()
        os._exit(0)

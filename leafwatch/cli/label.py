"""`leafwatch label`"""

import logging
import os
import signal
import threading

import click

from leafwatch.cli.options import CLUSTER, with_settings
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.labelling import LABEL_PORT

_STOP_SECONDS = 4


@click.command(
    epilog=f"The port is {LABEL_PORT} unless set. Any --host but loopback needs the secret "
    "LEAFWATCH_LABEL_TOKEN."
)
@with_settings(*CLUSTER, "host", "port")
def command(settings: Settings) -> None:
    """Serve a page and an HTTP API for answering queries."""
    from leafwatch.labelling.server import serving

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    stop = threading.Event()
    with serving(settings) as (address, labelling):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        click.echo(f"Open queries: {labelling.open_queries:,}. Label them at {address}")
        stop.wait()
        # Kafka has every answer that was confirmed, so a broker that is down is not waited for.
        deadline = threading.Timer(_STOP_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()

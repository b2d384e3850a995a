"""`leafwatch status`"""

import time

import click

from leafwatch.cli.options import CLUSTER, json_option, with_settings
from leafwatch.schemas.settings import Settings


@click.command("status")
@json_option
@with_settings(*CLUSTER)
def command(as_json: bool, settings: Settings) -> None:
    """Show agents, lag, model, incidents, budget and accuracy."""
    from leafwatch.schemas.message import encode
    from leafwatch.status.reading import read_status
    from leafwatch.status.screen import screen
    from leafwatch.terminal import out

    status = read_status(settings)
    if as_json:
        click.echo(encode(status))
    else:
        out.print(screen(status, time.time()))

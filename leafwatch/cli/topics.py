"""`leafwatch topics`"""

import click

from leafwatch.cli.options import CLUSTER, with_settings
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings


@click.command()
@click.option(
    "--principal", default="User:leafwatch", show_default=True, help="Who leafwatch signs in as."
)
@with_settings(*CLUSTER, "partitions", "replication")
def command(principal: str, settings: Settings) -> None:
    """Print a script that creates the pipeline's topics and ACLs.

    It is for clusters where `train` may not create them. This command contacts no cluster.
    """
    from leafwatch.agents.kafka.provisioning import provisioning_script

    # A line break would end the comment in which these also stand.
    if not (principal + settings.bootstrap).isprintable():
        raise LeafwatchError("--principal and --bootstrap must each be one line of plain text.")
    click.echo("\n".join(provisioning_script(settings, principal)))

"""`leafwatch resend`"""

import click

from leafwatch.cli.options import CLUSTER, with_settings
from leafwatch.schemas.settings import Settings


@click.command()
@with_settings(*CLUSTER)
def command(settings: Settings) -> None:
    """Send records that became dead letters through again.

    Each is written to the records topic once more, where its other readers will also see it, and
    keeps its first id. Letters that an earlier run has resent are left out.
    """
    from leafwatch.agents.resending import resend

    counts = resend(settings)
    click.echo(f"Resent {counts['resent']:,} records.")
    if counts["gone"]:
        click.echo(f"{counts['gone']:,} have expired, and their dead letters hold no bytes.")
    if counts["other"]:
        click.echo(f"{counts['other']:,} dead letters are not about records, and were left.")

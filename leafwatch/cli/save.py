"""`leafwatch save`"""

from pathlib import Path

import click

from leafwatch.cli import options
from leafwatch.cli.options import CLUSTER, FORMAT, JSON_LINES, OutputFile
from leafwatch.cli.sources import Source, with_range
from leafwatch.schemas.settings import Settings


@click.command("save")
@click.argument("file", type=OutputFile(*JSON_LINES, ".gz"))
@options.label_option(default="label", show_default=True, help="The field to put labels in.")
@with_range
@options.with_settings(*CLUSTER, *FORMAT)
def command(
    settings: Settings, file: Path, label: str, since: str | None, until: str | None
) -> None:
    """Write a range of a pipeline's records, with their labels, as JSON Lines."""
    from leafwatch.replaying.saving import save_recording
    from leafwatch.terminal import row_progress

    source = Source(since=since, until=until)
    with source.recording(settings) as recording, row_progress("Saved", None) as progress:
        saved, labelled, unreadable = save_recording(recording, file, label, progress)
    click.echo(f"Saved {saved:,} records in {file}, {labelled:,} of them with a label.")
    if unreadable:
        click.echo(f"Left out {unreadable:,} that cannot be read; they are dead letters.", err=True)

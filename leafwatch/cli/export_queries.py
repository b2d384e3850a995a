"""`leafwatch export-queries`"""

from pathlib import Path

import click

from leafwatch.cli import options
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings


@click.command("export-queries")
@click.argument("file", type=options.OutputFile(".csv"))
@options.count_option("--limit", "Write only the N most valuable.")
@options.with_settings(*options.CLUSTER)
def command(settings: Settings, file: Path, limit: int | None) -> None:
    """Write the open queries as CSV, to label in a spreadsheet."""
    if file.exists():
        raise LeafwatchError(f"{file} exists, and may hold answers. Remove it, or name a new file.")
    from leafwatch.labelling.export import ENCODING, write_sheet
    from leafwatch.labelling.service import open_labelling

    with open_labelling(settings) as labelling:
        total, classes = labelling.open_queries, labelling.outline.classes.names
        queries = labelling.take("sheet", limit or total)
    if not queries:
        click.echo(f"{settings.pipeline} has no open queries, so no file was written.")
        return
    try:
        with file.open("x", encoding=ENCODING, newline="") as sheet:
            write_sheet(sheet, queries, classes)
    except OSError as error:
        raise LeafwatchError(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    click.echo(f"Wrote {len(queries):,} of {total:,} open queries to {file}.")
    click.echo('Fill in its "label" column, and send it with `leafwatch import-labels`.')

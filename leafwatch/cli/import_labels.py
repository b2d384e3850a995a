"""`leafwatch import-labels`"""

from pathlib import Path

import click

from leafwatch.cli import options
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings


@click.command("import-labels")
@click.argument("file", type=options.INPUT_FILE)
@options.label_option(default="label", show_default=True)
@click.option("--id", "id_", metavar="COLUMN", help="The column of ids.  [default: id]")
@click.option("--origin", metavar="COLUMN", help="The column of the predictions' origins.")
@click.option("--records", is_flag=True, help="Each row is a whole record, as for `train`.")
@click.option("--new-class", multiple=True, metavar="NAME", help="A class that the model lacks.")
@click.option("--skip-refused", is_flag=True, help="Send the rest if some labels cannot be used.")
@options.with_settings(*options.CLUSTER)
def command(
    settings: Settings,
    file: Path,
    label: str,
    id_: str | None,
    origin: str | None,
    records: bool,
    new_class: tuple[str, ...],
    skip_refused: bool,
) -> None:
    """Send the labels in a file: answers to queries, or labels nobody asked for."""
    if records and (id_ or origin):
        raise click.UsageError("With --records, ids come from the pipeline's id field.")
    from leafwatch.files import read_rows
    from leafwatch.files.reading import opened
    from leafwatch.labelling.imports import LabelFile, refusals, summary
    from leafwatch.labelling.service import open_labelling
    from leafwatch.labelling.vetting import Refused

    reader = LabelFile()
    with open_labelling(settings) as labelling, opened(file) as sheet:
        if records:
            given = reader.records(read_rows(file, label), labelling.outline)
        else:
            given = reader.sheet(sheet, file.name, id_ or "id", label, origin)
        try:
            receipt = labelling.send(given, new_class, skip_refused)
        except Refused as error:
            remedy = f"Correct {file.name}, or leave those out with --skip-refused."
            raise LeafwatchError(f"{error}\n{refusals(error.receipt)}{remedy}") from None
    click.echo(refusals(receipt), err=True, nl=False)
    click.echo(summary(receipt, reader.blank))

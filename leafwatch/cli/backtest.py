"""`leafwatch backtest`."""

from pathlib import Path

import click

from leafwatch.cli.options import BUDGET, FIELDS, INPUT_FILE, LEARNING, OUTPUT_FILE, with_settings
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.pace import BACKTEST_HISTORY, BACKTEST_RATE

_COUNT = click.IntRange(min=1)


@click.command("backtest")
@click.argument("file", type=INPUT_FILE)
@click.option("--label", required=True, metavar="COLUMN", help="The column that holds the class.")
@click.option(
    "--history",
    type=_COUNT,
    default=BACKTEST_HISTORY,
    show_default=True,
    metavar="N",
    help="The first N rows are labelled.",
)
@click.option("--limit", type=_COUNT, metavar="N", help="Read N rows in all, history included.")
@click.option(
    "--label-delay",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="An answer arrives N records after its query.",
)
@click.option(
    "--rate",
    type=click.FloatRange(min=0, min_open=True),
    default=BACKTEST_RATE,
    show_default=True,
    metavar="N",
    help="The records a second to simulate.",
)
@click.option("--predictions", type=OUTPUT_FILE, help="Write each row's prediction as CSV.")
@click.option("--events", type=OUTPUT_FILE, help="Write the drift topic's messages as JSON Lines.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@with_settings(*BUDGET, "policy", *LEARNING, "partitions", *FIELDS)
def command(
    settings: Settings,
    file: Path,
    label: str,
    history: int,
    limit: int | None,
    label_delay: int,
    rate: float,
    predictions: Path | None,
    events: Path | None,
    as_json: bool,
) -> None:
    """Run the whole loop over a labelled file, with no broker."""
    from leafwatch.backtesting.run import run_backtest
    from leafwatch.backtesting.screen import show_result, warn_of_losses
    from leafwatch.files import read_rows
    from leafwatch.schemas.message import encode
    from leafwatch.terminal import row_progress

    with row_progress("Read", limit) as progress:
        result = run_backtest(
            read_rows(file, label, limit=limit),
            settings,
            history=history,
            label_delay=label_delay,
            rate=rate,
            progress=progress,
        )
    warn_of_losses(result)
    if predictions:
        result.write_predictions(predictions)
    if events:
        result.write_events(events)
    if as_json:
        click.echo(encode(result.summary()))
    else:
        show_result(result)

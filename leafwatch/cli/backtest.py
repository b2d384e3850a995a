"""`leafwatch backtest`"""

from pathlib import Path
from typing import Any

import click

from leafwatch.cli import options
from leafwatch.cli.options import BUDGET, CLUSTER, FIELDS, FORMAT, JSON_LINES, LEARNING, OutputFile
from leafwatch.cli.sources import Source, with_source
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.pace import BACKTEST_HISTORY, BACKTEST_RATE


@click.command("backtest")
@options.label_option(required=True)
@options.count_option("--history", f"The first N rows are labelled.  [default: {BACKTEST_HISTORY}]")
@options.count_option("--limit", "Read N rows in all, history included.")
@options.delay_option
@options.rate_option(f"The records a second to simulate.  [default: {BACKTEST_RATE}]")
@click.option("--predictions", type=OutputFile(".csv"), help="Write each row's prediction as CSV.")
@click.option(
    "--events", type=OutputFile(*JSON_LINES), help="Write the drift topic's messages as JSON Lines."
)
@click.option(
    "--report", type=OutputFile(".html"), help="Write charts and verdicts as one HTML file."
)
@options.json_option
@options.with_settings(
    *BUDGET,
    "policy",
    "false_alarm_every",
    *LEARNING,
    "partitions",
    "window_seconds",
    *FIELDS,
    *CLUSTER,
    *FORMAT,
    repeatable=("policy", "budget"),
)
@with_source(file_with_pipeline=True)
def command(
    settings: list[Settings],
    source: Source,
    label: str,
    history: int | None,
    limit: int | None,
    label_delay: int,
    rate: float | None,
    predictions: Path | None,
    events: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """Run the whole loop over a labelled file, with no broker.

    With several budgets or policies, each combination runs, and the first is shown in detail.
    With --from-pipeline, FILE is the history, and that pipeline's past is the stream.
    """
    from leafwatch.backtesting import screen
    from leafwatch.backtesting.run import run_backtest
    from leafwatch.schemas.message import encode
    from leafwatch.terminal import row_progress

    results = []
    extra: dict[str, Any] = {}
    for each in settings:
        with row_progress("Read", limit) as progress:
            if source.from_pipeline:
                from leafwatch.backtesting.recorded import backtest_recording

                with source.recording(each) as recording:
                    past = source.rows(each, label, limit=history or limit)
                    result, comparison = backtest_recording(past, recording, each, rate, progress)
                extra.setdefault("production", comparison)
            else:
                result = run_backtest(
                    source.rows(each, label, limit=limit),
                    each,
                    history=history or BACKTEST_HISTORY,
                    label_delay=label_delay,
                    rate=rate or BACKTEST_RATE,
                    progress=progress,
                )
        results.append(result)
    first = results[0]
    screen.warn_of_losses(first)
    if predictions:
        first.write_predictions(predictions)
    if events:
        first.write_events(events)
    if report:
        from leafwatch.report.page import write_report

        write_report(report, source.name, results)
    if as_json:
        extra |= {"runs": [result.summary() for result in results]} if len(results) > 1 else {}
        click.echo(encode(first.summary() | extra))
        return
    screen.show_result(first)
    if len(results) > 1:
        screen.show_runs(results)
    if source.from_pipeline:
        from leafwatch.replaying.comparison import show_differences

        show_differences(extra["production"])

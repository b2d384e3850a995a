"""`leafwatch replay`"""

import click

from leafwatch.cli import options
from leafwatch.cli.options import CLUSTER, FORMAT
from leafwatch.cli.sources import Source, with_source
from leafwatch.schemas.settings import Settings


@click.command("replay")
@options.label_option(help="Hold this column back, and answer queries from it.")
@options.count_option("--skip", "Leave out the first N rows, such as the history.", 0, default=0)
@options.count_option("--limit", "Read N rows in all, skipped ones included.")
@options.rate_option("Records a second.  [default: as fast as possible]")
@click.option("--original-pace", is_flag=True, help="With --from-pipeline, keep the records' pace.")
@options.delay_option
@options.json_option
@options.with_settings(*CLUSTER, *FORMAT)
@with_source()
def command(
    settings: Settings,
    source: Source,
    label: str | None,
    skip: int,
    limit: int | None,
    rate: float | None,
    original_pace: bool,
    label_delay: int,
    as_json: bool,
) -> None:
    """Send a file, a topic or another pipeline's past through a running pipeline."""
    if original_pace and (rate or not source.from_pipeline):
        raise click.UsageError("--original-pace goes with --from-pipeline, in place of --rate.")
    if source.from_pipeline and (label or skip or limit or label_delay):
        raise click.UsageError("A pipeline brings its own labels. Cut it with --since and --until.")
    if limit is not None and limit <= skip:
        raise click.UsageError("--limit counts skipped rows too, so it must be more than --skip.")
    from leafwatch.replaying import replay
    from leafwatch.replaying.feeder import as_recorded, at_rate
    from leafwatch.schemas.message import encode
    from leafwatch.terminal import row_progress

    pace, comparison = as_recorded() if original_pace else at_rate(rate), None
    with row_progress("Sent", limit and limit - skip) as progress:
        if source.from_pipeline:
            with source.recording(settings) as recording:
                feeder, comparison = replay.replay_recording(settings, recording, pace, progress)
        else:
            if source.from_topic:
                replay.refuse_overlap(settings, [source.from_topic], source.settings(settings))
            rows, delay = source.rows(settings, label, skip, limit), label_delay if label else None
            feeder = replay.replay_rows(settings, rows, skip, pace, delay, progress)
    if not label and comparison is None:
        click.echo(
            encode({"records": feeder.sent}) if as_json else f"Sent {feeder.sent:,} records."
        )
        return
    if as_json:
        click.echo(encode(replay.summary_of(feeder) | {"production": comparison}))
    else:
        replay.show_replay(feeder, comparison)
    replay.require_outcomes(feeder)

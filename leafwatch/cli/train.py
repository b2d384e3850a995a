"""`leafwatch train`"""

import click

from leafwatch.cli import options
from leafwatch.cli.options import CLUSTER, FIELDS, FORMAT, LEARNING
from leafwatch.cli.sources import Source, with_source
from leafwatch.schemas.settings import Settings


@click.command("train")
@options.label_option()
@options.count_option("--limit", "Learn from the first N rows.")
@click.option("--replace", is_flag=True, help="Discard what the pipeline has learned from answers.")
@options.with_settings(*CLUSTER, "partitions", "replication", *LEARNING, *FIELDS, *FORMAT)
@with_source()
def command(
    settings: Settings, source: Source, label: str | None, limit: int | None, replace: bool
) -> None:
    """Create a pipeline's topics, and publish its first model from labelled history."""
    if label is None and not source.from_pipeline:
        raise click.UsageError("Name the class column with --label.")
    from leafwatch.agents.kafka.cluster import connect
    from leafwatch.agents.training import publish_trainer
    from leafwatch.models.history import read_history
    from leafwatch.models.trainer import Trainer
    from leafwatch.replaying.sources import labelled_rows
    from leafwatch.schemas.topics import topic_names
    from leafwatch.terminal import err, out, show_history

    connect(settings)
    with err.status("Reading the history"):
        if source.from_pipeline:
            with source.recording(settings) as recording:
                history = read_history(labelled_rows(recording, limit), settings)
        else:
            history = read_history(source.rows(settings, label, limit=limit), settings)
    show_history(history)
    with err.status("Training"):
        model = publish_trainer(
            settings, lambda first: Trainer.start(history, settings, first), replace
        )
    names = topic_names(settings)
    out.print(f"\nPublished version {model.version} on {names['models']}.")
    again = f"--bootstrap {settings.bootstrap} --pipeline {settings.pipeline}"
    out.print(
        f"Send records to {names['records']}, and start: leafwatch run {again}", soft_wrap=True
    )

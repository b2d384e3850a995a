"""`leafwatch train`"""

import shlex

import click

from leafwatch.cli import options
from leafwatch.cli.options import CLUSTER, FIELDS, FORMAT, LEARNING
from leafwatch.cli.sources import Source, with_source
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import catalogue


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
    hint = f"Send records to {names['records']}, and start: {_run_command(settings)}"
    out.print(hint, soft_wrap=True, markup=False)


def _run_command(settings: Settings) -> str:
    """`leafwatch run` with the options that reach this pipeline. Secrets are not repeated."""
    given = click.get_current_context().params
    words = ["leafwatch", "run", "--bootstrap", settings.bootstrap, "--pipeline", settings.pipeline]
    secrets = []
    for name in ("config", "topics", "secret_files", "kafka", *FORMAT):
        option, value = "--" + name.replace("_", "-"), given[name]
        if value and name != "config" and catalogue()[name].secret:
            secrets.append(option)
        elif value:
            for each in value if isinstance(value, tuple) else [value]:
                words += [option, str(each)]
    return shlex.join(words) + (f"\nAdd {' and '.join(secrets)} as here." if secrets else "")

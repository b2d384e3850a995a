"""`leafwatch models`"""

from pathlib import Path

import click

from leafwatch.cli.options import CLUSTER, INPUT_FILE, OutputFile, json_option, with_settings
from leafwatch.schemas.settings import Settings


@click.group("models")
def command() -> None:
    """List, roll back, pin, export and import models."""


@command.command("list")
@json_option
@with_settings(*CLUSTER)
def list_versions(settings: Settings, as_json: bool) -> None:
    """Show the retained versions, and why each was built."""
    from leafwatch.control.screen import versions_table
    from leafwatch.control.versions import retained
    from leafwatch.schemas.message import encode
    from leafwatch.terminal import out

    cards = retained(settings)
    if as_json:
        click.echo(encode({"serving": cards[-1].version, "versions": cards}))
    else:
        out.print(versions_table(cards))


@command.command()
@click.argument("version", type=int)
@with_settings(*CLUSTER)
def rollback(settings: Settings, version: int) -> None:
    """Serve VERSION again, until the newest model keeps up with it."""
    from leafwatch.control.screen import switch_lines
    from leafwatch.control.versions import restore

    click.echo(switch_lines(restore(settings, version, pin=False)))
    click.echo("The newest model comes back once it keeps up. To prevent that, pin a version.")


@command.command()
@click.argument("version", type=int, required=False)
@with_settings(*CLUSTER)
def pin(settings: Settings, version: int | None) -> None:
    """Serve VERSION, or the current model, until unpinned. Learning goes on meanwhile."""
    from leafwatch.control.screen import switch_lines
    from leafwatch.control.versions import restore, retained

    version = retained(settings)[-1].version if version is None else version
    click.echo(switch_lines(restore(settings, version, pin=True)))


@command.command()
@with_settings(*CLUSTER)
def unpin(settings: Settings) -> None:
    """Serve the newest model again, after a pin or a rollback."""
    from leafwatch.control import versions
    from leafwatch.control.screen import switch_lines

    switch = versions.unpin(settings)
    click.echo(switch_lines(switch) if switch else "Nothing is pinned or rolled back.")


@command.command()
@click.argument("file", type=OutputFile(".zip"))
@click.option("--model-only", is_flag=True, help="Leave out the trainer's state and labelled rows.")
@click.option("--version", type=int, help="An earlier version, without the trainer's state.")
@with_settings(*CLUSTER)
def export(settings: Settings, file: Path, model_only: bool, version: int | None) -> None:
    """Write the model, and what is needed to go on learning, to FILE."""
    from leafwatch.control.exporting import export_model

    model = export_model(settings, file, version, model_only)
    what = "alone" if model_only or version is not None else "and the trainer's labelled rows"
    click.echo(f"Wrote version {model.version} {what} to {file} ({file.stat().st_size:,} bytes).")


@command.command("import")
@click.argument("file", type=INPUT_FILE)
@click.option("--replace", is_flag=True, help="Discard what the pipeline has learned from answers.")
@with_settings(*CLUSTER, "partitions", "replication")
def import_file(settings: Settings, file: Path, replace: bool) -> None:
    """Start a pipeline from an exported FILE. It creates topics as `train` does."""
    from leafwatch.control.importing import import_model

    model = import_model(settings, file, replace)
    pinned = " It is pinned, as it was there." if model.card.pinned else ""
    click.echo(f"Published version {model.version}: {model.card.reason}.{pinned}")

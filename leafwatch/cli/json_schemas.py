"""`leafwatch json-schemas`"""

import json
from pathlib import Path

import click

from leafwatch.schemas.errors import LeafwatchError


@click.command("json-schemas")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a JSON Schema of each topic's messages to FOLDER."""
    from leafwatch.agents.formats.messages import json_schemas

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for role, schema in json_schemas().items():
            path = folder / f"{role}.schema.json"
            path.write_text(json.dumps(schema, indent=2) + "\n")
            click.echo(path)
    except OSError as error:
        raise LeafwatchError(f"Cannot write to {folder}: {error.strerror}. Name another.") from None

"""The command line. Each module here that defines `command` adds one.

Commands import what is heavy inside their functions, which keeps `--help` quick.
"""

import atexit
import gc
import importlib
import os
import pkgutil
from typing import Any

import click

from leafwatch.schemas.errors import LeafwatchError


class Commands(click.Group):
    """Finds the commands, and shows users' errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command | None = getattr(module, "command", None)
        if command and command.help:
            # click would cut it off at the end of the line.
            command.short_help = command.help.partition("\n")[0]
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LeafwatchError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="leafwatch")
def main() -> None:
    """Keep a classifier on a Kafka stream accurate, on few labels."""
    # Our matrices are small: a pool of spinning BLAS threads would only burn CPU.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imports and batches make objects by the thousand, and none needs a scan for cycles.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

"""Options made from the settings, so that each is defined once."""

import functools
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import Setting, catalogue, load_settings, pairs

CLUSTER = ("bootstrap", "pipeline", "kafka", "topics")
FIELDS = ("id_field", "ignore", "keep", "categories", "private", "watch", "watch_confidence")
LEARNING = ("metric", "costs", "seed")
BUDGET = ("budget", "labels_per_hour", "labels_per_day")

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
Function = Callable[..., Any]


class _OutputFile(click.Path):
    """Refuses, before any work is done, a file that cannot be written."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        if not path.parent.is_dir():
            self.fail(f"The folder {path.parent} does not exist. Create it first.", param, ctx)
        return path


OUTPUT_FILE = _OutputFile(dir_okay=False, writable=True)


def with_settings(*names: str) -> Callable[[Function], Function]:
    """Give a command an option for each named setting, and pass it `settings`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def run(config: Path | None, **arguments: Any) -> Any:
            files = [value.resolve() for value in arguments.values() if isinstance(value, Path)]
            if twice := [file for file in files if files.count(file) > 1]:
                raise click.UsageError(f"{twice[0]} is named twice, and would be overwritten.")
            given = {name: arguments.pop(name) for name in dict.fromkeys(names)}
            options = {
                name: pairs(value, name) if catalogue()[name].container is dict else value
                for name, value in given.items()
                if value not in (None, ())
            }
            return function(settings=load_settings(options, config), **arguments)

        decorated: Function = click.option(
            "--config",
            type=INPUT_FILE,
            envvar="LEAFWATCH_CONFIG",
            help="A settings file to read in place of leafwatch.toml.",
        )(run)
        for name in reversed(dict.fromkeys(names)):
            decorated = _option(catalogue()[name])(decorated)
        return decorated

    return decorate


def _option(setting: Setting) -> Callable[[Function], Function]:
    default = getattr(Settings(), setting.name)
    text = setting.description + (f"  [default: {default}]" if default else "")
    option = functools.partial(click.option, setting.option, setting.name, help=text)
    if setting.container is dict:
        return option(multiple=True, metavar="KEY=VALUE")
    if setting.container is tuple:
        return option(multiple=True, metavar="NAME")
    if setting.container is Literal:
        return option(type=click.Choice(typing.get_args(setting.plain_type), case_sensitive=False))
    if setting.plain_type is bool:
        return option(is_flag=True, default=None)
    return option(metavar="TEXT" if setting.plain_type is str else "N")

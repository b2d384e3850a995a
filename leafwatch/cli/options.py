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
FIELDS = ("id_field", "ignore", "private", "watch", "watch_confidence")
LEARNING = ("metric", "costs", "seed")
BUDGET = ("budget", "labels_per_hour", "labels_per_day")

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

Function = Callable[..., Any]


def with_settings(*names: str) -> Callable[[Function], Function]:
    """Give a command an option for each named setting, and pass it `settings`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def run(config: Path | None, **arguments: Any) -> Any:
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
    kinds = {setting.plain_type, *typing.get_args(setting.plain_type)}
    if setting.container is dict:
        return option(multiple=True, metavar="KEY=VALUE")
    if setting.container is tuple:
        return option(multiple=True, metavar="NAME")
    if setting.container is Literal:
        return option(type=click.Choice(typing.get_args(setting.plain_type), case_sensitive=False))
    if bool in kinds:
        return option(is_flag=True, default=None)
    return option(metavar="TEXT" if str in kinds else "N")

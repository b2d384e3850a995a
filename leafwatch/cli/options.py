"""Options made from the settings, so that each is defined once."""

import functools
import typing
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, Literal

import click

from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import Setting, catalogue, load_settings, pairs

CLUSTER = ("bootstrap", "pipeline", "kafka", "secret_files", "topics")
FIELDS = ("id_field", "ignore", "keep", "categories", "private", "watch", "watch_confidence")
FORMAT = ("format", "registry")
LEARNING = ("metric", "costs", "seed")
BUDGET = ("budget", "labels_per_hour", "labels_per_day")

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
JSON_LINES = (".jsonl", ".ndjson", ".json")
Function = Callable[..., Any]
_FORMATS = (
    *(".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xls", ".xlsx"),
    *(".gz", ".zip", ".html", ".pdf", ".png", ".pkl", ".toml"),
)


class OutputFile(click.Path):
    """Refuses, before any work is done, a file that cannot be written.

    It also refuses a name that promises another format. Such a file would not open, and the name
    may be that of the user's own data.
    """

    def __init__(self, *endings: str) -> None:
        super().__init__(dir_okay=False, writable=True)
        self._endings = endings

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        if not path.parent.is_dir():
            self.fail(f"The folder {path.parent} does not exist. Create it first.", param, ctx)
        name = path.name.lower().removesuffix(".gz" if ".gz" in self._endings else "")
        if name.endswith(_FORMATS) and not name.endswith(self._endings):
            wanted = self._endings[0]
            self.fail(f"This writes a {wanted} file, so end the name with {wanted}.", param, ctx)
        return path


def with_settings(*names: str, repeatable: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """Give a command an option for each named setting, and pass it `settings`.

    If some are `repeatable`, that is a list, with an entry for each combination of their values.
    """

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
            varied = [[(n, v) for v in options[n]] for n in repeatable if n in options]
            settings = [load_settings(options | dict(each), config) for each in product(*varied)]
            return function(settings=settings if repeatable else settings[0], **arguments)

        decorated: Function = click.option(
            "--config",
            type=INPUT_FILE,
            envvar="LEAFWATCH_CONFIG",
            help="A settings file to read in place of leafwatch.toml.",
        )(run)
        for name in reversed(dict.fromkeys(names)):
            decorated = _option(catalogue()[name], name in repeatable)(decorated)
        return decorated

    return decorate


def _option(setting: Setting, repeatable: bool) -> Callable[[Function], Function]:
    default = getattr(Settings(), setting.name)
    text = setting.description + (f"  [default: {default}]" if default else "")
    text += "  Repeat it to compare." if repeatable else ""
    option = functools.partial(
        click.option, setting.option, setting.name, help=text, multiple=repeatable
    )
    if setting.container is dict:
        return option(multiple=True, metavar="KEY=VALUE")
    if setting.container is tuple:
        return option(multiple=True, metavar="NAME")
    if setting.container is Literal:
        return option(type=click.Choice(typing.get_args(setting.plain_type), case_sensitive=False))
    if setting.plain_type is bool:
        return option(is_flag=True, default=None)
    return option(metavar="TEXT" if setting.plain_type is str else "N")


def count_option(
    name: str, text: str, least: int = 1, **options: Any
) -> Callable[[Function], Function]:
    kind = click.IntRange(min=least)
    return click.option(name, type=kind, metavar="N", help=text, show_default=True, **options)


def rate_option(text: str) -> Callable[[Function], Function]:
    return click.option(
        "--rate", type=click.FloatRange(0, 1e9, min_open=True), metavar="N", help=text
    )


label_option = functools.partial(
    click.option, "--label", metavar="COLUMN", help="The column that holds the class."
)
delay_option = count_option(
    "--label-delay", "An answer arrives N records after its query.", least=0, default=0
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

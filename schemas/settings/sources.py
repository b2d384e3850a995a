"""Settings from a file, the environment and options, each overriding the one before."""

import difflib
import functools
import os
import tomllib
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings

FILE = Path("leafwatch.toml")
_PREFIX = "LEAFWATCH_"


class Setting(NamedTuple):
    """One setting, as options and the reference page need it."""

    name: str
    annotation: Any
    description: str
    secret: bool

    @property
    def plain_type(self) -> Any:
        """Its type without None, which only ever stands for "not set"."""
        declared = typing.get_args(self.annotation)[0]
        members = typing.get_args(declared)
        return members[0] if type(None) in members else declared

    @property
    def container(self) -> Any:
        return typing.get_origin(self.plain_type)

    @property
    def option(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return f"{_PREFIX}{self.name.upper()}"


@functools.cache
def catalogue() -> dict[str, Setting]:
    hints = typing.get_type_hints(Settings, include_extras=True)
    notes = {name: typing.get_args(hint)[1] for name, hint in hints.items()}
    return {
        name: Setting(name, hints[name], note.description, note.extra["secret"])
        for name, note in notes.items()
    }


def load_settings(options: Mapping[str, Any] | None = None, file: Path | None = None) -> Settings:
    """Read all sources. Mappings such as `kafka` are merged, key by key."""
    values: dict[str, Any] = {}
    sources = [
        (str(file or FILE), _from_file(file)),
        ("the environment", _from_environment()),
        ("the options", options or {}),
    ]
    for source, given in sources:
        for key, raw in given.items():
            name = key.replace("-", "_")
            value = _checked(name, raw, source)
            values[name] = values.get(name, {}) | value if isinstance(value, dict) else value
    return Settings(**values)


def pairs(texts: Iterable[str], name: str) -> dict[str, str]:
    """Read KEY=VALUE texts."""
    # A class may hold "=", as "<=50K" does, and so may a password.
    split = [text.rpartition("=") if name == "costs" else text.partition("=") for text in texts]
    if not all(equals for _, equals, _ in split):
        raise LeafwatchError(f"Each value of the setting {name} must be written as KEY=VALUE.")
    return {key.strip(): value for key, _, value in split}


def _checked(name: str, raw: object, source: str) -> Any:
    setting = catalogue().get(name)
    if setting is None:
        guesses = difflib.get_close_matches(name, catalogue(), 1)
        remedy = f'Did you mean "{guesses[0]}"?' if guesses else "See docs/reference.md."
        raise LeafwatchError(f'There is no setting "{name}", as named in {source}. {remedy}')
    bounded: Any = Annotated[setting.plain_type, typing.get_args(setting.annotation)[1]]
    try:
        return msgspec.convert(raw, bounded, strict=False)
    except msgspec.ValidationError as error:
        shown = "" if setting.secret else f" {raw!r}"
        raise LeafwatchError(
            f"The value{shown} of {name} in {source} is not valid: {error}. {setting.description}"
        ) from None


def _from_file(file: Path | None) -> dict[str, Any]:
    if file is None and not FILE.exists():
        return {}
    try:
        table = tomllib.loads((file or FILE).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LeafwatchError(f"Cannot read settings from {file or FILE}: {error}.") from None
    return {name: _dotted(v) if isinstance(v, dict) else v for name, v in table.items()}


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """Undo TOML's nesting of unquoted keys such as `sasl.username`."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in _dotted(value).items()}
        else:
            flat[key] = value
    return flat


def _from_environment() -> dict[str, Any]:
    _refuse_misspelled_variables()
    found: dict[str, Any] = {}
    for setting in catalogue().values():
        text = os.environ.get(setting.variable)
        if setting.container is dict:
            # LEAFWATCH_KAFKA_SASL_USERNAME sets the key sasl.username.
            prefix = setting.variable + "_"
            found[setting.name] = pairs(text.split(",") if text else [], setting.name) | {
                variable.removeprefix(prefix).lower().replace("_", "."): value
                for variable, value in os.environ.items()
                if variable.startswith(prefix)
            }
        elif text:
            is_list = setting.container is tuple
            found[setting.name] = [part.strip() for part in text.split(",")] if is_list else text
    return found


def _refuse_misspelled_variables() -> None:
    """Only near misses: other programs, such as Kubernetes, also set variables with this prefix."""
    keyed = tuple(f"{each.variable}_" for each in catalogue().values() if each.container is dict)
    for variable in os.environ:
        name = variable.removeprefix(_PREFIX).lower()
        if variable.startswith(_PREFIX) and name not in catalogue():
            guesses = difflib.get_close_matches(name, catalogue(), 1, cutoff=0.83)
            if guesses and not variable.startswith(keyed):
                meant = catalogue()[guesses[0]].variable
                raise LeafwatchError(f"There is no setting {variable}. Did you mean {meant}?")

"""Refusing settings that name fields which do not exist, and would quietly have no effect."""

import difflib

from leafwatch.models.features import Features
from leafwatch.models.fields import covering, loose
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings


def check_names(settings: Settings, fields: list[str]) -> None:
    """`fields` are the history's, whether or not they are features."""
    for option, names in (("--keep", settings.keep), ("--categories", settings.categories)):
        for name in names:
            if not any(covering([name], field) for field in fields):
                raise LeafwatchError(f'{option} names "{name}", which the history lacks.')
    # These may name fields that only live records have. But a slip would publish a private field,
    # or let the model learn from an id, a leak, or the model that it is to watch.
    set_aside = _set_aside(settings)
    for option, name in set_aside:
        if any(covering([name], field) for field in fields):
            continue
        # Only a private field is hidden, so no other setting excuses a slip in one's name.
        meant = [*settings.keep, *settings.private]
        meant += [other for _, other in set_aside if option != "--private"]
        for field in fields:
            spellings = [loose(field), loose(field.rpartition(".")[2])]
            is_close = difflib.get_close_matches(loose(name), spellings, cutoff=0.8)
            if is_close and covering(meant, field) is None:
                raise LeafwatchError(
                    f'{option} names "{name}", which the history lacks. Did you mean "{field}"? '
                    f'If not, say so with --keep "{field}".'
                )


def check_spelling(settings: Settings, fields: list[str]) -> None:
    """A field that is read by name, and not just set aside, must be spelled as records spell it."""
    for option, name in _set_aside(settings):
        alike = [field for field in fields if loose(field) == loose(name)]
        if option not in ("--private", "--ignore") and alike and name not in alike:
            raise LeafwatchError(f'{option} names "{name}". Spell it "{alike[0]}", as records do.')


def awaiting_train(settings: Settings, features: Features) -> list[str]:
    """The fields that `settings` would treat otherwise than the model does."""
    numbers = [column.name for column in features.columns if column.kind != "category"]
    return [
        *(name for name in features.names if covering(settings.ignore, name)),
        *(name for name in numbers if covering(settings.categories, name)),
    ]


def _set_aside(settings: Settings) -> list[tuple[str, str]]:
    named = {
        "--private": settings.private,
        "--ignore": settings.ignore,
        "--id-field": [settings.id_field],
        "--watch": [settings.watch],
        "--watch-confidence": [settings.watch_confidence],
    }
    return [(option, name) for option, names in named.items() for name in names if name]

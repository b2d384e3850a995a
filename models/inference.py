"""Works out the features from a history of records."""

import contextlib
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from leafwatch.models import bookkeeping
from leafwatch.models.features import Column, Features
from leafwatch.models.fields import (
    covering,
    flatten,
    parents,
    parse,
    without_private_renames,
)
from leafwatch.models.naming import check_names, check_spelling
from leafwatch.models.values import days, is_boolean, number, spelling, tidy
from leafwatch.schemas import limits
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.settings import Settings

_SAMPLE_ROWS = 20_000
_SAMPLE_BYTES = 8_000_000
_KNOWN = 200
# A column with no more values than this loses nothing as a category.
_FEW = 20
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_LOCAL_DATE = re.compile(
    r"([a-z]{3,9},? )?(\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?/\d\d?/\d\d|\d{4}[/-]\d\d?[/-]\d\d?"
    r"|\d\d?:\d\d:\d\d(\.\d+)?"
    rf"|\d{{1,2}}[ /-]{_MONTH}[ /-]\d{{2,4}}|{_MONTH} \d{{1,2}},? (\d{{4}}|\d\d:\d\d:\d\d))"
    r"([ t,:].*)?"
)
_DRESSED_NUMBER = re.compile(
    r"[(+-]?[$€£¥]? ?-?(\d+|\d{1,3}([,.' ]\d{3})+)([.,]\d+)?([)-]| ?[%$€£¥]| \D{1,8}|[kmg]?[gmbs])?"
)


def infer_features(values: Sequence[bytes], settings: Settings) -> Features:
    """Decide how to treat each field of these JSON objects, which must not hold the class."""
    reserved = _reserved(settings)
    features = Features([], {})
    fields, skipped = _fields(values, settings.private, reserved, features.ignored)
    objects = {parent for name in fields for parent in parents(name)}
    check_names(settings, [*fields, *skipped])
    check_spelling(settings, skipped)
    # Sorted, so that the order of a file's columns changes nothing.
    for name, cells in sorted(fields.items(), key=lambda field: (field[0].lower(), field[0])):
        if name in objects and not cells:
            continue
        verdict = _judge(name, cells, settings)
        if isinstance(verdict, Column):
            features.columns.append(verdict)
        else:
            features.ignored[name] = verdict
    for name, why in reserved.items():
        features.ignored.setdefault(name, f"{why}, but the history has no such field")
    if not features.columns:
        reasons = "".join(f"\n  {name}: {why}" for name, why in features.ignored.items())
        raise LeafwatchError(
            "The history has no feature to learn from. Add fields beside the class, "
            f"or name one that was set aside with --keep.{reasons}"
        )
    return features


def check_fields(values: Sequence[bytes], settings: Settings) -> None:
    """Refuse records with more fields, or longer names, than the limits allow."""
    with contextlib.suppress(FormatError):
        _fields(values, settings.private, _reserved(settings), {})


def _reserved(settings: Settings) -> dict[str, str]:
    roles: list[tuple[Iterable[str | None], str]] = [
        (settings.private, "private"),
        (settings.ignore, "ignored on request"),
        ([settings.id_field], "the record's id"),
        ([settings.watch, settings.watch_confidence], "the watched model's output"),
    ]
    reserved: dict[str, str] = {}
    for names, why in roles:
        for name in filter(None, names):
            reserved.setdefault(name, why)
    return reserved


def _fields(
    values: Sequence[bytes],
    private: Sequence[str],
    reserved: dict[str, str],
    ignored: dict[str, str],
) -> tuple[dict[str, dict[int, Any]], list[str]]:
    """Each field's values by row, without nulls, in a bounded sample; and the reserved fields."""
    mean_size = sum(map(len, values)) / max(1, len(values))
    count = min(len(values), _SAMPLE_ROWS, max(100, int(_SAMPLE_BYTES / max(1, mean_size))))
    fields: dict[str, dict[int, Any]] = defaultdict(dict)
    skipped, faults = set(), 0
    for row in sorted(random.Random(0).sample(range(len(values)), count)):
        try:
            record = flatten(without_private_renames(parse(values[row]), private))
        except FormatError as error:
            faults += 1
            if faults == count:
                raise FormatError(f"No row of the history can be read: {error}.") from None
            continue
        for name, value in record.items():
            if name not in fields:
                if name not in skipped and (holder := covering(reserved, name)) is not None:
                    ignored[holder] = reserved[holder]
                    skipped.add(name)
                if name in skipped:
                    continue
                _check_room(name, len(fields))
            cells = fields[name]
            if value is not None:
                cells[row] = value
    return fields, sorted(skipped)


def _check_room(name: str, count: int) -> None:
    if count >= limits.FEATURES:
        raise LeafwatchError(
            f"The history has more than {limits.FEATURES:,} fields, which is the limit. "
            "Leave some out with --ignore."
        )
    if len(name) > limits.NAME_CHARACTERS:
        raise LeafwatchError(
            f'The name of the field "{name[:40]}..." is longer than {limits.NAME_CHARACTERS} '
            "characters, which is the limit. Rename it, or leave it out with --ignore."
        )


def _judge(name: str, cells: dict[int, Any], settings: Settings) -> Column | str:
    """The column that a field makes, or why it makes none."""
    scalars = {row: value for row, value in cells.items() if type(value) is not list}
    if 2 * len(scalars) < len(cells):
        return "a list"
    counts = Counter(scalars.values())
    spellings = {value: text for value in counts if (text := spelling(value)) is not None}
    counts = Counter({value: counts[value] for value in spellings})
    keep = covering(settings.keep, name) is not None
    if covering(settings.categories, name) is not None:
        return _category(name, counts)
    if all((quantity := number(value)) is not None and math.isnan(quantity) for value in counts):
        unnamed = re.fullmatch(r"column \d+", name)
        return "it has no name and no values" if unnamed else Column(name, "open")
    if all(map(is_boolean, counts)):
        # A third answer, such as "unknown", may still come.
        return _category(name, counts)
    kinds: tuple[Literal["number", "date"], ...] = ("number", "date")
    for kind in kinds:
        meanings = {value: (number if kind == "number" else days)(value) for value in counts}
        if (column := _measured(name, kind, meanings, counts)) is None:
            continue
        quantities = np.array([meanings.get(value) for value in scalars.values()], dtype=float)
        present = ~np.isnan(quantities)
        if kind == "date":
            why = bookkeeping.judge_dates(name, quantities[present])
        else:
            rows = np.array(list(scalars))
            why = bookkeeping.judge_numbers(name, rows[present], quantities[present])
        return column if keep or why is None else why
    if not keep:
        dates = sum(n for value, n in counts.items() if _LOCAL_DATE.fullmatch(str(value).lower()))
        if dates > 0.9 * counts.total():
            return f"{bookkeeping.TIMESTAMP}, or a date that is not written as YYYY-MM-DD"
        _refuse_dressed_numbers(name, counts)
        if why := bookkeeping.judge_texts(name, counts.total(), set(spellings.values())):
            return why
    return _category(name, counts)


def _measured(
    name: str,
    kind: Literal["number", "date"],
    meanings: dict[Any, float | None],
    counts: Counter[Any],
) -> Column | None:
    """The column, if its values are of this kind apart from a few stand-ins for missing ones."""
    texts = [value for value, meaning in meanings.items() if meaning is None]
    distinct = len({value for value in meanings.values() if value is not None and value == value})
    rare = sum(counts[text] for text in texts) <= max(1, 0.01 * counts.total())
    if not distinct or (texts and not (rare or len(texts) <= 3 < _FEW < distinct)):
        return None
    if len(texts) > 1 and kind == "number":
        _refuse_dressed_numbers(name, counts)
    blanks = sorted({tidy(str(text)).casefold() for text in texts})
    return Column(name, kind, [], [b for b in blanks if len(b) <= limits.NAME_CHARACTERS][:_KNOWN])


def _refuse_dressed_numbers(name: str, counts: Counter[Any]) -> None:
    """Amounts such as "1,234" or "12 kg" would lose their order as categories."""
    texts = [value for value in counts if number(value) is None]
    dressed = [text for text in texts if _DRESSED_NUMBER.fullmatch(tidy(text).lower())]
    if len(counts) > _FEW and len(dressed) > 0.9 * len(texts):
        raise LeafwatchError(
            f'"{name}" holds numbers with separators or units, such as "{dressed[0]}", which '
            "could be misread. Write them plainly, like -1234.5, or name the field with "
            "--categories or --ignore."
        )


def _category(name: str, counts: Counter[Any]) -> Column:
    texts = (_text(value) for value, _ in counts.most_common(_KNOWN))
    known = dict.fromkeys(text for text in texts if len(text) <= limits.NAME_CHARACTERS)
    return Column(name, "category", list(known))


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else tidy(str(value))

"""Queries as a sheet to fill in."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any
from urllib.parse import quote, unquote

import msgspec

from leafwatch.files.rows import find_column
from leafwatch.labelling.outline import Shown
from leafwatch.models.fields import Record, flatten
from leafwatch.models.values import tidy
from leafwatch.schemas.message import ClassName, class_text, encode
from leafwatch.spreadsheets import cell

# Excel reads UTF-8 only after a byte order mark.
ENCODING = "utf-8-sig"
FIELD_COLUMNS = 200
_OWN_COLUMNS = ("id", "label", "guess", "reason")
_OTHER_FIELDS, _CLASSES = "other fields", "classes"
# Excel holds 32,767 UTF-16 units in a cell, and spills the rest into rows of their own.
_CELL_CHARACTERS = 16_000
ID_MARK = "q~"


def id_cell(id_: str) -> str:
    """An id that no spreadsheet reads as a number, date or formula, or trims."""
    return ID_MARK + quote(id_, safe=":@/")


def id_in(text: str) -> str:
    """The id that a cell stands for, whether `id_cell` or a person wrote it."""
    return unquote(text.removeprefix(ID_MARK)) if text.startswith(ID_MARK) else text


def write_sheet(file: IO[str], queries: Sequence[Shown], classes: Sequence[ClassName]) -> None:
    """One row a query, with an empty label and a column for each field."""
    fields: dict[str, None] = {}
    for record in _records(queries):
        if len(fields) <= FIELD_COLUMNS:
            fields.update(dict.fromkeys(record))
    columns = list(islice(fields, FIELD_COLUMNS))
    overflows = len(fields) > FIELD_COLUMNS
    writer = csv.writer(file)
    writer.writerow([*_OWN_COLUMNS, *_headings(columns), *[_OTHER_FIELDS] * overflows, _CLASSES])
    # Whoever is sent the sheet needs the classes, once.
    choices = ", ".join(map(class_text, classes))
    for query, record in zip(queries, _records(queries), strict=True):
        values = [query.prediction, query.reason, *(record.pop(name, None) for name in columns)]
        values += [*[record or None] * overflows, choices]
        writer.writerow([id_cell(query.id), "", *map(_cell, values)])
        choices = ""


def _records(queries: Iterable[Shown]) -> Iterator[Record]:
    for query in queries:
        record = msgspec.json.decode(query.record)
        yield flatten(record if isinstance(record, dict) else {"record": record})


def _headings(fields: Iterable[str]) -> list[str]:
    """Each field's name, set apart from the columns that an import would take it for."""
    taken = [*_OWN_COLUMNS, _OTHER_FIELDS, _CLASSES]
    own = len(taken)
    for field in fields:
        heading = _cell(tidy(field)[:200])
        while not heading or find_column(taken, heading) is not None:
            heading = f"record.{heading}"
        taken.append(heading)
    return taken[own:]


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else encode(value).decode()
    return cell(text if len(text) <= _CELL_CHARACTERS else text[:_CELL_CHARACTERS] + "…")

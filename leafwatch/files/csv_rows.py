"""CSV rows as JSON. Each cell is typed alone, so no row depends on another."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from leafwatch.files.rows import Rows, chunked, find_column
from leafwatch.files.table import Table
from leafwatch.models.classes import is_blank
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName

# JSON's numbers, less those like 12e34, which are often hexadecimal ids.
_NUMBER = r"-?+(?:0|[1-9][0-9]{0,99}+)(?:\.[0-9]++(?:[eE][+-]?[0-9]{1,2}+)?+|[eE][+-][0-9]{1,2}+)?+"
_ONE_NUMBER = re.compile(_NUMBER)
_ALL_NUMBERS = re.compile(rf"(?:{_NUMBER}\n)*+")
_DECIMAL_COMMA = re.compile(
    r"-?(?:[0-9]+|[1-9][0-9]{0,2}(?:[. \xa0\u202f][0-9]{3})+),[0-9]+(?:[eE][+-]?[0-9]+)?"
)
_THOUSANDS_POINT = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_PLAIN = str.maketrans(",", ".", ". \xa0\u202f")
_WORDS = {"": "null", "true": "true", "false": "false"}


def csv_rows(lines: Iterator[str], source: str, label: str | None) -> Iterator[Rows]:
    table = Table(lines, source, label)
    names = list(table.names)
    place = None if label is None else names.index(find_column(names, label) or label)
    if place is not None:
        del names[place]
    template = "{" + ",".join(_quoted(name).replace("%", "%%") + ":%s" for name in names) + "}"
    if len(template) > limits.RECORD_BYTES:
        raise LeafwatchError(
            f"{source} has {len(names):,} columns: {limits.RECORD_TOO_LARGE}. Remove some columns."
        )
    commas = _DecimalCommas(source) if table.separator == ";" else None
    for chunk in chunked(table, lambda _: len(template) + table.row_size):
        columns: list[Sequence[str]] = list(zip(*chunk, strict=True))
        if commas:
            columns = commas.replace(columns)
        labels: list[ClassName | None] = [None] * len(chunk)
        if place is not None:
            texts = columns.pop(place)
            classes = {text: _label(text) for text in set(texts)}
            labels = list(map(classes.__getitem__, texts))
        cells = zip(*map(_json_column, columns), strict=True) if columns else [()] * len(chunk)
        yield Rows([(template % row).encode() for row in cells], labels)


def _label(text: str) -> ClassName | None:
    """A cell as a label: a number if it prints as it was written, otherwise text."""
    text = text.strip()
    if _ONE_NUMBER.fullmatch(text):
        value: int | float = msgspec.json.decode(text)
        if str(value) == text and abs(value) < 2**53:
            return value
    return None if is_blank(text) else text


def _json_column(cells: Sequence[str]) -> Sequence[str]:
    distinct = set(cells)
    joined = "\n".join(distinct) + "\n"
    if _ALL_NUMBERS.fullmatch(joined) and joined.count("\n") == len(distinct):
        return cells
    return list(map({cell: _json_cell(cell) for cell in distinct}.__getitem__, cells))


def _json_cell(cell: str) -> str:
    cell = cell.strip()
    return cell if _ONE_NUMBER.fullmatch(cell) else _WORDS.get(cell.lower()) or _quoted(cell)


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


class _DecimalCommas:
    """Spreadsheets separate columns with semicolons where the comma is the decimal mark."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._commas = False
        self._pointed: int | None = None

    def replace(self, columns: list[Sequence[str]]) -> list[Sequence[str]]:
        replaced: list[Sequence[str]] = []
        for place, cells in enumerate(columns, 1):
            distinct = set(cells)
            plain = {
                c: c.translate(_PLAIN) for c in distinct if _DECIMAL_COMMA.fullmatch(c.strip())
            }
            self._commas |= bool(plain)
            if any(map(_THOUSANDS_POINT.fullmatch, distinct)):
                self._pointed = place
            replaced.append([plain.get(cell, cell) for cell in cells] if plain else cells)
        if self._commas and self._pointed:
            raise LeafwatchError(
                f"{self._source} has decimal commas, and column {self._pointed} has numbers like "
                "1.234, which could mean two things. Save it without thousands separators."
            )
        return replaced

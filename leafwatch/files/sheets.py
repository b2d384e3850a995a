"""Small tables that people edit in a spreadsheet, such as a sheet of answers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from leafwatch.files.reading import opened
from leafwatch.files.rows import find_column
from leafwatch.files.table import Table
from leafwatch.files.text import lines
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.spreadsheets import cell


class SheetRow(NamedTuple):
    line: int
    # The text of each column that was asked for, in that order.
    cells: list[str]


def read_sheet(path: Path, columns: Sequence[str]) -> Iterator[SheetRow]:
    """The named columns, in whatever order and letter case the sheet has them."""
    with opened(path) as file:
        yield from parse_sheet(file, path.name, columns)


def parse_sheet(file: IO[bytes], source: str, columns: Sequence[str]) -> Iterator[SheetRow]:
    """As `read_sheet`, for bytes such as an upload."""
    remedy = f"Keep a header with the columns {', '.join(columns)}."
    table = Table(lines(file, source), source, columns[0], remedy)
    names = [find_column(table.names, column) for column in columns]
    if None in names:
        raise LeafwatchError(f'{source} has no column "{columns[names.index(None)]}". {remedy}')
    places = [table.names.index(name) for name in names if name]
    for row in table:
        yield SheetRow(table.line, [_unguarded(row[place].strip()) for place in places])


def _unguarded(text: str) -> str:
    """Undo the apostrophe that kept an exported cell from running as a formula."""
    return text[1:] if text.startswith("'") and cell(text[1:]) == text else text

"""Small tables that people edit in a spreadsheet, such as a sheet of answers."""

from collections.abc import Iterator, Sequence
from io import BufferedReader
from typing import NamedTuple

from leafwatch.files.reading import refuse_other_kinds
from leafwatch.files.rows import find_column
from leafwatch.files.table import Table
from leafwatch.files.text import lines
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.spreadsheets import cell


class SheetRow(NamedTuple):
    line: int
    # The text of each column that was asked for, in that order.
    cells: list[str]


def parse_sheet(file: BufferedReader, source: str, columns: Sequence[str]) -> Iterator[SheetRow]:
    """The named columns, in whatever order and letter case the sheet has them."""
    refuse_other_kinds(file.peek(8), source, '"CSV UTF-8"')
    wanted = ", ".join(columns)
    remedy = f"Keep a header with the columns {wanted}, or name others with --id and --label."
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

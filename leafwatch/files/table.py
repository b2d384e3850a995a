"""The header and rows of a CSV file, as people and spreadsheets save it."""

import csv
import itertools
import statistics
from _csv import Reader
from collections import Counter
from collections.abc import Iterable, Iterator

from leafwatch.files.rows import NAME_THE_CLASS, find_column, no_such_column
from leafwatch.files.text import too_large
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError

_SEPARATORS = ",;\t|"
# How far down the header may stand, below titles and notes.
_PREAMBLE = 20


class Table:
    """Rows of text, each as wide as `names`. The header is the first line that names `label`."""

    def __init__(
        self, lines: Iterator[str], source: str, label: str | None, remedy: str = NAME_THE_CLASS
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
        self.source = source
        # The lines of the row being read, and their characters.
        self._lines: list[str] = []
        self._size = self.row_size = 0
        head = list(itertools.islice(lines, _PREAMBLE))
        self._above, self.separator = _find_header(head, source, label, remedy)
        self._reader = _reader(
            self._counted(itertools.chain(head[self._above :], lines)), self.separator
        )
        self._header = next(self._reader)
        self._end_row()
        self.names = [name.strip() or f"column {n}" for n, name in enumerate(self._header, 1)]
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            first, second = [n for n, name in enumerate(self.names, 1) if name == twice[0]][:2]
            raise LeafwatchError(
                f"{source}, line {self.line}: columns {first} and {second} have the same name. "
                "Give each column a name of its own, in a header above the rows."
            )

    @property
    def line(self) -> int:
        """The number of the last line read."""
        return self._above + self._reader.line_num

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.names)
        for row in self._reader:
            self._end_row()
            if row == self._header or not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if row[0].startswith("#") and len(row) < width:
                    continue
                if len(row) < width or any(map(str.strip, row[width:])):
                    raise LeafwatchError(
                        f"{self.source}, line {self.line}: the header has {width} columns and this "
                        f'row has {len(row)}. Quote values that hold "{self.separator}", and '
                        "remove lines that are not rows."
                    )
                del row[width:]
            yield row

    def _counted(self, lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            self._lines.append(line)
            self._size += len(line)
            if self._size > limits.RECORD_BYTES:
                raise too_large(self.source, self.line + 2 - len(self._lines))
            yield line
        if self._lines:
            raise self._open_quote()

    def _end_row(self) -> None:
        # Sloppy quotes are harmless within a line. Across lines they swallow rows.
        if len(self._lines) > 1:
            try:
                next(_reader(map(str.rstrip, self._lines), self.separator, strict=True))
            except csv.Error:
                raise self._open_quote() from None
        self.row_size, self._size = self._size, 0
        self._lines.clear()

    def _open_quote(self) -> LeafwatchError:
        return LeafwatchError(
            f"{self.source}, line {self.line + 1 - len(self._lines)}: a quote is not closed. "
            "Close it, or quote the whole value and double the quotes inside."
        )


def _find_header(head: list[str], source: str, label: str | None, remedy: str) -> tuple[int, str]:
    """The header's line, counted from 0, and the separator."""
    splits = [
        max(((_split(line, mark), mark) for mark in _SEPARATORS), key=lambda split: len(split[0]))
        for line in head
    ]
    filled = [
        index
        for index, (cells, _) in enumerate(splits)
        if any(map(str.strip, cells)) and not cells[0].startswith("sep=")
    ]
    if not filled:
        raise LeafwatchError(f"{source} is empty. Export it again.")
    if label is None:
        # Titles and notes fill fewer cells than the rows below them.
        widths = {index: sum(map(bool, splits[index][0])) for index in filled}
        width = statistics.mode(len(splits[index][0]) for index in reversed(filled))
        index = next((i for i in filled if 2 * widths[i] > width), filled[0])
        return index, splits[index][1]
    for index in filled:
        for mark in (splits[index][1], *_SEPARATORS):
            if find_column(_split(head[index], mark), label) is not None:
                return index, mark
    raise no_such_column(source, label, splits[filled[0]][0], remedy)


def _split(line: str, separator: str) -> list[str]:
    return next(_reader([line], separator), [])


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Reader:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

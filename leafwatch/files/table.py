"""The header and rows of a CSV file, as people and spreadsheets save it."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterator

from leafwatch.files.rows import class_column, no_class_column
from leafwatch.files.text import too_large
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError

_SEPARATORS = ",;\t|"
# How far down the header may stand, below titles and notes.
_PREAMBLE = 20


class Table:
    """Rows of text, each as wide as `names`. The header is the first line that names `label`."""

    def __init__(self, lines: Iterator[str], source: str, label: str | None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
        self.source = source
        # Characters read so far, and at the end of the last whole row.
        self.read = self._row_start = 0
        head = list(itertools.islice(lines, _PREAMBLE))
        self._above, self.separator = _find_header(head, source, label)
        self._reader = csv.reader(
            self._counted(itertools.chain(head[self._above :], lines)),
            delimiter=self.separator,
            skipinitialspace=True,
        )
        self._header = next(self._reader)
        self._row_start = self.read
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
            self._row_start = self.read
            if row == self._header or not any(map(str.strip, row)):
                continue
            if len(row) != width:
                if row[0].startswith("#") and len(row) < width:
                    continue
                if len(row) < width or any(map(str.strip, row[width:])):
                    raise LeafwatchError(
                        f"{self.source}, line {self.line}: the header has {width} columns and this "
                        f'row has {len(row)}. Quote values that hold "{self.separator}", and remove '
                        "lines that are not rows."
                    )
                del row[width:]
            yield row

    def _counted(self, lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            self.read += len(line)
            if self.read - self._row_start > limits.RECORD_BYTES:
                raise too_large(self.source, self.line + 1)
            yield line
        if self.read > self._row_start > 0:
            raise LeafwatchError(
                f"{self.source} ends inside a quoted value. Close the quote, or double it if it "
                "is part of the text."
            )


def _find_header(head: list[str], source: str, label: str | None) -> tuple[int, str]:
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
        width = len(splits[filled[-1]][0])
        index = next((i for i in filled if 2 * widths[i] > width), filled[0])
        return index, splits[index][1]
    for index in filled:
        for mark in (splits[index][1], *_SEPARATORS):
            if class_column(_split(head[index], mark), label) is not None:
                return index, mark
    raise no_class_column(source, label, splits[filled[0]][0])


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])

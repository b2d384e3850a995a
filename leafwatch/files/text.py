"""The lines of a text file, in bounded memory."""

import io
from collections.abc import Iterator
from typing import IO

from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError


def too_large(source: str, line: int) -> LeafwatchError:
    return LeafwatchError(
        f"{source}, line {line}: {limits.RECORD_TOO_LARGE}. "
        "Check that each record has a line of its own, and that quotes are closed."
    )


def lines(file: IO[bytes], source: str) -> Iterator[str]:
    """Each line with its ending, which may be that of any system."""
    # Bad bytes are let through so that the error can name their line.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="")
    number = 0
    while line := text.readline(limits.RECORD_BYTES + 1):
        number += 1
        if not line.isascii():
            try:
                line.encode()
            except UnicodeEncodeError:
                raise LeafwatchError(
                    f"{source}, line {number}: the text is not UTF-8. Save the file as UTF-8 "
                    '("CSV UTF-8" in a spreadsheet), or convert it with iconv.'
                ) from None
        if len(line) > limits.RECORD_BYTES:
            raise too_large(source, number)
        yield line

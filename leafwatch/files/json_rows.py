"""Records from JSON Lines, or from one JSON array."""

from collections.abc import Iterator
from typing import IO

import msgspec

from leafwatch.files.text import lines
from leafwatch.models.fields import Record, parse
from leafwatch.schemas import limits
from leafwatch.schemas.errors import FormatError, LeafwatchError


def json_records(file: IO[bytes], source: str, *, array: bool) -> Iterator[Record]:
    unit = "item" if array else "line"
    values = _items(file, source) if array else map(str.encode, lines(file, source))
    for number, value in enumerate(values, 1):
        try:
            if not value.isspace():
                yield parse(value)
        except FormatError as error:
            raise LeafwatchError(
                f"{source}, {unit} {number}: {error}. Write one whole JSON object on each line, "
                "as jq -c does."
            ) from None


def _items(file: IO[bytes], source: str) -> Iterator[bytes]:
    data = file.read(limits.ARRAY_FILE_BYTES + 1)
    remedy = "Write one JSON object on each line, as jq -c '.[]' does."
    if len(data) > limits.ARRAY_FILE_BYTES:
        raise LeafwatchError(
            f"{source} is one JSON array of more than {limits.ARRAY_FILE_BYTES:,} bytes, "
            f"which cannot be streamed. {remedy}"
        )
    try:
        items = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise LeafwatchError(f"{source} is not one JSON array: {error}. {remedy}") from None
    return map(bytes, items)

"""What the API takes as records, and how it gives frames back."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from leafwatch.files import Rows, read_rows
from leafwatch.files.frames import frame_rows
from leafwatch.files.rows import from_records
from leafwatch.schemas.message import ClassName, class_text

# A pandas or polars frame. Neither library is needed for the other's sake.
Frame = Any
Records = Frame | Iterable[Mapping[str, Any]] | str | PathLike[str]


def rows_of(records: Records, label: str | None) -> Iterator[Rows]:
    if isinstance(records, str | PathLike):
        return read_rows(Path(records), label)
    if hasattr(records, "collect_schema") or hasattr(records, "iloc"):
        return frame_rows(records, label)
    return from_records(map(dict, records), "The list of records", label)


def frame_like(records: Records, columns: dict[str, list[Any]]) -> Frame:
    """A pandas frame if `records` is one, and otherwise a polars one."""
    if hasattr(records, "iloc"):
        pandas_frame: Any = type(records)
        return pandas_frame(columns)
    return pl.DataFrame(columns, strict=False)


def one_type(classes: list[ClassName]) -> list[ClassName]:
    """A column holds one type, so classes of several are all given as text."""
    return classes if len(set(map(type, classes))) == 1 else [*map(class_text, classes)]

"""What the API takes as records, and how it gives frames back."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from leafwatch.files import Rows, read_rows
from leafwatch.files.frames import frame_rows
from leafwatch.files.rows import from_records
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName, class_text

# A pandas or polars frame. Neither library is needed for the other's sake.
Frame = Any
Records = Frame | Iterable[Mapping[str, Any]] | str | PathLike[str]


def rows_of(records: Records, label: str | None) -> Iterator[Rows]:
    if label is not None and not isinstance(label, str):
        raise LeafwatchError(
            f"The label is the name of the class column, not a {type(label).__name__}. "
            'Keep the classes in the records, and pass a name such as "label".'
        )
    if isinstance(records, str | PathLike):
        return read_rows(Path(records), label)
    if hasattr(records, "collect_schema") or hasattr(records, "iloc"):
        return frame_rows(records, label)
    return from_records(_dicts(records), "The list of records", label)


def _dicts(records: Any) -> Iterator[dict[str, Any]]:
    if isinstance(records, Mapping):
        raise LeafwatchError("The records are one dict. Put it in a list, or make a frame of it.")
    for record in records if isinstance(records, Iterable) else [records]:
        if not hasattr(record, "keys"):
            raise LeafwatchError(
                f"A record is a {type(record).__name__}, which has no field names. "
                "Pass a pandas or polars frame, a list of dicts, or a file's path."
            )
        yield dict(record)


def frame_like(records: Records, columns: dict[str, list[Any]], rows: slice | None = None) -> Frame:
    """A pandas frame if `records` is one, and otherwise a polars one.

    pandas aligns by index, so a frame about some `rows` of the records takes theirs.
    """
    if hasattr(records, "iloc"):
        pandas_frame: Any = records
        return type(pandas_frame)(columns, None if rows is None else pandas_frame.index[rows])
    return pl.DataFrame(columns, strict=False)


def one_type(classes: list[ClassName]) -> list[ClassName]:
    """A column holds one type, so classes of several are all given as text."""
    return classes if len(set(map(type, classes))) == 1 else [*map(class_text, classes)]

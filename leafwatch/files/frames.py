"""Rows from a polars or pandas frame, the same as from the frame saved to a file."""

import datetime
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import polars as pl

from leafwatch.files.rows import CHUNK_ROWS, Rows, chunked, from_records
from leafwatch.models.fields import Record, parse
from leafwatch.schemas.errors import FormatError, LeafwatchError

_SOURCE = "The frame"
_PART_BYTES = 10_000_000


def frame_rows(frame: Any, label: str | None) -> Iterator[Rows]:
    """A frame's rows in chunks, with the `label` column held apart. A pandas index is left out."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        values = _polars_values(frame.lazy())
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        values = _pandas_values(frame)
    else:
        kind = type(frame).__name__
        raise LeafwatchError(f"A {kind} is not a frame. Pass a pandas or polars one.")
    if label is None:
        return (Rows(chunk, [None] * len(chunk)) for chunk in chunked(values, len))
    return from_records(_parsed(values, _SOURCE), _SOURCE, label)


def polars_records(frame: pl.LazyFrame, source: str) -> Iterator[Record]:
    return _parsed(_polars_values(frame), source)


def _parsed(values: Iterator[bytes], source: str) -> Iterator[Record]:
    for row, value in enumerate(values, 1):
        try:
            yield parse(value)
        except FormatError as error:
            raise LeafwatchError(f"{source}, row {row}: {error}. Drop that column.") from None


def _polars_values(frame: pl.LazyFrame) -> Iterator[bytes]:
    schema = frame.collect_schema()
    frame = frame.select(_plain(pl.nth(n), kind) for n, kind in enumerate(schema.dtypes()))
    for chunk in frame.collect_batches(chunk_size=CHUNK_ROWS):
        # A small file can repeat a long text in every row.
        texts = (column for column in chunk if column.dtype == pl.String)
        widest = sum(
            column.str.len_bytes().fill_null(0).to_numpy().max(initial=0) for column in texts
        )
        for part in chunk.iter_slices(max(1, _PART_BYTES // max(1, int(widest)))):
            yield from part.write_ndjson().encode().splitlines()


def _plain(column: pl.Expr, kind: Any) -> pl.Expr:
    """The column in types that JSON has."""
    if isinstance(kind, pl.Struct):
        fields = [_plain(column.struct[n], field.dtype) for n, field in enumerate(kind.fields)]
        return column.struct.with_fields(fields) if fields else column
    if isinstance(kind, pl.List | pl.Array):
        return column.cast(pl.List(kind.inner)).list.eval(_plain(pl.element(), kind.inner))
    if kind in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if kind == pl.Binary:
        return column.bin.encode("base64")
    if kind == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if kind == pl.Object:
        return column.map_elements(str, pl.String)
    return column


def _pandas_values(frame: Any) -> Iterator[bytes]:
    names = [".".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    if len(set(names)) < len(names):
        raise LeafwatchError("Two of the frame's columns have the same name. Rename one.")
    encode = msgspec.json.Encoder(enc_hook=_plain_value, decimal_format="number").encode
    for start in range(0, len(frame), CHUNK_ROWS):
        columns = [
            _pandas_cells(cells) for _, cells in frame.iloc[start : start + CHUNK_ROWS].items()
        ]
        for row in zip(*columns, strict=True):
            yield encode(dict(zip(names, row, strict=True)))


def _pandas_cells(column: Any) -> list[Any]:
    cells: list[Any] = column.tolist()
    for index in np.flatnonzero(column.isna()):
        cells[index] = None
    return cells


def _plain_value(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return value.total_seconds() if isinstance(value, datetime.timedelta) else str(value)

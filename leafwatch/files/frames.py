"""Rows from a polars or pandas frame."""

from collections.abc import Iterator

import polars as pl

from leafwatch.models.fields import Record, parse


def polars_records(frame: pl.DataFrame, source: str) -> Iterator[Record]:
    return map(parse, frame.write_ndjson().encode().splitlines())

"""Records from Parquet."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import polars as pl

from leafwatch.files.frames import polars_records
from leafwatch.models.fields import Record
from leafwatch.schemas.errors import LeafwatchError


def parquet_records(file: IO[bytes], source: str) -> Iterator[Record]:
    with tempfile.NamedTemporaryFile() as copy:
        path = file.name
        # Parquet is read from its end, so a stream has to land on disk first.
        if isinstance(file, gzip.GzipFile) or not file.seekable():
            shutil.copyfileobj(file, copy)
            copy.flush()
            path = copy.name
        try:
            yield from polars_records(pl.scan_parquet(path, glob=False), source)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise LeafwatchError(f"{source} is cut short or damaged. Copy it again.") from error

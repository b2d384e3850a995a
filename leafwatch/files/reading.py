"""Streams a file of any supported kind, which its first bytes tell."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from leafwatch.files.csv_rows import csv_rows
from leafwatch.files.json_rows import json_records
from leafwatch.files.rows import Rows, from_records
from leafwatch.files.text import lines
from leafwatch.schemas.errors import LeafwatchError

_OTHER_KINDS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"Obj\x01": "an Avro file",
}


def read_rows(
    path: Path, label: str | None, *, skip: int = 0, limit: int | None = None
) -> Iterator[Rows]:
    """The file's rows from `skip` up to `limit`, in chunks, with the `label` column held apart."""
    if limit is not None and limit <= skip:
        return
    seen = 0
    with opened(path) as file:
        for chunk in _chunks(file, path.name, label):
            part = slice(max(0, skip - seen), None if limit is None else limit - seen)
            seen += len(chunk.values)
            if values := chunk.values[part]:
                yield Rows(values, chunk.labels[part])
            if limit is not None and seen >= limit:
                return
    if not seen:
        raise LeafwatchError(f"{path.name} has no rows. Export it again.")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's bytes, unzipped if need be. Failures to read become errors for the user."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise LeafwatchError(f"{path.name} is cut short or damaged. Copy it again.") from error
    except OSError as error:
        raise LeafwatchError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def refuse_other_kinds(head: bytes, source: str, wanted: str) -> None:
    for mark, kind in _OTHER_KINDS.items():
        if head.startswith(mark):
            raise LeafwatchError(f"{source} is {kind}. Save it as {wanted}.")


def _chunks(file: Any, source: str, label: str | None) -> Iterator[Rows]:
    head = file.peek(512)
    refuse_other_kinds(head, source, "CSV, JSON Lines or Parquet, gzipped or not")
    if head.startswith(b"PAR1\x15"):
        from leafwatch.files.parquet import parquet_records

        return from_records(parquet_records(file, source), source, label)
    start = b"".join(head.removeprefix(b"\xef\xbb\xbf").split())
    if (
        start.startswith((b"{", b"[{", b"[]"))
        or ".json" in source.lower()
        or ".ndjson" in source.lower()
    ):
        return from_records(json_records(file, source, array=start[:1] == b"["), source, label)
    return csv_rows(lines(file, source), source, label)

"""Labelled history, read into the rows that the first model learns from."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np

from leafwatch.models.classes import Classes
from leafwatch.models.features import Features
from leafwatch.models.inference import check_fields, infer_features
from leafwatch.models.records import RecordReader
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings

# Columns are judged on this much of the history's start.
_SAMPLE_BYTES = 200_000_000
# Past this many values, the oldest rows are left out.
HISTORY_VALUES = 100_000_000


class Labelled(Protocol):
    """Records as JSON, and their classes."""

    values: list[bytes]
    labels: list[ClassName | None]


@dataclass
class History:
    features: Features
    classes: Classes
    rows: Array
    labels: Array
    # Rows that were left out, counted by the reason.
    left_out: dict[str, int]


def read_history(chunks: Iterable[Labelled], settings: Settings) -> History:
    rest, head, size = _within_limits(chunks, settings), [], 0
    while size < _SAMPLE_BYTES and (chunk := next(rest, None)) is not None:
        head.append(chunk)
        size += sum(map(len, chunk.values))
    if not size:
        raise LeafwatchError("The history has no rows. It needs records with their classes.")
    features = infer_features([value for chunk in head for value in chunk.values], settings)
    reader = RecordReader(features, settings)
    parts: deque[tuple[Array, list[ClassName]]] = deque()
    left_out: dict[str, int] = {}
    held = 0

    def leave_out(reason: str, count: int) -> None:
        if count:
            key = reason if reason in left_out or len(left_out) < 5 else "other faults"
            left_out[key] = left_out.get(key, 0) + count

    for chunk in chain(head, rest):
        known = [(v, c) for v, c in zip(chunk.values, chunk.labels, strict=True) if c is not None]
        leave_out("no class", len(chunk.values) - len(known))
        decoded = reader.read([value for value, _ in known])
        for _, reason in decoded.rejects:
            leave_out(reason, 1)
        parts.append((decoded.rows, [known[i][1] for i in decoded.kept.tolist()]))
        held += decoded.rows.size
        while held > HISTORY_VALUES and len(parts) > 1:
            oldest, _ = parts.popleft()
            held -= oldest.size
            leave_out(f"older than the newest {HISTORY_VALUES:,} values", len(oldest))
    rows = np.concatenate([rows for rows, _ in parts])
    if not len(rows):
        causes = "; ".join(f"{count:,} rows: {reason}" for reason, count in left_out.items())
        raise LeafwatchError(f"No row of the history can be used ({causes}).")
    classes = Classes()
    labels = classes.encode(chain.from_iterable(labels for _, labels in parts))
    return History(features, classes, rows, labels, left_out)


def _within_limits(chunks: Iterable[Labelled], settings: Settings) -> Iterator[Labelled]:
    """Refuse too many fields or classes as soon as they show, not after reading everything."""
    spellings: set[ClassName] = set()
    for number, chunk in enumerate(chunks):
        if not number:
            check_fields(chunk.values[:1], settings)
        known = len(spellings)
        spellings.update(label for label in chunk.labels if label is not None)
        if len(spellings) > max(known, limits.CLASSES):
            Classes().encode(spellings)
        yield chunk

"""A pipeline's past as a file that `train`, `backtest` and `replay` read."""

import gzip
from collections.abc import Callable
from pathlib import Path

from leafwatch.models.fields import parse
from leafwatch.replaying.recording import Recording
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import encode
from leafwatch.whole_files import replacing


def save_recording(
    recording: Recording, path: Path, label: str, progress: Callable[[int], None]
) -> tuple[int, int, int]:
    """Returns how many records were saved, had a label, and could not be read."""
    saved = labelled = unreadable = 0
    with (
        replacing(path) as partial,
        gzip.open(partial, "wb", 3) if path.suffix == ".gz" else partial.open("wb") as file,
    ):
        for each in recording.records():
            try:
                record = parse(each.value or b"")
            except FormatError:
                unreadable += 1
                continue
            if label in record:
                raise LeafwatchError(
                    f'The records have a field "{label}" already. Name another with --label.'
                )
            file.write(encode(record | {label: each.label}) + b"\n")
            saved, labelled = saved + 1, labelled + (each.label is not None)
            if saved % 5_000 == 0:
                progress(saved)
    return saved, labelled, unreadable

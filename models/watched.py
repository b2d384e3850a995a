"""Reading another model's prediction out of the records that carry it."""

import contextlib

from leafwatch.models.classes import Classes
from leafwatch.models.records import RecordReader
from leafwatch.schemas.examples import Examples
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings


def add_watched(
    examples: Examples,
    values: list[bytes],
    reader: RecordReader,
    names: list[ClassName],
    settings: Settings,
) -> None:
    """Fill in the watched columns of `examples` from their records."""
    if settings.watch is None:
        return
    classes = Classes(names)
    for index, value in enumerate(values):
        said = reader.field(value, settings.watch)
        if not isinstance(said, ClassName):
            continue
        found = classes.find(said)
        # A class that no label has shown yet matches no answer, so it counts as a mistake.
        examples.watched[index] = len(names) if found is None else found
        if settings.watch_confidence is not None:
            with contextlib.suppress(TypeError, ValueError):
                confidence = float(reader.field(value, settings.watch_confidence))  # type: ignore[arg-type]
                if 0 <= confidence <= 1:
                    examples.watched_confidence[index] = confidence

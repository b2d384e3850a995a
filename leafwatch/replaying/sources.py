"""Where a command's records come from: a file, a topic, or a live pipeline's past."""

import dataclasses
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.files import Rows
from leafwatch.files.rows import from_records
from leafwatch.models.fields import Record, parse
from leafwatch.replaying.ranges import Bound, offsets_between, read_records
from leafwatch.replaying.recording import Recording
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.settings import Settings


@contextmanager
def open_recording(settings: Settings, since: Bound, until: Bound) -> Iterator[Recording]:
    require_topics(settings)
    with Log(settings) as log:
        yield Recording(log, since, until)


def topic_rows(
    settings: Settings, topic: str, since: Bound, until: Bound, label: str | None, rows: slice
) -> Iterator[Rows]:
    """A topic's records, read as the lines of a file would be."""
    require_topics(dataclasses.replace(settings, topics={"records": topic}), ["records"])

    def records(log: Log) -> Iterator[Record]:
        stored = read_records(log, topic, offsets_between(log, topic, since, until))
        for each in islice(stored, rows.start, rows.stop):
            try:
                yield parse(each.value or b"")
            except FormatError as error:
                raise LeafwatchError(
                    f"Cannot read {topic}:{each.partition}:{each.offset}: {error}. "
                    "Leave it out with --since or --until."
                ) from None

    with Log(settings) as log:
        yield from from_records(records(log), topic, label)


def labelled_rows(recording: Recording, limit: int | None) -> Iterable[Rows]:
    """Those of a pipeline's records that have a label."""
    known = list(islice((each for each in recording.records() if each.label is not None), limit))
    if not known:
        raise LeafwatchError(f"No record of {recording.topic} in that range has a label. Widen it.")
    return [Rows([each.value or b"" for each in known], [each.label for each in known])]

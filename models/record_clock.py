"""Counting the pipeline's records from candidates, which may come twice."""

import msgspec
import numpy as np

from leafwatch.schemas.candidates import Candidates


class RecordClock(msgspec.Struct):
    """The sampler and the trainer read the same candidates, so their clocks agree."""

    position: int = 0
    # The end offset and record time reached, by "topic:partition".
    reached: dict[str, tuple[int, float]] = {}

    def advance(self, candidates: Candidates) -> Candidates | None:
        """Return what is new in `candidates`, with positions on this clock."""
        source = f"{candidates.topic}:{candidates.partition}"
        end, time = self.reached.get(source, (0, candidates.time))
        if candidates.end < end and candidates.time > time:
            # Low offsets at a later time: the topic was deleted and made again.
            end = 0
        if candidates.end <= end:
            return None
        self.reached[source] = (candidates.end, max(time, candidates.time))
        records = min(candidates.records, candidates.end - end)
        if candidates.start < end:
            candidates = candidates.take(np.flatnonzero(candidates.offsets >= end))
        shift = self.position - (candidates.records - records)
        self.position += records
        examples = candidates.examples.moved(shift)
        return msgspec.structs.replace(candidates, records=records, examples=examples)

    def position_of(self, origin: str | None) -> float:
        """Roughly where the record at "topic:partition:offset" lies; now, if that is unknown."""
        source, _, offset = (origin or "").rpartition(":")
        if source not in self.reached or not offset.isdecimal() or len(offset) > 19:
            return self.position
        return self.position * min(1.0, int(offset) / self.reached[source][0])

"""Reading records back by their origins."""

from collections import defaultdict
from collections.abc import Iterable

from confluent_kafka import Message

from leafwatch.agents.kafka.log import Log
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import parse_origin, topic_names

# Records further apart than this are sought, and closer ones are read through.
_GAP = 500
# Most of a larger fetch would be thrown away. A broker always sends at least one whole batch.
_FETCH = {"max.partition.fetch.bytes": 8_192}


class Lookup(Log):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, _FETCH)
        self.topic = topic_names(settings)["records"]

    def find(self, origins: Iterable[str]) -> dict[str, Message]:
        """The records that these origins name, if they are on the records topic and still kept."""
        wanted: dict[int, dict[int, str]] = defaultdict(dict)
        for origin in origins:
            if (parts := parse_origin(origin)) and parts[0] == self.topic:
                wanted[parts[1]][parts[2]] = origin
        found = {}
        for partition in wanted.keys() & (self.partitions(self.topic) if wanted else ()):
            low, high = self.bounds(self.topic, partition)
            for start, end in _runs(at for at in wanted[partition] if low <= at < high):
                for record in self.read(self.topic, partition, start, end):
                    if origin := wanted[partition].get(record.offset() or 0, ""):
                        found[origin] = record
        return found


def _runs(offsets: Iterable[int]) -> list[list[int]]:
    """The starts and ends of stretches that hold all the offsets."""
    runs: list[list[int]] = []
    for offset in sorted(offsets):
        if runs and offset - runs[-1][1] < _GAP:
            runs[-1][1] = offset + 1
        else:
            runs.append([offset, offset + 1])
    return runs

"""The one setting for false alarms, turned into an allowance for each look at the data."""

import re

import msgspec

from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.change import (
    DEFAULT_FALSE_ALARM_LOOKS,
    DEFAULT_FALSE_ALARM_RECORDS,
    PERIOD_PATTERN,
    PERIOD_SECONDS,
)

# Labels are scarce and records are not, so the concept test gets most of the allowance.
CONCEPT_SHARE = 0.9
SHIFT_SHARE = 1 - CONCEPT_SHARE
# However long the pause before it, one label or window is not a whole period.
_MOST = 0.01


def allowance(records: float, seconds: float, looks: int, settings: Settings) -> float:
    """The false alarms allowed over a stretch of the stream that held `looks` labels or windows."""
    if settings.false_alarm_every is None:
        return min(records / DEFAULT_FALSE_ALARM_RECORDS, looks / DEFAULT_FALSE_ALARM_LOOKS)
    if (period := re.match(PERIOD_PATTERN, settings.false_alarm_every)) is None:
        raise LeafwatchError(
            f"false_alarm_every is {settings.false_alarm_every!r}. Give a whole number and a "
            'unit, such as "500000 records" or "30 days".'
        )
    passed = records if period[2] == "record" else seconds / PERIOD_SECONDS[period[2]]
    return min(passed / int(re.sub("[,_]", "", period[1])), looks * _MOST)


class Meter(msgspec.Struct):
    """Gives answers the allowance of the records and the time that passed since the last ones."""

    position: float = 0.0
    time: float | None = None
    # The usual allowance of one answer.
    unit: float = 0.0

    def read(self, position: float, time: float, answers: int, settings: Settings) -> float:
        since = time if self.time is None else self.time
        records, self.position, self.time = position - self.position, position, max(since, time)
        allowed = allowance(records, self.time - since, answers, settings)
        self.unit += (allowed / answers - self.unit) * (min(1, answers / 100) if self.unit else 1)
        return allowed

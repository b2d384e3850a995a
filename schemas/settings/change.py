"""Settings for watching change."""

from dataclasses import dataclass
from typing import Annotated, Literal

from leafwatch.schemas.settings.base import about

DEFAULT_FALSE_ALARM_RECORDS = 1_000_000
# On a fast stream a million records pass between a few labels, or within one window.
DEFAULT_FALSE_ALARM_LOOKS = 3_000
PERIOD_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
PERIOD_PATTERN = rf"^([1-9][0-9,_]{{0,18}}) ?(record|{'|'.join(PERIOD_SECONDS)})s?$"


@dataclass(frozen=True, kw_only=True)
class ChangeSettings:
    policy: Annotated[
        Literal["leafwatch", "static", "passive", "indirect", "direct", "selective"],
        about("When to buy labels and rebuild."),
    ] = "leafwatch"
    false_alarm_every: Annotated[
        str | None,
        about(
            'At most one false alarm in so many records or so much time, as "500000 records" or '
            f'"30 days". If not set: {DEFAULT_FALSE_ALARM_RECORDS:,} records, and '
            f"{DEFAULT_FALSE_ALARM_LOOKS:,} labels or windows.",
            pattern=PERIOD_PATTERN,
        ),
    ] = None

"""Where a single agent stands, small enough to travel in its checkpoint's manifest.

An incident may have opened months of windows ago, so the drift topic cannot say quickly what
is open now. `leafwatch status` and the metrics read this instead.
"""

import msgspec

from leafwatch.schemas.drift import Estimate, Incident, Verdict, Window


class Spent(msgspec.Struct):
    """The sampler's limits, and its use of them."""

    share: float | None
    per_hour: float | None
    per_day: float | None
    records: int
    queries: int
    # Queries that may be asked right now.
    available: int


class Learned(msgspec.Struct):
    """The trainer's answers that stand, and its queries that are still open."""

    labels: int
    pending: int
    pinned: bool


class Bulletin(msgspec.Struct, omit_defaults=True):
    # Those that are open, by id.
    incidents: dict[str, Incident] = {}
    window: Window | None = None
    estimate: Estimate | None = None
    verdict: Verdict | None = None
    # When each case, such as "11+", was last declared. By the clock, not in record time.
    declared: dict[str, float] = {}
    spent: Spent | None = None
    learned: Learned | None = None

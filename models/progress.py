"""What the monitor knows of one partition."""

import math

import msgspec

from leafwatch.schemas.arrays import Array


class Progress(msgspec.Struct):
    """Times are on the monitor's clock, but for `window`."""

    # When it last reported records.
    heard: float
    # Its watermark: the newest window it has reached.
    window: float = -math.inf
    end: int = 0
    # When its classifier last said that there is nothing to read, and since when it has said so.
    idle: float | None = None
    idle_since: float = math.inf
    # What it holds of a whole window under that tree, as `stand_ins.counts_of` lays it out.
    usual: Array | None = None
    usual_tree: int = -1

    def hear_records(self, window: float, end: int, now: float) -> None:
        self.heard, self.idle, self.idle_since = now, None, math.inf
        self.window, self.end = max(self.window, window), max(self.end, end)

    def hear_idle(self, now: float, idle_seconds: float) -> None:
        # A gap means an outage, after which producers have yet to deliver what they hold.
        if self.idle is not None and now - self.idle > idle_seconds:
            self.idle_since = now
        self.idle, self.idle_since = now, min(self.idle_since, now)

    def was_idle(self, at: float, seconds: float) -> bool:
        """Whether it has been idle for `seconds` on end, and still was at or after `at`."""
        return self.idle is not None and self.idle >= max(at, self.idle_since + seconds)

"""A lasting condition as one incident that opens, updates and closes."""

from typing import Literal

import msgspec

from leafwatch.schemas.drift import Incident, Movement

CALM_WINDOWS = 3


class Lifecycle(msgspec.Struct):
    """Calm must last before an incident closes, and each update waits half as long again."""

    cause: Literal["shift", "class-share", "dead-letters"]
    id: str | None = None
    opened: int = 0
    reports: int = 0
    # Windows since the last report, and in a row without the condition.
    silence: int = 0
    calm: int = 0

    def step(self, *, raised: bool, calm: bool, news: bool = False) -> bool:
        """Account for a window. Returns whether there is something to `report`."""
        self.silence += 1
        self.calm = self.calm + 1 if calm else 0
        if self.id is None:
            return raised
        waited = self.silence >= 1.5 ** min(self.reports, 17)
        return self.is_over or (raised and news and waited)

    @property
    def is_over(self) -> bool:
        return self.id is not None and self.calm >= CALM_WINDOWS

    def report(
        self, time: float, summary: str, features: list[Movement], tree: int | None = None
    ) -> Incident:
        state: Literal["open", "update"] = "update"
        if self.id is None:
            self.opened += 1
            self.id, self.reports, state = f"{self.cause}-{time:.0f}-{self.opened}", 0, "open"
        self.reports, self.silence = self.reports + 1, 0
        return Incident(time, self.id, self.cause, state, summary, features, tree)

    def close(self, time: float, summary: str, tree: int | None = None) -> list[Incident]:
        closed, self.id = self.id, None
        return [Incident(time, closed, self.cause, "closed", summary, [], tree)] if closed else []

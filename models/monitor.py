"""The monitor: histograms in, windows and incidents out."""

import msgspec

from leafwatch.models.change.shift_watch import ShiftWatch
from leafwatch.models.shapes import check_shapes
from leafwatch.models.windows import LAG_PATIENCE, Merged, Windows
from leafwatch.schemas.histograms import Histogram
from leafwatch.schemas.message import Message
from leafwatch.schemas.settings import Settings


class MonitorState(msgspec.Struct):
    windows: Windows = msgspec.field(default_factory=Windows)
    watch: ShiftWatch = msgspec.field(default_factory=ShiftWatch)


class Monitor:
    State = MonitorState
    reads = ("histograms",)

    def __init__(self, settings: Settings, state: MonitorState | None = None) -> None:
        self.settings = settings
        self.state = state or MonitorState()
        check_shapes(self.state)

    def handle(self, message: object, now: float) -> list[Message]:
        if isinstance(message, Histogram):
            # Now, while it can still become a dead letter. Later it would fail every tick.
            check_shapes(message)
            self.state.windows.add(message, now, self.settings.idle_seconds)
        return self._review(self.state.windows.close_excess())

    def count_partitions(self, partitions: int, now: float) -> None:
        """Producers may use a new partition long before any classifier reports on it."""
        windows = self.state.windows
        windows.expect(partitions, now)
        windows.forget_beyond(partitions, now - LAG_PATIENCE * self.settings.idle_seconds)

    def tick(self, now: float) -> list[Message]:
        return self._review(self.state.windows.close_due(now, self.settings.idle_seconds))

    def _review(self, closed: list[Merged]) -> list[Message]:
        return [event for each in closed for event in self.state.watch.review(each, self.settings)]

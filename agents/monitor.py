"""What the monitor needs beyond the other single agents: the number of partitions."""

import math
import time

from leafwatch.agents.shell import Process
from leafwatch.agents.single import SingleShell
from leafwatch.agents.term import Term
from leafwatch.models.monitor import Monitor
from leafwatch.schemas.topics import topic_names


class MonitorShell(SingleShell):
    def __init__(self, process: Process) -> None:
        super().__init__("monitor", Monitor, process)
        # When the partitions were last counted, and the newest window then.
        self._counted = self._newest = -math.inf

    def reset(self) -> None:
        super().reset()
        self._counted = -math.inf

    def before_tick(self, term: Term) -> None:
        """Count the partitions whenever a window may have ended, so none closes without one."""
        assert isinstance(term.logic, Monitor)
        newest, now = max(term.logic.state.windows.open, default=-math.inf), time.time()
        if newest > self._newest or now - self._counted >= self.settings.idle_seconds / 2:
            partitions = term.log.partitions(topic_names(self.settings)["records"])
            term.logic.count_partitions(len(partitions), now)
            self._counted, self._newest = now, newest

"""Whether a process's agents are alive, in touch with Kafka, and ready."""

import time
from collections.abc import Callable, Iterable

from leafwatch.agents.observer import Observer, Status

# An agent whose loop has not turned for this long is stuck. A rebuild holds the trainer's up.
STUCK_SECONDS, TRAINER_STUCK_SECONDS = 120, 1_800
_NOT_READY = {
    "starting": "is starting",
    "waiting": "is waiting for a model, or for the schema registry",
    "recovering": "is starting again from its last commit",
}


class Health(Observer):
    """Each check lists what is wrong, and includes the one before it."""

    def __init__(self, agents: Iterable[str], clock: Callable[[], float] = time.monotonic) -> None:
        self.statuses: dict[str, Status] = dict.fromkeys(agents, "starting")
        # None until the first probe.
        self.reachable: bool | None = None
        self._clock = clock
        self._heard = dict.fromkeys(self.statuses, clock())

    def status(self, agent: str, status: Status) -> None:
        self.statuses[agent] = status

    def alive(self, agent: str) -> None:
        self._heard[agent] = self._clock()

    def broker(self, reachable: bool) -> None:
        self.reachable = reachable

    def fault(self, agent: str) -> str | None:
        silence = self._clock() - self._heard[agent]
        if self.statuses[agent] == "stopped":
            return f"the {agent} has stopped"
        if silence > (TRAINER_STUCK_SECONDS if agent == "trainer" else STUCK_SECONDS):
            return f"the {agent} has been stuck for {silence:.0f} s"
        return None

    def liveness(self) -> list[str]:
        """What a restart might cure. A lost broker is not among it."""
        return [fault for agent in self.statuses if (fault := self.fault(agent))]

    def soundness(self) -> list[str]:
        broker = {True: [], False: ["Kafka does not answer"], None: ["Kafka has not answered yet"]}
        return self.liveness() + broker[self.reachable]

    def readiness(self) -> list[str]:
        """A standby is ready: a rolling update would otherwise wait for ever on its new copy."""
        return self.soundness() + [
            f"the {agent} {_NOT_READY[status]}"
            for agent, status in self.statuses.items()
            if status in _NOT_READY
        ]

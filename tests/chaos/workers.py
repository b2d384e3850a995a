"""The `leafwatch run` processes of a chaos run."""

import itertools
import signal
import subprocess
import time
from dataclasses import dataclass

from tests.live import start_command

SESSION_SECONDS = 6


@dataclass
class Worker:
    name: str
    agents: tuple[str, ...]
    process: subprocess.Popen
    # When to wake it, while it is paused.
    wake_at: float | None = None


class Workers:
    def __init__(self, folder, program, settings):
        self.folder, self.program, self.settings = folder, program, settings
        self.live: dict[str, Worker] = {}
        self._numbers = itertools.count()

    def start(self, *agents):
        name = f"{next(self._numbers):03}-{'-'.join(agents)}"
        with (self.folder / f"{name}.log").open("w") as log:
            process = start_command(
                "run",
                *agents,
                program=self.program,
                log=log,
                kafka_client_id=name,
                kafka_session_timeout_ms=1000 * SESSION_SECONDS,
                **self.settings,
            )
        self.live[name] = Worker(name, agents, process)

    def awake(self, agent):
        return [w for w in self.live.values() if agent in w.agents and w.wake_at is None]

    def end(self, worker, number):
        worker.process.send_signal(number)
        worker.process.wait(60)
        del self.live[worker.name]

    def pause(self, worker, seconds):
        worker.process.send_signal(signal.SIGSTOP)
        worker.wake_at = time.monotonic() + seconds

    def tend(self):
        """Wake those that are due. None may end by itself, unless it started in an outage."""
        for worker in list(self.live.values()):
            if worker.process.poll() is not None:
                log = (self.folder / f"{worker.name}.log").read_text()
                had_started = "is active" in log or "Classifying" in log
                if had_started or "Check that the brokers are up" not in log:
                    raise AssertionError(f"{worker.name} ended by itself:\n{log[-3000:]}")
                del self.live[worker.name]
                self.start(*worker.agents)
            elif worker.wake_at is not None and time.monotonic() >= worker.wake_at:
                worker.process.send_signal(signal.SIGCONT)
                worker.wake_at = None

    def close(self):
        for worker in list(self.live.values()):
            self.end(worker, signal.SIGKILL)

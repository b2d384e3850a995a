"""`leafwatch` with a fault planted in it, to show that the checker notices.

Usage: python -m tests.chaos.sabotage FAULT[,FAULT] COMMAND...
"""

import sys

from leafwatch.cli import main


def skip_records():
    """A classifier that takes a partition over starts a little past the last commit."""
    from leafwatch.models.classifier import Classifier

    assign = Classifier.assign
    Classifier.assign = lambda self, p, at, count: assign(self, p, at and at + 10, count)


def forget_state():
    """A monitor or sampler that takes over starts from nothing."""
    from leafwatch.agents import term

    read = term.read_checkpoint
    term.read_checkpoint = lambda log, agent: read(log, agent) if agent == "trainer" else None


def skip_inputs():
    """A single agent that takes over starts at the end of its inputs."""
    from leafwatch.agents.kafka import inbox

    tail = inbox.Tail
    inbox.Tail = lambda log, role, offsets: tail(log, role, from_end=True)


PLANTS = {
    plant.__name__.replace("_", "-"): plant for plant in (skip_records, forget_state, skip_inputs)
}

if __name__ == "__main__":
    for name in sys.argv.pop(1).split(","):
        PLANTS[name]()
    main()

"""Giving the trainer an instruction, and knowing that it has been carried out."""

import time
from collections.abc import Callable
from typing import TypeVar

from leafwatch.agents.committer import read_manifest
from leafwatch.agents.kafka.cluster import connect
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.schemas.commands import Command
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import encode
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names
from leafwatch.status.reading import copies_of

T = TypeVar("T")

WAIT_SECONDS = 60
STILL_QUEUED = (
    "The instruction is on the commands topic, and takes effect when a trainer gets to it. "
    "`leafwatch status` shows the trainer's lag."
)


def require_trainer(settings: Settings) -> None:
    """An instruction that nobody reads now would take effect at some unexpected time."""
    if copies_of(connect(settings), settings, "trainer") == 0:
        raise LeafwatchError(
            f"No trainer is running for {settings.pipeline}, so nothing was changed. Start one "
            f"with `leafwatch run trainer --pipeline {settings.pipeline}`, and try again."
        )


def instruct(log: Log, command: Command) -> None:
    """Return once the trainer has committed what came of `command`."""
    with Outbox(log.settings) as outbox:
        (offset,) = outbox.store("commands", 0, [("operator", encode(command))])
    wait_until_read(log, "commands", {0: offset + 1}, STILL_QUEUED)


def wait_until_read(log: Log, role: str, ends: dict[int, int], otherwise: str) -> None:
    """Wait for a checkpoint of the trainer that has read the topic up to `ends`."""
    topic = topic_names(log.settings)[role]

    def has_read() -> bool:
        manifest = read_manifest(log, "trainer")
        offsets = manifest.offsets.get(topic, {}) if manifest else {}
        return all(offsets.get(partition, 0) >= end for partition, end in ends.items())

    wait_for(has_read, otherwise)


def wait_for(result: Callable[[], T | None], otherwise: str) -> T:
    deadline = time.monotonic() + WAIT_SECONDS
    while not (found := result()):
        if time.monotonic() > deadline:
            raise LeafwatchError(f"The trainer has not answered in {WAIT_SECONDS} s. {otherwise}")
        time.sleep(0.1)
    return found

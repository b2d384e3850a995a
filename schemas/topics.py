"""Every topic of a pipeline: what it carries, and how it is partitioned and kept."""

import re
from typing import Any, NamedTuple

from leafwatch.schemas.broadcast import Catalogue
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.checkpoints import Manifest
from leafwatch.schemas.commands import Command
from leafwatch.schemas.drift import DriftEvent
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.histograms import Histogram
from leafwatch.schemas.predictions import DeadLetter, Prediction
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings

# A record that is sent again carries its first id in this header.
ORIGIN_HEADER = "leafwatch-origin"
# Each has a partition of the state topic, so that its newest checkpoint is the last thing there.
SINGLE_AGENTS = ("monitor", "sampler", "trainer")
AGENTS = ("classifier", *SINGLE_AGENTS)


class Topic(NamedTuple):
    """One topic, known by its role. Its default name is `PIPELINE.ROLE`."""

    role: str
    description: str
    # The type of its JSON messages. None for the user's own.
    message: Any
    # None follows the `partitions` setting.
    partitions: int | None
    # How long messages stay. None keeps the newest for each key.
    days: int | None

    @property
    def config(self) -> dict[str, str]:
        if self.days is None:
            # Small segments, since Kafka never compacts the one that it is writing.
            return {"cleanup.policy": "compact", "segment.bytes": str(64 << 20)}
        config = {"cleanup.policy": "delete", "retention.ms": str(self.days * 86_400_000)}
        if self.role not in ("records", "predictions"):
            # One clock for all that the single agents read, whoever wrote it.
            config["message.timestamp.type"] = "LogAppendTime"
        return config


# With one partition, the sampler and the trainer read candidates in the same order.
TOPICS = {
    topic.role: topic
    for topic in (
        Topic("records", "The records to classify", None, None, 7),
        Topic("predictions", "One for each record, keyed like it", Prediction, None, 7),
        Topic("histograms", "Counts of records by leaf", Histogram, 1, 3),
        Topic("candidates", "Records that may be worth a label", Candidates, 1, 3),
        Topic("drift", "Windows, incidents, estimates and verdicts", DriftEvent, 1, 90),
        Topic("queries", "Requests for labels", Query, 1, 90),
        Topic("labels", "Answers", Label, 1, 90),
        Topic("commands", "Operators' instructions to the trainer", Command, 1, 90),
        Topic("models", "Models in chunks, and their catalogue", Catalogue, 1, None),
        Topic("state", "Checkpoints in pieces", Manifest, len(SINGLE_AGENTS), None),
        Topic("dead-letters", "What could not be used, and why", DeadLetter, 1, 30),
    )
}


def topic_names(settings: Settings) -> dict[str, str]:
    """Each role's topic in this pipeline."""
    names = {role: f"{settings.pipeline}.{role}" for role in TOPICS}
    for given, name in settings.topics.items():
        # The environment cannot spell a hyphen.
        role = re.sub(r"[._]", "-", given)
        if role not in TOPICS:
            raise LeafwatchError(
                f'The topics setting names the role "{given}". Use one of: {", ".join(TOPICS)}.'
            )
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
            raise LeafwatchError(
                f"{name!r} cannot be the {role} topic. Use letters, digits, and . _ - only."
            )
        names[role] = name
    for role, name in names.items():
        if others := [other for other in names if names[other] == name and other != role]:
            raise LeafwatchError(
                f"The topic {name} would carry both {role} and {others[0]}. Give each its own."
            )
    return names


def role_of(message: object) -> str:
    """The role of the topic that carries `message`."""
    return next(t.role for t in TOPICS.values() if t.message and isinstance(message, t.message))


def parse_origin(origin: str) -> tuple[str, int, int] | None:
    """The parts of `topic:partition:offset`, or None if it is not one."""
    match = re.fullmatch(r"([^:]+):([0-9]{1,9}):([0-9]{1,18})", origin)
    return (match[1], int(match[2]), int(match[3])) if match else None

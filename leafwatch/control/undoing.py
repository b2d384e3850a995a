"""Taking back a burst of wrong answers."""

from collections import Counter

from leafwatch.agents.committer import read_checkpoint
from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import no_model
from leafwatch.control.instructions import instruct, require_trainer, wait_until_read
from leafwatch.models.trainer_state import TrainerState
from leafwatch.schemas.arrays import unpack
from leafwatch.schemas.commands import Undo
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import class_text
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names


def undo(settings: Settings, since: float, until: float, dry_run: bool) -> Counter[str]:
    """Take back the answers that arrived between two times, and count them by class."""
    require_topics(settings, ["labels", "commands", "state"])
    require_trainer(settings)
    labels = topic_names(settings)["labels"]
    with Log(settings) as log:
        ends = {partition: log.bounds(labels, partition)[1] for partition in log.partitions(labels)}
        wait_until_read(log, "labels", ends, "It is behind on labels, so nothing was changed.")
        if (checkpoint := read_checkpoint(log, "trainer")) is None:
            raise LeafwatchError(no_model(settings))
        intake = unpack(checkpoint.packed, TrainerState).intake
        answers = Counter(
            class_text(intake.classes.names[entry.label])
            for entry in intake.book.answered_between(since, until)
            if entry.label is not None
        )
        if answers and not dry_run:
            instruct(log, Undo(since, until))
    return answers

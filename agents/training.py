"""Starting a pipeline from labelled history."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaException

from leafwatch.agents.committer import Checkpoint, Committer, read_checkpoint
from leafwatch.agents.kafka.cluster import create_topics
from leafwatch.agents.kafka.failures import REMEDIES
from leafwatch.agents.kafka.inbox import Offsets
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.models.model import Model
from leafwatch.models.monitor import Monitor
from leafwatch.models.record_clock import RecordClock
from leafwatch.models.sampler import Sampler
from leafwatch.models.trainer import Trainer
from leafwatch.models.trainer_state import TrainerState
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names

# A live trainer goes on publishing while the new one is fitted, so the new one starts further on.
_VERSION_GAP = 10_000
_ATTEMPTS = 5


def publish_trainer(
    settings: Settings, start: Callable[[int], Trainer], replace: bool = False
) -> Model:
    """Create the topics, and commit a new trainer with its first model, which is returned.

    `start` makes the trainer, given its first version. It is not called if the pipeline has
    answers to lose and `replace` is false. A running trainer is fenced, and then loads this one.
    """
    create_topics(settings)
    with Log(settings) as log:
        _previous(log, replace)
        newest = ModelStore(log).catalogue().newest
        first_version = (newest // _VERSION_GAP + 2) * _VERSION_GAP + 1 if newest else 1
        trainer = start(first_version)
        outputs = trainer.tick(time.time())
        if replace:
            _clear_unreadable(log)
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                with contextlib.closing(Committer(log, "trainer")) as committer:
                    offsets = _take_over(log, trainer, first_version, replace)
                    committer.commit(outputs, Checkpoint(pack(trainer.state), offsets))
                break
            except KafkaException as failure:
                # The running trainer may have fenced this one in turn.
                if not attempts_left or failure.args[0].code() in REMEDIES:
                    raise
    return next(output for output in outputs if isinstance(output, Model))


def _take_over(log: Log, trainer: Trainer, first_version: int, replace: bool) -> Offsets:
    """Put `trainer` where the last one stopped, and return the offsets to go on from."""
    if ModelStore(log).catalogue().newest >= first_version:
        raise LeafwatchError("Another `train` has just published to this pipeline. Run this again.")
    # The sampler keeps counting records, and the two clocks must agree.
    clock, offsets = _previous(log, replace) or _samplers_place(log)
    trainer.move_to(clock)
    return offsets


def _samplers_place(log: Log) -> tuple[RecordClock, Offsets]:
    checkpoint = read_checkpoint(log, "sampler")
    if checkpoint is None:
        return RecordClock(), {}
    return unpack(checkpoint.packed, Sampler.State).clock, checkpoint.offsets


def _previous(log: Log, replace: bool) -> tuple[RecordClock, Offsets] | None:
    """Where the last trainer stopped. Raises if it has answers that may not be discarded."""
    settings = log.settings
    remedy = "Add --replace to start again from this history, or use another --pipeline."
    try:
        checkpoint = read_checkpoint(log, "trainer")
        if checkpoint is None:
            return None
        state = unpack(checkpoint.packed, TrainerState)
    except FormatError as error:
        if replace:
            return None
        raise LeafwatchError(
            f"The trainer's checkpoint cannot be read: {error}. {remedy}"
        ) from None
    # Answers count whether or not the trainer has read them yet.
    labels = topic_names(settings)["labels"]
    lineage = state.releases.lineage
    unread = any(
        log.bounds(labels, partition)[1] > checkpoint.offsets.get(labels, {}).get(partition, 0)
        for partition in log.partitions(labels)
    )
    if not replace and (state.intake.book.labels or unread):
        raise LeafwatchError(
            f"The pipeline {settings.pipeline} has been given answers since version {lineage}, "
            f"and training again would discard what it has learned from them. {remedy}"
        )
    return state.clock, checkpoint.offsets


def _clear_unreadable(log: Log) -> None:
    """Start the monitor or the sampler afresh, from now on, if its checkpoint is beyond reading."""
    names = topic_names(log.settings)
    kinds: dict[str, Any] = {"monitor": Monitor, "sampler": Sampler}
    for agent, kind in kinds.items():
        try:
            if checkpoint := read_checkpoint(log, agent):
                kind(log.settings, unpack(checkpoint.packed, kind.State))
        except FormatError:
            offsets = {names[role]: {0: log.bounds(names[role])[1]} for role in kind.reads}
            with contextlib.closing(Committer(log, agent)) as committer:
                committer.commit([], Checkpoint(pack(kind(log.settings).state), offsets))

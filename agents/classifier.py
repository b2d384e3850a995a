"""The classifier's shell: batches from the group, predictions out, and offsets after them."""

import gc
import logging
import time
from collections.abc import Sequence

import numpy as np
from confluent_kafka import Message as KafkaMessage

from leafwatch.agents.batches import as_batch
from leafwatch.agents.formats import Converted
from leafwatch.agents.kafka.commits import AtLeastOnce, ExactlyOnce
from leafwatch.agents.kafka.log import origin_of
from leafwatch.agents.kafka.share import BATCH, Share
from leafwatch.agents.model_follower import ModelFollower
from leafwatch.agents.model_store import no_model
from leafwatch.agents.shell import Process, Shell
from leafwatch.models.classifier import Batch, Classifier
from leafwatch.models.model import Model
from leafwatch.schemas.histograms import Histogram
from leafwatch.schemas.message import Message
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.topics import topic_names

logger = logging.getLogger(__name__)

Records = dict[int, list[KafkaMessage]]
TICK_SECONDS = 0.05
PAUSE_SECONDS = 1


class ClassifierShell(Shell[Records]):
    def __init__(self, process: Process) -> None:
        super().__init__("classifier", process)
        self._follower: ModelFollower | None = None
        self._membership: _Membership | None = None

    def poll(self) -> Records | None:
        if self._follower is None:
            self._follower = ModelFollower(self.process)
            if self._follower.model is None:
                logger.warning("%s", no_model(self.settings))
        if (model := self._follower.model) is None:
            self.set_status("waiting")
            self.process.stopping.wait(0.1)
            return None
        if self._membership is None:
            self._membership = _Membership(self, model)
            # What start-up allocated stays for good, and need not be scanned for garbage again.
            gc.freeze()
        self.set_status("active")
        self._membership.keep_up(model)
        records = self._membership.share.poll()
        self.note_pace(behind=sum(map(len, records.values())) >= BATCH)
        return records

    def handle(self, work: Records) -> None:
        assert self._membership
        # Messages are freed sooner while they are still in the processor's cache.
        while work:
            partition, messages = work.popitem()
            converted = self.to_json(list(map(KafkaMessage.value, messages)))
            self._membership.classify(partition, messages, converted)

    def finish(self) -> None:
        if self._membership:
            self._membership.give_up(self._membership.share.partitions)

    def reset(self) -> None:
        membership, self._membership = self._membership, None
        if membership:
            membership.commits.close()
            membership.share.close()
            self.observer.lag(self.name, {})

    def close(self) -> None:
        if self._follower:
            self._follower.close()
        self.reset()


class _Membership:
    """One spell in the group, with the clients and counts that end with it."""

    def __init__(self, shell: ClassifierShell, model: Model) -> None:
        settings = shell.settings
        self._shell, self._observer = shell, shell.observer
        self._classifier = Classifier(settings, topic_names(settings)["records"], model)
        _warm_up(Classifier(settings, "", model))
        self._observer.serving(model)
        kind = ExactlyOnce if settings.exactly_once else AtLeastOnce
        self.commits = kind(settings, shell.while_waiting)
        self.share = Share(settings, self.commits.strategy, self._classifier.assign, self.give_up)
        self._ticked = self._committed = 0.0

    def keep_up(self, model: Model) -> None:
        """Do what falls due between batches."""
        if model is not self._classifier.model:
            logger.debug("Serving version %d", model.version)
            self._classifier.swap(model)
            self._observer.serving(model)
        now = time.monotonic()
        if now - self._ticked >= TICK_SECONDS and self._shell.process.reachable:
            self._tick(now)
        if now - self._committed >= self.commits.seconds:
            self._commit(last=False)
            self._observer.lag("classifier", self.share.lags())

    def classify(self, partition: int, messages: list[KafkaMessage], converted: Converted) -> None:
        started = time.perf_counter()
        batch = as_batch(partition, messages, converted.values)
        outcome = self._classifier.classify(batch)
        whole = len(outcome.kept) == len(messages)
        kept = messages if whole else [messages[index] for index in outcome.kept.tolist()]
        keys = list(map(KafkaMessage.key, kept))
        for index in self.commits.outbox.send_many("predictions", outcome.predictions, keys):
            reason = "the record's key or id leaves no room for a prediction in one message"
            outcome.messages.append(DeadLetter(origin_of(kept[index]), reason, None))
        _restore_originals(outcome.messages, messages, converted)
        self._publish(outcome.messages)
        self.share.advance(partition, int(batch.offsets[-1]) + 1)
        seconds = time.perf_counter() - started
        self._observer.classified(batch, outcome, self._classifier.model, seconds)

    def give_up(self, partitions: list[int]) -> None:
        for partition in partitions:
            self._publish(self._classifier.revoke(partition))
        self._commit(last=True)

    def _tick(self, now: float) -> None:
        # After a pause, what the broker last said is old news.
        awake, self._ticked = now - self._ticked < PAUSE_SECONDS, now

        def holds(message: Message) -> bool:
            """The monitor takes an idle partition for empty, so one that is cut off is not idle."""
            if isinstance(message, Histogram) and message.start == message.end:
                return awake and self.share.is_drained(message.partition)
            return True

        self._publish(list(filter(holds, self._classifier.tick(now))))

    def _publish(self, messages: Sequence[Message]) -> None:
        self.commits.outbox.publish(messages)
        for message in messages:
            self._observer.sent("classifier", message)

    def _commit(self, last: bool) -> None:
        self.commits.commit(self.share.consumer, self.share.offsets_to_commit(again=last), last)
        self._committed = time.monotonic()


def _warm_up(scratch: Classifier) -> None:
    """Load or compile the kernels before joining the group, so that no partition waits for them."""
    scratch.assign(0, 0, 1)
    scratch.classify(Batch(0, np.arange(2), np.zeros(2), [b"{}"] * 2))
    scratch.revoke(0)


def _restore_originals(
    outputs: list[Message], records: list[KafkaMessage], converted: Converted
) -> None:
    """Give dead letters the bytes that were on the topic, and the converter's reason."""
    letters = [each for each in outputs if isinstance(each, DeadLetter)]
    indices = {origin_of(record): index for index, record in enumerate(records)} if letters else {}
    for letter in letters:
        index = indices[letter.origin or ""]
        letter.reason = converted.reasons.get(index, letter.reason)
        if letter.value is not None:
            letter.value = records[index].value()

"""Gathering a pipeline's state. It takes a few requests, however old or large the pipeline is."""

import contextlib
from collections.abc import Iterator
from typing import Self

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from leafwatch.agents.committer import read_manifest
from leafwatch.agents.kafka.clients import REQUEST_SECONDS
from leafwatch.agents.kafka.cluster import connect, require_topics
from leafwatch.agents.kafka.failures import explained
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.schemas.bulletins import Bulletin, Learned, Spent
from leafwatch.schemas.cards import Card
from leafwatch.schemas.drift import Estimate, Incident, Verdict, Window
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import Message, decode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import SINGLE_AGENTS, topic_names

# A partition may end in the markers of transactions.
_LAST_OFFSETS = 4


class Agent(msgspec.Struct):
    # Running copies, standbys included. None if the broker cannot say, as the embedded one cannot.
    copies: int | None
    # Messages past its last commit. None for a single agent that has never run.
    lag: int | None


class LastDeadLetter(msgspec.Struct):
    time: float
    origin: str | None
    reason: str


class Status(Message):
    pipeline: str
    agents: dict[str, Agent]
    model: Card | None
    # Those that are open, oldest first.
    incidents: list[Incident]
    budget: Spent | None
    answers: Learned | None
    estimate: Estimate | None
    verdict: Verdict | None
    window: Window | None
    dead_letter: LastDeadLetter | None


def read_status(settings: Settings) -> Status:
    with StatusReader(settings) as reader:
        return reader.read()


class StatusReader:
    """Keeps its connections, for reading again and again from one thread."""

    def __init__(self, settings: Settings) -> None:
        require_topics(settings, ("records", "models", "state", "dead-letters"))
        self._settings, self._admin, self._log = settings, connect(settings), Log(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._log.close()

    def read(self) -> Status:
        with explained(self._settings):
            self._admin.poll(0)
            lags: dict[str, int | None] = {"classifier": self._classifier_lag()}
            bulletins = []
            for name in SINGLE_AGENTS:
                manifest = read_manifest(self._log, name)
                lags[name] = self._lag(manifest.offsets) if manifest and manifest.offsets else None
                bulletins.append(manifest.bulletin if manifest else Bulletin())
            agents = {
                name: Agent(copies_of(self._admin, self._settings, name), lag)
                for name, lag in lags.items()
            }
            cards = ModelStore(self._log).cards()
            letters = sorted(self._last_dead_letters(), key=lambda letter: letter.time)
        monitor, sampler, trainer = bulletins
        incidents = [incident for each in bulletins for incident in each.incidents.values()]
        return Status(
            pipeline=self._settings.pipeline,
            agents=agents,
            model=cards[-1] if cards else None,
            incidents=sorted(incidents, key=lambda incident: incident.time),
            budget=sampler.spent,
            answers=trainer.learned,
            estimate=trainer.estimate,
            verdict=trainer.verdict,
            window=monitor.window,
            dead_letter=letters[-1] if letters else None,
        )

    def _last_dead_letters(self) -> Iterator[LastDeadLetter]:
        topic = topic_names(self._settings)["dead-letters"]
        for partition in self._log.partitions(topic):
            low, high = self._log.bounds(topic, partition)
            for message in self._log.read(topic, partition, max(low, high - _LAST_OFFSETS), high):
                with contextlib.suppress(FormatError):
                    letter: DeadLetter = decode(message.value() or b"", DeadLetter)
                    time = message.timestamp()[1] / 1000
                    yield LastDeadLetter(time, letter.origin, letter.reason)

    def _classifier_lag(self) -> int:
        group = ConsumerGroupTopicPartitions(f"{self._settings.pipeline}.classifier")
        topic = topic_names(self._settings)["records"]
        answers = self._admin.list_consumer_group_offsets([group], request_timeout=REQUEST_SECONDS)
        committed = dict.fromkeys(self._log.partitions(topic), 0) | {
            each.partition: each.offset
            for each in answers[group.group_id].result().topic_partitions
            if each.topic == topic
        }
        return self._lag({topic: committed})

    def _lag(self, offsets: dict[str, dict[int, int]]) -> int:
        lag = 0
        for topic, partitions in offsets.items():
            for partition, offset in partitions.items():
                low, high = self._log.bounds(topic, partition)
                lag += high - (offset if low <= offset <= high else low)
        return lag


def copies_of(admin: AdminClient, settings: Settings, agent: str) -> int | None:
    """The members of the agent's group. One that was killed counts until its session times out."""
    group = f"{settings.pipeline}.{agent}"
    try:
        described = admin.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)
        return len(described[group].result().members)
    except KafkaException as failure:
        code = failure.args[0].code()
        if code == KafkaError._UNSUPPORTED_FEATURE:
            return None
        if code == KafkaError.GROUP_ID_NOT_FOUND:
            return 0
        raise

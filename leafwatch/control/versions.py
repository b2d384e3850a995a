"""Choosing the version that all classifiers serve."""

import time
from typing import NamedTuple

from leafwatch.agents.committer import read_manifest
from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.tail import Tail
from leafwatch.agents.model_store import ModelStore, no_model
from leafwatch.control.instructions import STILL_QUEUED, instruct, require_trainer, wait_for
from leafwatch.schemas.cards import Card
from leafwatch.schemas.commands import Restore, Unpin
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import decode, encode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names

# How long to look for classifiers that use a new version. They say nothing without records.
ADOPTION_SECONDS = 3


class Switch(NamedTuple):
    """A model that went out again, under a new version, and who was seen to serve it."""

    card: Card
    partitions: int
    serving: int


def retained(settings: Settings) -> list[Card]:
    """Oldest first. The last is the one being served."""
    require_topics(settings, ["models"])
    with Log(settings) as log:
        cards = ModelStore(log).cards()
    if not cards:
        raise LeafwatchError(no_model(settings))
    return cards


def restore(settings: Settings, version: int, pin: bool) -> Switch:
    cards = retained(settings)
    card = next((each for each in cards if each.version == version), None)
    if card is None:
        raise LeafwatchError(
            f"Version {version} is not retained. These are: "
            f"{', '.join(str(each.version) for each in cards)}. See `leafwatch models list`."
        )
    if card.lineage != cards[-1].lineage:
        raise LeafwatchError(
            f"Version {version} is from before the pipeline was trained or imported anew as "
            f"version {cards[-1].lineage}. To go back, import an export from that time, or train."
        )
    return _switch(settings, Restore(version, pin), cards[-1].version, pin)


def unpin(settings: Settings) -> Switch | None:
    """Serve the newest model again. None if it is being served already."""
    current = retained(settings)[-1]
    with Log(settings) as log:
        manifest = read_manifest(log, "trainer")
    incidents = manifest.bulletin.incidents.values() if manifest else ()
    if not current.pinned and all(incident.cause != "rollback" for incident in incidents):
        return None
    return _switch(settings, Unpin(), current.version, pinned=False)


def _switch(settings: Settings, command: Restore | Unpin, before: int, pinned: bool) -> Switch:
    require_trainer(settings)
    letters = topic_names(settings)["dead-letters"]

    def published() -> Card | None:
        cards = reversed(ModelStore(log).cards())
        new = (card for card in cards if card.version > before and card.milestone)
        return next((card for card in new if card.pinned == pinned), None)

    def refusal() -> str | None:
        for message in log.read(letters, 0, start, log.bounds(letters)[1]):
            try:
                letter: DeadLetter = decode(message.value() or b"", DeadLetter)
            except FormatError:
                continue
            if letter.value == encode(command):
                return letter.reason
        return None

    with Log(settings) as log:
        start = log.bounds(letters)[1]
        instruct(log, command)
        outcome = wait_for(lambda: published() or refusal(), STILL_QUEUED)
        if isinstance(outcome, str):
            raise LeafwatchError(f"The trainer refused: {outcome}. See `leafwatch models list`.")
        return _adoption(log, outcome)


def _adoption(log: Log, card: Card) -> Switch:
    partitions = len(log.partitions(topic_names(log.settings)["records"]))
    serving: set[int] = set()
    deadline = time.monotonic() + ADOPTION_SECONDS
    with Tail(log, "candidates", from_end=True) as tail:
        while len(serving) < partitions and time.monotonic() < deadline:
            serving |= {each.partition for each in tail.read(0.1) if each.model >= card.version}
    return Switch(card, partitions, len(serving))

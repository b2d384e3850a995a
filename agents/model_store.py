"""Publishing models, and finding them again without reading the whole topic."""

import hashlib
import logging
from collections.abc import Callable

from leafwatch.agents.kafka.log import Log, origin_of
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.models.model import Model
from leafwatch.schemas.broadcast import CATALOGUE_KEY, Catalogue, Entry, split
from leafwatch.schemas.cards import Card
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import decode
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names

logger = logging.getLogger(__name__)


class ModelStore:
    """The retained versions of a pipeline's model."""

    def __init__(self, log: Log) -> None:
        self._log, self.topic = log, topic_names(log.settings)["models"]

    def catalogue(self) -> Catalogue:
        for message in self._log.backwards(self.topic, 0, CATALOGUE_KEY):
            try:
                catalogue: Catalogue = decode(message.value() or b"", Catalogue)
                return catalogue
            except FormatError as error:
                logger.error("Refusing the catalogue at %s: %s", origin_of(message), error)
        return Catalogue([])

    def cards(self) -> list[Card]:
        """What is known of each version, oldest first. No model is loaded."""
        return [entry.card for entry in self.catalogue().entries]

    def load(self, version: int | None = None) -> Model:
        """That version, or the newest one that can be loaded."""
        entries = self.catalogue().entries
        if version is None:
            if model := self.newest(entries):
                return model
            raise LeafwatchError(no_model(self._log.settings))
        for entry in entries:
            if entry.card.version == version:
                return self._load(entry)
        retained = ", ".join(str(entry.card.version) for entry in entries) or "none"
        raise LeafwatchError(f"{self.topic} has no version {version}. It retains: {retained}.")

    def newest(
        self, entries: list[Entry], refused: Callable[[int], None] = lambda version: None
    ) -> Model | None:
        """The last of `entries` that can be loaded."""
        for entry in reversed(entries):
            try:
                return self._load(entry)
            except FormatError as error:
                logger.error("%s", error)
                refused(entry.card.version)
        return None

    def _load(self, entry: Entry) -> Model:
        chunks = self._log.read(self.topic, 0, entry.start, entry.end)
        try:
            return Model.from_bytes(entry.join((each.key(), each.value()) for each in chunks))
        except FormatError as error:
            version = entry.card.version
            raise FormatError(f"Refusing version {version} on {self.topic}: {error}") from error


def broadcast(outbox: Outbox, catalogue: Catalogue, card: Card, data: bytes) -> Catalogue:
    """Send a model's bytes, and after them the catalogue that now lists it."""
    slot = catalogue.free_slot()
    offsets = outbox.store("models", 0, split(data, slot))
    checksum = hashlib.sha256(data).hexdigest()
    catalogue = catalogue.adding(
        Entry(card, slot, min(offsets), max(offsets) + 1, len(data), checksum)
    )
    outbox.publish([catalogue])
    return catalogue


def no_model(settings: Settings) -> str:
    return (
        f"No model on {topic_names(settings)['models']} yet. Publish one with: "
        f"leafwatch train FILE --label COLUMN --pipeline {settings.pipeline}"
    )

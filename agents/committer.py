"""Committing a single agent's outputs, state and offsets in one transaction."""

import itertools
import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from leafwatch.agents.kafka.clients import REQUEST_SECONDS
from leafwatch.agents.kafka.inbox import Offsets
from leafwatch.agents.kafka.log import Log, origin_of
from leafwatch.agents.kafka.outbox import Outbox
from leafwatch.agents.model_store import ModelStore, broadcast
from leafwatch.models.model import Model
from leafwatch.schemas import limits
from leafwatch.schemas.broadcast import Catalogue
from leafwatch.schemas.bulletins import Bulletin
from leafwatch.schemas.checkpoints import MANIFEST_KEY, Manifest, cut, digest
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import Message, decode, encode
from leafwatch.schemas.topics import SINGLE_AGENTS, topic_names

logger = logging.getLogger(__name__)

# The whole state is written again once its changes add up to this many times its size, plus the
# slack. That bounds what a restart reads.
_CHANGES, _SLACK = 4, 1 << 20


class Checkpoint(NamedTuple):
    packed: bytes
    offsets: Offsets
    bulletin: Bulletin = Bulletin()


def read_manifest(log: Log, agent: str) -> Manifest | None:
    """What the agent's last committed checkpoint says of itself."""
    found = _last_manifest(log, agent)
    return found and found[0]


def read_checkpoint(log: Log, agent: str) -> Checkpoint | None:
    """The agent's last committed checkpoint. A damaged one is an error, never a fresh start."""
    if (found := _last_manifest(log, agent)) is None:
        return None
    manifest, offset = found
    pieces = log.read(*_place(log, agent), manifest.since, offset)
    packed = manifest.join(piece.value() or b"" for piece in pieces)
    return Checkpoint(packed, manifest.offsets, manifest.bulletin)


def _last_manifest(log: Log, agent: str) -> tuple[Manifest, int] | None:
    message = next(log.backwards(*_place(log, agent), MANIFEST_KEY), None)
    if message is None:
        return None
    try:
        return decode(message.value() or b"", Manifest), message.offset() or 0
    except FormatError as error:
        raise FormatError(f"{str(error).rstrip('.')} (at {origin_of(message)})") from error


def _place(log: Log, agent: str) -> tuple[str, int]:
    return topic_names(log.settings)["state"], SINGLE_AGENTS.index(agent)


class Committer:
    """The right to act as one agent. Opening it fences whichever copy held it before."""

    def __init__(
        self, log: Log, agent: str, while_waiting: Callable[[], None] = lambda: None
    ) -> None:
        settings = log.settings
        own = {
            "transactional.id": f"{settings.pipeline}.{agent}",
            "transaction.timeout.ms": 3_000 * REQUEST_SECONDS,
            "compression.type": "lz4",
        }
        self._log, self._partition = log, SINGLE_AGENTS.index(agent)
        self._outbox = Outbox(settings, own, while_waiting)
        self._outbox.producer.init_transactions(3 * REQUEST_SECONDS)
        self._catalogue: Catalogue | None = None
        # The key number of each stored piece. Numbers are reused, so compaction bounds the topic.
        self._slots: dict[bytes, int] = {}
        self._since = self._changed = 0

    def close(self) -> None:
        self._outbox.close()

    def commit(self, outputs: Sequence[Message | Model], checkpoint: Checkpoint) -> int:
        """Return how many bytes of the state were new. After a failure, open another committer."""
        producer = self._outbox.producer
        producer.begin_transaction()
        for output in outputs:
            if isinstance(output, Model):
                self._broadcast(output)
            else:
                self._outbox.publish([output])
        written = self._save(checkpoint)
        self._outbox.flush()
        producer.commit_transaction(3 * REQUEST_SECONDS)
        return written

    def _broadcast(self, model: Model) -> None:
        try:
            data = model.to_bytes()
        except FormatError as error:
            logger.error("Not publishing version %d: %s", model.version, error)
            return
        catalogue = self._catalogue or ModelStore(self._log).catalogue()
        self._catalogue = broadcast(self._outbox, catalogue, model.card, data)

    def _save(self, checkpoint: Checkpoint) -> int:
        size = len(checkpoint.packed)
        if size > limits.STATE_BYTES:
            raise LeafwatchError(
                f"The agent's state takes {size:,} bytes; the limit is {limits.STATE_BYTES:,}. "
                "Use fewer features, or a lower query_seconds."
            )
        pieces = [(digest(piece), piece) for piece in cut(checkpoint.packed)]
        if self._changed > _CHANGES * size + _SLACK:
            self._slots = {}
        whole = not self._slots
        slots = {name: self._slots[name] for name, _ in pieces if name in self._slots}
        free = itertools.filterfalse(set(slots.values()).__contains__, itertools.count())
        new = {name: piece for name, piece in pieces if name not in slots}
        slots |= dict(zip(new, free, strict=False))
        items = ((str(slots[name]), bytes(piece)) for name, piece in new.items())
        if whole:
            self._since, self._changed = min(self._outbox.store("state", self._partition, items)), 0
        else:
            for key, value in items:
                self._outbox.send("state", value, key, self._partition)
        digests = b"".join(name for name, _ in pieces)
        manifest = encode(
            Manifest(checkpoint.offsets, size, digests, self._since, checkpoint.bulletin)
        )
        self._outbox.send("state", manifest, MANIFEST_KEY, self._partition)
        written = sum(map(len, new.values()))
        self._slots, self._changed = slots, self._changed + written + len(manifest)
        return written

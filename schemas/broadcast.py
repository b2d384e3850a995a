"""Models on their topic: each in chunks, followed by a catalogue of the versions retained.

A version's chunks are keyed by a slot that a later version reuses, so compaction bounds the topic.
"""

import hashlib
import itertools
from collections.abc import Iterable
from typing import Annotated

import msgspec

from leafwatch.schemas import limits
from leafwatch.schemas.cards import Card
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import Message

CATALOGUE_KEY = "catalogue"
# Retained: the newest versions, the newest milestones, and the last version of each recent hour.
RECENT, MILESTONES, HOURS = 8, 16, 24

Offset = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class Entry(msgspec.Struct):
    """Where one version lies on the models topic."""

    card: Card
    slot: int
    start: Offset
    end: Offset
    size: Annotated[int, msgspec.Meta(ge=0, le=limits.MODEL_BYTES)]
    sha256: str

    def join(self, chunks: Iterable[tuple[bytes | None, bytes | None]]) -> bytes:
        """The model's bytes, from the keys and values between `start` and `end`."""
        data = bytearray()
        for key, value in chunks:
            if key and value and key.startswith(b"%d/" % self.slot) and len(data) < self.size:
                data += value
        if len(data) != self.size:
            raise FormatError(f"{len(data):,} of its {self.size:,} bytes are on the topic")
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise FormatError("its checksum does not match")
        return bytes(data)


class Catalogue(Message):
    """The versions that can be loaded, oldest first."""

    entries: list[Entry]

    def key(self) -> str:
        return CATALOGUE_KEY

    @property
    def newest(self) -> int:
        return self.entries[-1].card.version if self.entries else 0

    def free_slot(self) -> int:
        taken = {entry.slot for entry in self.entries}
        return next(slot for slot in itertools.count() if slot not in taken)

    def adding(self, entry: Entry) -> "Catalogue":
        entries = [*self.entries, entry]
        milestones = [each for each in entries if each.card.milestone]
        hourly = list({each.card.time // 3600: each for each in entries}.values())
        kept = {e.slot for e in entries[-RECENT:] + milestones[-MILESTONES:] + hourly[-HOURS:]}
        return Catalogue([each for each in entries if each.slot in kept])


def split(data: bytes, slot: int) -> list[tuple[str, bytes]]:
    """Keys and values that fit a default broker's limit."""
    size = limits.MESSAGE_BYTES
    return [(f"{slot}/{at // size}", data[at : at + size]) for at in range(0, len(data), size)]

"""Joining labels to queries, so that each record counts once and its latest answer wins."""

from collections.abc import Sequence

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.ledger import Ledger
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.examples import Examples


class Entry(msgspec.Struct, array_like=True):
    """A record that was asked about, or labelled unasked."""

    id: str
    seen: Examples
    asked: bool
    chance: float | None = None
    expires: float = 0.0
    # Its answer, the serial under which that was learned, and when it arrived.
    label: int | None = None
    serial: int = -1
    answered: float = 0.0


class AnswerBook(msgspec.Struct):
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    # Open queries, by the minute in which they expire.
    expiring: dict[int, int] = {}
    serials: int = 0
    # Answers that stand.
    labels: int = 0

    @property
    def pending(self) -> int:
        return sum(self.expiring.values())

    def __contains__(self, record_id: str) -> bool:
        return self.ledger.get(record_id) is not None

    def find(self, record_id: str) -> Entry | None:
        entry = self.ledger.get(record_id)
        return None if entry is None else unpack(entry, Entry)

    def open(self, entry: Entry) -> None:
        if entry.id not in self:
            self.ledger.put(entry.id, pack(entry))
            minute = int(entry.expires // 60)
            self.expiring[minute] = self.expiring.get(minute, 0) + 1

    def expire(self, now: float) -> None:
        """Stop counting overdue queries as pending. An answer that still comes is used."""
        while self.expiring and (minute := min(self.expiring)) < now // 60:
            del self.expiring[minute]

    def settle(self, entry: Entry, label: int | None, now: float) -> Entry:
        """Record an answer, a correction, or with None a retraction."""
        minute = int(entry.expires // 60)
        if entry.serial < 0 and self.expiring.get(minute):
            self.expiring[minute] -= 1
        self.labels += (label is not None) - (entry.label is not None)
        self.serials += 1
        settled = msgspec.structs.replace(entry, label=label, serial=self.serials, answered=now)
        self.ledger.put(entry.id, pack(settled))
        return settled

    def answered_between(self, since: float, until: float) -> list[Entry]:
        entries = (unpack(entry, Entry) for entry in self.ledger.newest_first())
        return [e for e in entries if e.label is not None and since <= e.answered <= until]


def as_answers(entries: Sequence[Entry]) -> Answers:
    return Answers(
        serials=np.array([entry.serial for entry in entries], np.int64),
        examples=Examples.join([entry.seen for entry in entries]),
        labels=np.array([entry.label for entry in entries], np.int32),
        asked=np.array([entry.asked for entry in entries], bool),
        chances=np.array([entry.chance for entry in entries], np.float64),
    )

"""Turning the labels that arrive into answers to learn and answers to take back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from leafwatch.models.answer_book import AnswerBook, Entry
from leafwatch.models.classes import Classes, is_blank
from leafwatch.schemas.drift import Incident
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName, Message, class_text, decode, encode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.queries import UNASKED, Label

# Labels and queries are on different topics, so a label may be read before its query.
QUERY_WAIT_SECONDS = 10
_WAITING_LABELS = 2_000
_UNCONFIRMED_CLASSES = 200
_UNKNOWN_ID = (
    "no query has this label's id. To label a record that was not asked about, add its "
    '"record", or the "origin" of its prediction'
)
_UNKNOWN_ORIGIN = (
    "the records topic has no readable record at this label's origin, which may have expired. "
    'Add the "record" itself'
)


@dataclass
class Changes:
    learn: dict[str, Entry] = field(default_factory=dict)
    retract: list[int] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)


class Arrival(msgspec.Struct, array_like=True):
    """A label that is not yet joined."""

    time: float
    # As JSON, with its record if that is known, and no private field.
    label: bytes
    # Where its message lies, and that message unless it may hold private fields.
    origin: str | None = None
    value: bytes | None = None

    def dead_letter(self, reason: str, label_id: str) -> DeadLetter:
        return DeadLetter(self.origin, reason, self.value or self.label, label_id)


class Intake(msgspec.Struct):
    classes: Classes
    book: AnswerBook = msgspec.field(default_factory=AnswerBook)
    waiting: list[Arrival] = []
    # Answers that name a class no other answer has named, by record id. Each may be a typo.
    unconfirmed: dict[str, ClassName] = {}
    # Where those answers lie.
    unconfirmed_origins: dict[str, str | None] = {}

    @property
    def is_full(self) -> bool:
        return len(self.waiting) >= _WAITING_LABELS

    def join(self, now: float, from_record: Callable[[Label], Entry]) -> Changes:
        """Settle each waiting label whose record is known."""
        changes, full = Changes(), self.is_full
        waiting, self.waiting = self.waiting, []
        for arrival in waiting:
            label: Label = decode(arrival.label, Label)
            try:
                entry = self._entry(label)
                if entry is None and bytes(label.record) != b"null":
                    entry = from_record(label)
                if entry is not None:
                    self._answer(entry, label.label, arrival, changes)
                elif full or now - arrival.time >= QUERY_WAIT_SECONDS:
                    raise LeafwatchError(_UNKNOWN_ID if label.origin is None else _UNKNOWN_ORIGIN)
                else:
                    self.waiting.append(arrival)
            except LeafwatchError as error:
                changes.messages.append(arrival.dead_letter(str(error), str(label.id)))
        return changes

    def undo(self, since: float, until: float, now: float) -> Changes:
        changes = Changes()
        for entry in self.book.answered_between(since, until):
            self._settle(entry, None, now, changes)
        for record_id in list(self.unconfirmed):
            if (held := self.book.find(record_id)) is None or since <= held.answered <= until:
                self._withdraw(record_id)
        return changes

    def _entry(self, label: Label) -> Entry | None:
        """What the label is about. One that gives an origin was not asked for, whatever its id.

        If chargebacks passed for answers, more queries about fraud would be answered than others.
        """
        entry = self.book.find(str(label.id))
        if entry is None or label.origin is None:
            return entry
        if entry.chance is None:
            entry.asked &= entry.label is not None or label.label is None
            return entry
        # An audit stays open, or fraud would be missing from the audits instead.
        beside = self.book.find(UNASKED + entry.id)
        if beside is None and entry.label is None:
            return Entry(UNASKED + entry.id, entry.seen, asked=False)
        return beside or entry

    def _answer(
        self, entry: Entry, name: ClassName | None, arrival: Arrival, changes: Changes
    ) -> None:
        if name is not None and is_blank(name):
            raise LeafwatchError("this label is blank. Name a class, or send null to take one back")
        self._withdraw(entry.id)
        index = None if name is None else self.classes.find(name)
        if name is not None and index is None:
            index = self._new_class(entry, name, arrival, changes)
        if index != entry.label or entry.serial < 0 or entry.id in self.unconfirmed:
            self._settle(entry, index, arrival.time, changes)

    def _new_class(
        self, entry: Entry, name: ClassName, arrival: Arrival, changes: Changes
    ) -> int | None:
        """Admit a class on its second answer, so that one typo disturbs nothing."""
        this = Classes()
        this.add(name)
        first = next((id_ for id_, n in self.unconfirmed.items() if this.find(n) is not None), None)
        if first is None:
            self.unconfirmed[entry.id], self.unconfirmed_origins[entry.id] = name, arrival.origin
            if len(self.unconfirmed) > _UNCONFIRMED_CLASSES:
                oldest = next(iter(self.unconfirmed))
                value = encode(Label(oldest, self.unconfirmed[oldest]))
                reason = "no second answer has named this label's class"
                changes.messages.append(DeadLetter(self._withdraw(oldest), reason, value, oldest))
            return None
        index, now = self.classes.add(self.unconfirmed[first]), arrival.time
        self._withdraw(first)
        if (other := self.book.find(first)) is not None:
            self._settle(other, index, now, changes)
        summary = f'Answers name a new class, "{class_text(name)}", which is being learned.'
        changes.messages.append(Incident(now, f"new-class-{index}", "new-class", "closed", summary))
        return index

    def _withdraw(self, record_id: str) -> str | None:
        """Forget the record's unconfirmed answer, and return where that lay."""
        self.unconfirmed.pop(record_id, None)
        return self.unconfirmed_origins.pop(record_id, None)

    def _settle(self, entry: Entry, index: int | None, now: float, changes: Changes) -> None:
        if entry.label is not None and changes.learn.pop(entry.id, None) is None:
            changes.retract.append(entry.serial)
        settled = self.book.settle(entry, index, now)
        if index is not None:
            changes.learn[entry.id] = settled

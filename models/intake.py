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
from leafwatch.schemas.queries import Label

# Labels and queries are on different topics, so a label may be read before its query.
QUERY_WAIT_SECONDS = 10
_WAITING_LABELS = 2_000
_UNCONFIRMED_CLASSES = 200


@dataclass
class Changes:
    learn: dict[str, Entry] = field(default_factory=dict)
    retract: list[int] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)


class Intake(msgspec.Struct):
    classes: Classes
    book: AnswerBook = msgspec.field(default_factory=AnswerBook)
    # Labels not yet joined, as JSON, each with the time at which it arrived.
    waiting: list[tuple[float, bytes]] = []
    # Answers that name a class no other answer has named, by record id. Each may be a typo.
    unconfirmed: dict[str, ClassName] = {}

    @property
    def is_full(self) -> bool:
        return len(self.waiting) >= _WAITING_LABELS

    def join(self, now: float, from_record: Callable[[Label], Entry]) -> Changes:
        """Settle each waiting label whose record is known."""
        changes, full = Changes(), self.is_full
        waiting, self.waiting = self.waiting, []
        for arrived, encoded in waiting:
            label: Label = decode(encoded, Label)
            try:
                entry = self.book.find(str(label.id))
                if entry is None and bytes(label.record) != b"null":
                    entry = from_record(label)
                if entry is not None:
                    self._answer(entry, label.label, arrived, changes)
                elif full or now - arrived >= QUERY_WAIT_SECONDS:
                    raise LeafwatchError(
                        "no query has this label's id. To label a record that was not asked "
                        'about, add its "record", or the "origin" of its prediction'
                    )
                else:
                    self.waiting.append((arrived, encoded))
            except LeafwatchError as error:
                changes.messages.append(DeadLetter(None, str(error), encoded, str(label.id)))
        return changes

    def undo(self, since: float, until: float, now: float) -> Changes:
        changes = Changes()
        for entry in self.book.answered_between(since, until):
            self._settle(entry, None, now, changes)
        return changes

    def _answer(self, entry: Entry, name: ClassName | None, now: float, changes: Changes) -> None:
        self.unconfirmed.pop(entry.id, None)
        if name is not None and is_blank(name):
            raise LeafwatchError("this label is blank. Name a class, or send null to take one back")
        index = None if name is None else self.classes.find(name)
        if name is not None and index is None:
            index = self._new_class(entry, name, now, changes)
        if index != entry.label or entry.serial < 0:
            self._settle(entry, index, now, changes)

    def _new_class(self, entry: Entry, name: ClassName, now: float, changes: Changes) -> int | None:
        """Admit a class on its second answer, so that one typo disturbs nothing."""
        this = Classes()
        this.add(name)
        first = next((id_ for id_, n in self.unconfirmed.items() if this.find(n) is not None), None)
        if first is None:
            self.unconfirmed[entry.id] = name
            if len(self.unconfirmed) > _UNCONFIRMED_CLASSES:
                oldest = next(iter(self.unconfirmed))
                value = encode(Label(oldest, self.unconfirmed.pop(oldest)))
                reason = "no second answer has named this label's class"
                changes.messages.append(DeadLetter(None, reason, value, oldest))
            return None
        index = self.classes.add(self.unconfirmed[first])
        del self.unconfirmed[first]
        if (other := self.book.find(first)) is not None:
            self._settle(other, index, now, changes)
        summary = f'Answers name a new class, "{class_text(name)}", which is being learned.'
        changes.messages.append(Incident(now, f"new-class-{index}", "new-class", "closed", summary))
        return index

    def _settle(self, entry: Entry, index: int | None, now: float, changes: Changes) -> None:
        if entry.label is not None and changes.learn.pop(entry.id, None) is None:
            changes.retract.append(entry.serial)
        settled = self.book.settle(entry, index, now)
        if index is not None:
            changes.learn[entry.id] = settled

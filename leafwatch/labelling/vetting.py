"""Checking labels before they are sent, so that their sender hears of a fault and not a topic."""

import difflib
import functools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from leafwatch.agents.kafka.log import Log
from leafwatch.labelling import limits as labelling_limits
from leafwatch.labelling.backlog import Backlog, Entry
from leafwatch.labelling.outline import Outline
from leafwatch.models.classes import Classes, is_blank
from leafwatch.models.records import RecordReader
from leafwatch.models.values import tidy
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName, class_text
from leafwatch.schemas.queries import UNASKED, Label
from leafwatch.schemas.topics import parse_origin, topic_names

_LISTED_REFUSALS = 10
_NAMED_CLASSES = 20


class Given(NamedTuple):
    """A label, and where its sender will find it, such as "line 7"."""

    place: str
    label: Label
    # False if its sender was not replying to a query, though one may have the same id.
    is_reply: bool


class Receipt(msgspec.Struct):
    """What became of some labels."""

    sent: int = 0
    # Of those sent: the ones that no query asked for, and that replace another answer.
    unasked: int = 0
    corrected: int = 0
    refused: int = 0
    # The first few refusals.
    reasons: list[str] = []
    # Classes that were refused because the model lacks them.
    unknown_classes: list[str] = []


class Refused(LeafwatchError):
    def __init__(self, receipt: Receipt) -> None:
        super().__init__(
            f"Nothing was sent, because {receipt.refused:,} of the labels cannot be used."
        )
        self.receipt = receipt


class Unconfirmed(LeafwatchError):
    """Kafka did not confirm some labels, which may or may not have reached it."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"Not saved. Send the same again: a repeat counts once. {cause}")


class _Unusable(Exception):
    """Why one label is refused."""


class Vetting:
    """Judges one request or file."""

    def __init__(self, outline: Outline, backlog: Backlog, new_classes: Sequence[str]) -> None:
        self.receipt = Receipt()
        self._outline, self._backlog = outline, backlog
        self._records = topic_names(outline.settings)["records"]
        self._classes = Classes(list(outline.classes.names))
        for name in new_classes:
            self._classes.add(name)
        self._class_of: Callable[[ClassName], ClassName | None] = functools.cache(self._find_class)
        self._first: dict[str, Given] = {}

    def passed(self, labels: Iterable[Given]) -> list[Label]:
        """The labels that the trainer can use, spelled its way. The receipt tells of the others."""
        size = 0
        for count, given in enumerate(labels, 1):
            size += len(given.label.record)
            if count > labelling_limits.LABELS or size > labelling_limits.UPLOAD_BYTES:
                raise LeafwatchError(
                    f"Nothing was sent: the limit is {labelling_limits.LABELS:,} labels, with "
                    f"{labelling_limits.UPLOAD_BYTES:,} bytes of records. Send them in parts."
                )
            try:
                self._admit(given)
            except _Unusable as error:
                self.receipt.refused += 1
                if len(self.receipt.reasons) < _LISTED_REFUSALS:
                    self.receipt.reasons.append(f"{given.place}: {error}")
        return [given.label for given in self._first.values()]

    def _admit(self, given: Given) -> None:
        id_, record, origin = str(given.label.id), given.label.record, given.label.origin
        if not 0 < len(id_) <= limits.ID_CHARACTERS or len(origin or "") > limits.ID_CHARACTERS:
            raise _Unusable(
                f"the id is empty, or it or the origin is over {limits.ID_CHARACTERS:,} characters."
            )
        name = None if given.label.label is None else self._class(given.label.label)
        known = self._backlog.standing(id_)
        if isinstance(known, Entry):
            label = self._for_query(known, given, name)
            id_ = str(label.id)
            known = self._backlog.standing(id_)
        elif bytes(record) != b"null":
            label = Label(id_, name, self._readable(record), origin)
        elif known is not None:
            label = Label(id_, name, origin=origin)
        else:
            label = Label(id_, name, origin=self._kept_origin(id_, origin))
        if first := self._first.get(id_):
            if first.label != label:
                raise _Unusable(f"{first.place} says otherwise of the same id. Keep one.")
            return
        self._first[id_] = given._replace(label=label)
        self.receipt.unasked += not isinstance(known, Entry)
        if known is not None and known.label is not None:
            self.receipt.corrected += self._class_of(known.label) != name

    def _for_query(self, entry: Entry, given: Given, name: ClassName | None) -> Label:
        question = entry.question
        # The trainer forgets its oldest queries. With the record, it can still learn this.
        record = self._outline.public(question.record)
        # Whoever holds a query may send its record back with the answer.
        if given.is_reply or (entry.held_until > time.time() and not given.label.origin):
            return Label(question.id, name, record)
        prefix = UNASKED if self._backlog.keeps_apart(entry) else ""
        return Label(prefix + question.id, name, record, question.origin)

    def _find_class(self, label: ClassName) -> ClassName | None:
        index = self._classes.find(label)
        return None if index is None else self._classes.names[index]

    def _class(self, label: ClassName) -> ClassName:
        if (name := self._class_of(label)) is not None and not is_blank(name):
            return name
        if is_blank(label):
            raise _Unusable("the label is blank. Name a class, or send null to take one back.")
        text = tidy(class_text(label))[: limits.NAME_CHARACTERS]
        unknown = self.receipt.unknown_classes
        if text not in unknown and len(unknown) < _NAMED_CLASSES:
            unknown.append(text)
        close = []
        if len(self.receipt.reasons) < _LISTED_REFUSALS:
            close = difflib.get_close_matches(text, map(class_text, self._classes.names), 1)
        hint = f'Did you mean "{close[0]}"?' if close else "Correct it, or allow it as a new class."
        raise _Unusable(f'there is no class "{text}". {hint}')

    @functools.cached_property
    def _reader(self) -> RecordReader:
        return RecordReader(self._outline.features, self._outline.settings)

    def _readable(self, record: msgspec.Raw) -> msgspec.Raw:
        decoded = self._reader.read([bytes(record)])
        if decoded.rejects:
            raise _Unusable(f"{decoded.rejects[0][1]}.")
        if np.isnan(decoded.rows).all():
            raise _Unusable("the record has no value in any of the model's fields.")
        public = self._outline.public(record)
        if len(public) > limits.MESSAGE_BYTES:
            raise _Unusable(
                f"the record is over {limits.MESSAGE_BYTES:,} bytes. Give its origin instead."
            )
        return public

    @functools.cached_property
    def _offsets(self) -> dict[int, tuple[int, int]]:
        try:
            with Log(self._outline.settings) as log:
                return {p: log.bounds(self._records, p) for p in log.partitions(self._records)}
        except LeafwatchError as error:
            raise Unconfirmed(error) from None

    def _kept_origin(self, id_: str, origin: str | None) -> str | None:
        """The origin to read the record back from. With no id field, an id is its own origin."""
        parts = parse_origin(origin or id_)
        if parts is None or parts[0] != self._records:
            if origin:
                raise _Unusable(
                    f"the origin is not of the form {self._records}:PARTITION:OFFSET. "
                    "Copy it from the prediction."
                )
            if self._backlog.complete:
                raise _Unusable(
                    f'no query has the id "{id_}". To label a record that was not asked about, '
                    "give the record, or the origin that its prediction has."
                )
            # It may be of a query too old to be kept here, so the trainer must judge it.
            return None
        low, high = self._offsets.get(parts[1], (0, 0))
        if parts[2] >= high:
            raise _Unusable(f"there is no record at {origin or id_}. Check the pipeline.")
        if parts[2] < low:
            raise _Unusable(
                f"Kafka no longer keeps the record at {origin or id_}. Give the record itself."
            )
        return origin or id_

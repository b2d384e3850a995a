"""Questions about records, and their answers."""

from typing import Any

import msgspec

from leafwatch.schemas.examples import Examples
from leafwatch.schemas.message import ClassName, Message

AUDIT = "audit"
# Starts the id of an unasked label whose record is also an audit, which stays open.
UNASKED = "unasked:"


class Question(Message, gc=False):
    """The part of a `Query` that a labeller needs. Decoding it passes over the arrays."""

    id: str
    record: msgspec.Raw
    prediction: ClassName
    # "audit", or why the learner wants it.
    reason: str
    # Open queries with a higher priority are worth answering first.
    priority: float
    origin: str
    time: float
    expires: float
    model: int


class Query(Question):
    """A request for the class of one record."""

    # For an audit, the chance that this record of the stream was asked about. Otherwise None.
    chance: float | None
    seen: Examples

    def key(self) -> str:
        return self.id


class Label(Message):
    """An answer. The latest one for an id wins, and a null `label` takes it back."""

    id: str | int
    label: ClassName | None
    # A label that nobody asked for brings its record, or the origin that its prediction gave.
    # One with an origin is never evidence, even if a query has its id.
    record: msgspec.Raw = msgspec.Raw(b"null")
    origin: str | None = None
    # Only a query that was sent back whole, with a label added, has this. That is an answer.
    chance: Any = msgspec.UNSET

    def __post_init__(self) -> None:
        if self.chance is not msgspec.UNSET:
            self.origin, self.chance = None, msgspec.UNSET

    def key(self) -> str:
        return str(self.id)

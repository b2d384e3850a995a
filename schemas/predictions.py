"""What becomes of each record: a prediction or a dead letter."""

import msgspec

from leafwatch.schemas.message import ClassName, Message


class Prediction(Message, gc=False):
    """The class given to one record. It is keyed like the record."""

    id: str
    prediction: ClassName
    confidence: float
    model: int
    # `topic:partition:offset` of the record, when its id is one of its own fields.
    origin: str | msgspec.UnsetType = msgspec.UNSET
    probabilities: dict[str, float] | msgspec.UnsetType = msgspec.UNSET


class DeadLetter(Message):
    """A message that could not be used, and why."""

    # `topic:partition:offset`, where it is known.
    origin: str | None
    reason: str
    # The message's bytes. None if they may hold private fields, or would not fit.
    value: bytes | None
    id: str | None = None

    def key(self) -> str | None:
        return self.origin or self.id

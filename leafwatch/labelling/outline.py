"""What labelling needs to know of the newest model, and what labellers may see of a query."""

import functools
from collections.abc import Iterable
from itertools import islice

import msgspec

from leafwatch.models.classes import Classes
from leafwatch.models.fields import covering, without
from leafwatch.models.model import Model
from leafwatch.schemas import limits
from leafwatch.schemas.message import ClassName, encode
from leafwatch.schemas.queries import AUDIT, Question
from leafwatch.schemas.settings import Settings

_PROPOSED_CLASSES = 20


class Shown(msgspec.Struct):
    """A query as the page, the API and sheets all give it."""

    id: str
    record: msgspec.Raw
    # None for an audit.
    prediction: ClassName | None
    reason: str
    time: float
    expires: float


class Outline:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.card, self.features = model.card, model.features
        self.classes = Classes(model.classes)
        self.settings = model.standing.under(settings)

    def show(self, question: Question) -> Shown:
        settings, is_audit = self.settings, question.reason == AUDIT
        # A watched model's guess is in the record, and would sway an audit as much as ours.
        guesses = (settings.watch, settings.watch_confidence) if is_audit else ()
        record = _less(question.record, [*settings.private, *filter(None, guesses)])
        prediction = None if is_audit else question.prediction
        return Shown(
            question.id, record, prediction, question.reason, question.time, question.expires
        )

    def public(self, record: msgspec.Raw) -> msgspec.Raw:
        return _less(record, self.settings.private)

    def proposed(self, named: Iterable[ClassName]) -> list[ClassName]:
        """The classes that answers name and the model does not have yet."""
        proposed = Classes()
        for name in islice(named, 2 * limits.CLASSES):
            fits = len(str(name)) <= limits.NAME_CHARACTERS
            if fits and len(proposed.names) < _PROPOSED_CLASSES and self.classes.find(name) is None:
                proposed.add(name)
        return proposed.names


def _less(record: msgspec.Raw, fields: Iterable[str]) -> msgspec.Raw:
    if not fields:
        return record
    unwanted = functools.partial(covering, fields)
    return msgspec.Raw(encode(without(msgspec.json.decode(record), unwanted)))

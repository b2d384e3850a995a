"""What the trainer needs beyond the other single agents: models and records read back."""

from collections.abc import Sequence
from contextlib import closing

import msgspec

from leafwatch.agents.kafka.log import Log
from leafwatch.agents.kafka.lookup import Lookup
from leafwatch.agents.model_store import ModelStore
from leafwatch.agents.shell import Process
from leafwatch.agents.single import Inputs, Received, SingleShell
from leafwatch.agents.term import Output, Term
from leafwatch.models.fields import parse
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.commands import Restore
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.queries import Label, Query


class TrainerShell(SingleShell):
    def __init__(self, process: Process) -> None:
        super().__init__("trainer", Trainer, process)
        # `train` commits the first checkpoint together with the first model.
        self._trained = False
        self._lookup: Lookup | None = None

    def poll(self) -> Inputs | None:
        if not self._trained:
            with closing(Log(self.settings)) as log:
                self._trained = bool(ModelStore(log).cards())
        if self._trained:
            return super().poll()
        self.set_status("waiting")
        self.process.stopping.wait(1)
        return None

    def reset(self) -> None:
        super().reset()
        lookup, self._lookup = self._lookup, None
        if lookup:
            lookup.close()

    def before_delivery(self, term: Term, batch: list[Received]) -> None:
        """Give their records to the labels that nobody asked for, and that only point to one."""
        assert isinstance(term.logic, Trainer)
        book, messages = term.logic.state.intake.book, [each.message for each in batch]
        asked = {each.id for each in messages if isinstance(each, Query)}
        # With no id field, a record's id is its origin.
        labels = [
            (each, each.origin or str(each.id))
            for each in messages
            if isinstance(each, Label) and bytes(each.record) == b"null"
            if str(each.id) not in asked and str(each.id) not in book
        ]
        if not labels:
            return
        self._lookup = self._lookup or Lookup(self.settings)
        found = self._lookup.find(origin for _, origin in labels)
        values = self.to_json([record.value() for record in found.values()]).values
        records = dict(zip(found, values, strict=True))
        for label, origin in labels:
            label.record = _as_json(records.get(origin))

    def deliver(self, term: Term, received: Received) -> Sequence[Output]:
        assert isinstance(term.logic, Trainer)
        message, origin, value, now = received
        if isinstance(message, Label):
            return term.logic.receive(message, now, origin, value)
        if isinstance(message, Restore):
            try:
                model = ModelStore(term.log).load(message.version)
            except LeafwatchError:
                model = None
            return term.logic.restore(message, model, now, origin)
        return term.logic.handle(message, now)


def _as_json(value: bytes | None) -> msgspec.Raw:
    """The record as strict JSON, or null if it is gone or is not JSON."""
    try:
        return msgspec.Raw(msgspec.json.encode(parse(value or b"")))
    except FormatError:
        return msgspec.Raw(b"null")

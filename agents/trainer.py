"""What the trainer needs beyond the other single agents: models and records read back."""

from collections.abc import Sequence
from contextlib import closing

import msgspec

from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.agents.shell import Process
from leafwatch.agents.single import Inputs, SingleShell
from leafwatch.agents.term import Output, Term
from leafwatch.models.trainer import Trainer
from leafwatch.schemas.commands import Restore
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.queries import Label
from leafwatch.schemas.topics import topic_names


class TrainerShell(SingleShell):
    def __init__(self, process: Process) -> None:
        super().__init__("trainer", Trainer, process)
        # `train` commits the first checkpoint together with the first model.
        self._trained = False

    def poll(self) -> Inputs | None:
        if not self._trained:
            with closing(Log(self.settings)) as log:
                self._trained = bool(ModelStore(log).cards())
        if self._trained:
            return super().poll()
        self.set_status("waiting")
        self.process.stopping.wait(1)
        return None

    def deliver(self, term: Term, message: object, now: float) -> Sequence[Output]:
        assert isinstance(term.logic, Trainer)
        if isinstance(message, Restore):
            try:
                model = ModelStore(term.log).load(message.version)
            except LeafwatchError:
                model = None
            return term.logic.restore(message, model, now)
        if isinstance(message, Label) and bytes(message.record) == b"null":
            record_id = str(message.id)
            if term.logic.state.intake.book.find(record_id) is None:
                # With no id field, a record's id is its origin.
                message.record = self._read_back(term, message.origin or record_id)
        return term.logic.handle(message, now)

    def _read_back(self, term: Term, origin: str) -> msgspec.Raw:
        """The record at `origin` as JSON, or null if it is gone or is not JSON."""
        found = term.log.at(origin, topic_names(self.settings)["records"])
        (value,) = self.to_json([None if found is None else found.value()]).values
        try:
            return msgspec.json.decode(value or b"null", type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            return msgspec.Raw(b"null")

"""The shell of the monitor, the sampler and the trainer, of which one copy each is active."""

import logging
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from confluent_kafka import KafkaException, Message

from leafwatch.agents.kafka.election import Election
from leafwatch.agents.kafka.log import origin_of
from leafwatch.agents.shell import Process, Shell
from leafwatch.agents.term import Output, Term, unreadable
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.message import decode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.topics import TOPICS

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.04
# What the logic raises on a message that decodes but makes no sense, or on a fault of its own.
FAULTS = (ArithmeticError, AssertionError, LookupError, TypeError, ValueError)
PAUSE_SECONDS = 1
FAULT_SECONDS = 10


class Inputs(NamedTuple):
    """Messages with their topics' roles, and whether they are all there is."""

    messages: list[tuple[str, Message]]
    complete: bool


class Received(NamedTuple):
    """A decoded message, with where it lay and its bytes."""

    message: object
    origin: str
    value: bytes
    time: float


class SingleShell(Shell[Inputs]):
    def __init__(self, name: str, kind: Any, process: Process) -> None:
        super().__init__(name, process)
        self._kind = kind
        self._election: Election | None = None
        self._term: Term | None = None
        # Why the logic failed on a message, by origin, until its dead letter is committed.
        self._poison: dict[str, str] = {}

    def poll(self) -> Inputs | None:
        if not self._leads():
            if self._term:
                logger.warning("The %s has lost the lead, and stands by", self.name)
                self.set_status("recovering")
            self.reset()
            if self._election and self._election.joined and self.status != "standby":
                logger.info("The %s stands by: another copy is active", self.name)
                self.set_status("standby")
            self.process.stopping.wait(POLL_SECONDS)
            return None
        if self._term is None:
            self._term = Term(self.name, self._kind, self.process, self.while_waiting)
            logger.info("The %s is active", self.name)
            self.set_status("active")
        started, inbox = time.monotonic(), self._term.inbox
        self.process.stopping.wait(POLL_SECONDS / 100 if inbox.backlog else POLL_SECONDS)
        messages, complete = inbox.poll()
        self.note_pace(behind=inbox.backlog)
        # After an outage or a pause of this process, the inputs have yet to arrive.
        unbroken = self.process.reachable and time.monotonic() - started < PAUSE_SECONDS
        inputs = Inputs(messages, complete and unbroken)
        if messages:
            return inputs
        self.handle(inputs)
        return None

    def handle(self, work: Inputs) -> None:
        term = self._term
        assert term
        received = [each for pair in work.messages if (each := self._decode(term, *pair))]
        self.before_delivery(term, received)
        sound = all(self._take_in(term, each) for each in received)
        if not sound or (work.complete and not self._tick(term)):
            # The state may be half changed, so go back to the checkpoint.
            self.reset()
            return
        self.observer.lag(self.name, term.inbox.lags())
        if term.commit_is_due:
            self._commit(term)

    def finish(self) -> None:
        if self._term and (self._term.outputs or self._term.read):
            self._commit(self._term)

    def reset(self) -> None:
        term, self._term = self._term, None
        if term:
            term.close()

    def close(self) -> None:
        self.reset()
        if self._election:
            self._election.close()

    def before_delivery(self, term: Term, batch: list[Received]) -> None:
        """Fetch together whatever these messages will need."""

    def deliver(self, term: Term, received: Received) -> Sequence[Output]:
        return term.logic.handle(received.message, received.time)

    def before_tick(self, term: Term) -> None:
        """Tell the logic what it cannot learn from its inputs."""

    def _leads(self) -> bool:
        election, self._election = self._election or Election(self.settings, self.name), None
        try:
            leading = election.poll()
        except KafkaException:
            election.close()
            raise
        self._election = election
        return leading

    def _decode(self, term: Term, role: str, raw: Message) -> Received | None:
        """None for a tombstone, or a message that becomes a dead letter."""
        origin, value = origin_of(raw), raw.value()
        term.read.add(role)
        if value is None:
            return None
        try:
            if origin in self._poison:
                raise FormatError(self._poison[origin])
            message = decode(value, TOPICS[role].message)
        except FormatError as error:
            logger.warning("The %s cannot use %s, now a dead letter", self.name, origin)
            kept = None if term.logic.settings.private else value
            term.outputs.append(DeadLetter(origin, f"not usable as {role}: {error}", kept))
            return None
        now = time.time()
        # An answer is undone by when it was given, however late it is read.
        if role == "labels" and (written := raw.timestamp()[1] / 1000) > 0:
            now = min(now, written)
        return Received(message, origin, value, now)

    def _take_in(self, term: Term, received: Received) -> bool:
        """Handle one message, and return false if the logic failed on it."""
        self.observer.received(self.name, received.message)
        try:
            term.outputs += self.deliver(term, received)
        except (*FAULTS, FormatError) as error:
            logger.exception("The %s failed on %s", self.name, received.origin)
            reason = f"the {self.name} failed on it with {type(error).__name__}"
            self._poison[received.origin] = reason
            return False
        return True

    def _tick(self, term: Term) -> bool:
        self.before_tick(term)
        started = time.perf_counter()
        try:
            term.outputs += term.logic.tick(time.time())
        except FormatError as error:
            raise unreadable(self.name, error) from None
        except FAULTS:
            # Ending the process would also end a classifier that shares it.
            logger.exception("The %s failed, and starts again from its last commit", self.name)
            self.set_status("recovering")
            self.process.stopping.wait(FAULT_SECONDS)
            return False
        self.observer.ticked(self.name, term.logic, time.perf_counter() - started)
        return True

    def _commit(self, term: Term) -> None:
        letters = [each.origin or "" for each in term.outputs if isinstance(each, DeadLetter)]
        term.commit()
        for origin in letters:
            self._poison.pop(origin, None)
        assert self._election
        self._election.show_progress(term.inbox.offsets)

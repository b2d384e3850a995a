"""The shell of the monitor, the sampler and the trainer, of which one copy each is active."""

import logging
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from confluent_kafka import Message as KafkaMessage

from leafwatch.agents.committer import Checkpoint, Committer, read_checkpoint
from leafwatch.agents.kafka.election import Election
from leafwatch.agents.kafka.inbox import Inbox
from leafwatch.agents.kafka.log import Log, origin_of
from leafwatch.agents.shell import Process, Shell
from leafwatch.models.model import Model
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import Message, decode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.topics import TOPICS

logger = logging.getLogger(__name__)

Output = Message | Model

POLL_SECONDS = 0.1
# Inputs that led to no output can be read again, so they are committed at leisure.
QUIET_COMMIT_SECONDS = 5
# Outputs wait so that checkpoints take at most this share of a core, but for no more than a second.
CHECKPOINT_SHARE = 0.05
# What the logic raises on a message that decodes but makes no sense, or on a fault of its own.
_FAULTS = (ArithmeticError, AssertionError, LookupError, TypeError, ValueError)
FAULT_SECONDS = 10


class Logic(Protocol):
    """What the monitor, the sampler and the trainer have in common."""

    @property
    def state(self) -> Any: ...
    @property
    def settings(self) -> Any: ...
    def handle(self, message: object, now: float) -> Sequence[Output]: ...
    def tick(self, now: float) -> Sequence[Output]: ...


class Inputs(NamedTuple):
    """Messages with their topics' roles, and whether they are all there is."""

    messages: list[tuple[str, KafkaMessage]]
    complete: bool


class Term:
    """One spell as the active copy: the state as last committed, and all that has happened since."""

    def __init__(self, log: Log, committer: Committer, logic: Logic, inbox: Inbox) -> None:
        self.log, self.committer, self.logic, self.inbox = log, committer, logic, inbox
        self.outputs: list[Output] = []
        self.has_read = False
        self.committed = time.monotonic()
        self.commit_cost = 0.0


class SingleShell(Shell[Inputs]):
    def __init__(self, name: str, kind: Any, process: Process) -> None:
        super().__init__(name, process)
        self._kind = kind
        self._election: Election | None = None
        self._term: Term | None = None
        self._clients: list[Log | Committer | Inbox] = []
        # Why the logic failed on a message, by origin, until its dead letter is committed.
        self._poison: dict[str, str] = {}

    def poll(self) -> Inputs | None:
        self._election = self._election or Election(self.settings, self.name)
        if not self._election.poll():
            if self._term:
                logger.warning("The %s has lost the lead, and stands by", self.name)
            self.reset()
            self.set_status("standby")
            self.process.stopping.wait(POLL_SECONDS)
            return None
        term = self._term or self._take_over()
        # Whatever held this thread up may have held up the fetches too, so give them a moment.
        started = time.monotonic()
        self.process.stopping.wait(POLL_SECONDS / 100 if term.inbox.backlog else POLL_SECONDS)
        messages, complete = term.inbox.poll()
        unbroken = self.process.reachable and time.monotonic() - started < 10 * POLL_SECONDS
        inputs = Inputs(messages, complete and unbroken)
        if messages:
            return inputs
        self.handle(inputs)
        return None

    def handle(self, work: Inputs) -> None:
        term = self._term
        assert term
        for role, message in work.messages:
            term.has_read = True
            if not self._take_in(term, role, message):
                return
        if work.complete and not self._tick(term):
            return
        self.observer.lag(self.name, term.inbox.lags())
        waited = time.monotonic() - term.committed
        outputs_due = term.outputs and waited >= min(term.commit_cost / CHECKPOINT_SHARE, 1)
        if outputs_due or (term.has_read and waited >= QUIET_COMMIT_SECONDS):
            self._commit(term)

    def finish(self) -> None:
        if self._term and (self._term.outputs or self._term.has_read):
            self._commit(self._term)

    def reset(self) -> None:
        if self._term:
            self.observer.lag(self.name, {})
        self._term = None
        while self._clients:
            self._clients.pop().close()

    def close(self) -> None:
        self.reset()
        if self._election:
            self._election.close()

    def deliver(self, term: Term, message: object, now: float) -> Sequence[Output]:
        return term.logic.handle(message, now)

    def _take_over(self) -> Term:
        self._clients.append(log := Log(self.settings))
        # Fence first: from then on nobody else can change what is read here.
        self._clients.append(committer := Committer(log, self.name, self.while_waiting))
        try:
            checkpoint = read_checkpoint(log, self.name)
            if checkpoint is None and self.name == "trainer":
                raise FormatError("there is none on the state topic")
            state = checkpoint and unpack(checkpoint.packed, self._kind.State)
        except FormatError as error:
            raise LeafwatchError(
                f"The {self.name} cannot read its checkpoint: {error}. Run the release that wrote "
                "it, or start again with `leafwatch train --replace`."
            ) from None
        logic = self._kind(self.settings, state)
        inbox = Inbox(log, self._kind.reads, checkpoint.offsets if checkpoint else {})
        self._clients.append(inbox)
        self._term = Term(log, committer, logic, inbox)
        logger.info("The %s is active", self.name)
        self.set_status("active")
        return self._term

    def _take_in(self, term: Term, role: str, raw: KafkaMessage) -> bool:
        """Handle one message. False if the logic failed, and the state had to be dropped."""
        origin, value = origin_of(raw), raw.value()
        if value is None:
            return True
        try:
            if origin in self._poison:
                raise FormatError(self._poison[origin])
            message = decode(value, TOPICS[role].message)
        except FormatError as error:
            logger.warning("The %s cannot use %s, now a dead letter", self.name, origin)
            kept = None if term.logic.settings.private else value
            term.outputs.append(DeadLetter(origin, f"not usable as {role}: {error}", kept))
            return True
        self.observer.received(self.name, message)
        try:
            term.outputs += self.deliver(term, message, time.time())
        except _FAULTS as error:
            # The state may be half changed. Go back to the checkpoint, and then leave this one out.
            logger.exception("The %s failed on %s", self.name, origin)
            self._poison[origin] = f"the {self.name} failed on it with {type(error).__name__}"
            self.reset()
            return False
        return True

    def _tick(self, term: Term) -> bool:
        started = time.perf_counter()
        try:
            term.outputs += term.logic.tick(time.time())
        except _FAULTS:
            # Ending the process would also end a classifier that shares it.
            logger.exception("The %s failed, and starts again from its last commit", self.name)
            self.set_status("recovering")
            self.reset()
            self.process.stopping.wait(FAULT_SECONDS)
            return False
        self.observer.ticked(self.name, term.logic, time.perf_counter() - started)
        return True

    def _commit(self, term: Term) -> None:
        started, cpu = time.perf_counter(), time.thread_time()
        checkpoint = Checkpoint(pack(term.logic.state), term.inbox.offsets)
        written = term.committer.commit(term.outputs, checkpoint)
        term.commit_cost, term.committed = time.thread_time() - cpu, time.monotonic()
        outputs, term.outputs, term.has_read = term.outputs, [], False
        for output in outputs:
            self.observer.sent(self.name, output)
            if isinstance(output, DeadLetter):
                self._poison.pop(output.origin or "", None)
        seconds = time.perf_counter() - started
        self.observer.checkpointed(self.name, len(checkpoint.packed), written, seconds)
        assert self._election
        self._election.show_progress(checkpoint.offsets)

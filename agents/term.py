"""One spell as a single agent's active copy: the last commit, and what has happened since."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from leafwatch.agents.bulletins import revise
from leafwatch.agents.committer import Checkpoint, Committer, read_checkpoint
from leafwatch.agents.kafka.inbox import Inbox
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.shell import Process
from leafwatch.models.model import Model
from leafwatch.schemas.arrays import pack, unpack
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.message import Message
from leafwatch.schemas.settings import Settings

Output = Message | Model

# Inputs that led to no output can be read again, so they are committed at leisure.
QUIET_COMMIT_SECONDS = 5
# Outputs wait so that checkpoints take at most this share of a core, but for no more than a second.
CHECKPOINT_SHARE = 0.3


class Logic(Protocol):
    """What the monitor, the sampler and the trainer have in common."""

    @property
    def state(self) -> Any: ...
    @property
    def settings(self) -> Settings: ...
    def handle(self, message: object, now: float) -> Sequence[Output]: ...
    def tick(self, now: float) -> Sequence[Output]: ...


class Term:
    """Starting one fences the copy before it, and loads what that copy committed."""

    def __init__(
        self, agent: str, kind: Any, process: Process, while_waiting: Callable[[], None]
    ) -> None:
        self._agent, self._observer = agent, process.observer
        with contextlib.ExitStack() as clients:
            self.log = clients.enter_context(contextlib.closing(Log(process.settings)))
            # Fence first: from then on nobody else can change what is read here.
            self._committer = Committer(self.log, agent, while_waiting)
            clients.callback(self._committer.close)
            checkpoint, self.logic = _load(self.log, agent, kind)
            self.inbox = Inbox(self.log, kind.reads, checkpoint.offsets)
            clients.callback(self.inbox.close)
            self._clients = clients.pop_all()
        # Not yet committed: what the logic has put out, and the roles of what it has read.
        self.outputs: list[Output] = []
        self.read: set[str] = set()
        self._committed, self._cost = time.monotonic(), 0.0
        self._bulletin = revise(checkpoint.bulletin, agent, self.logic, [])
        self._observer.bulletin(agent, self._bulletin)

    def close(self) -> None:
        self._observer.bulletin(self._agent, None)
        self._observer.lag(self._agent, {})
        self._clients.close()

    @property
    def commit_is_due(self) -> bool:
        waited = time.monotonic() - self._committed
        # An operator is waiting to see a command take effect.
        if self.outputs or "commands" in self.read:
            return waited >= min(self._cost / CHECKPOINT_SHARE, 1)
        return bool(self.read) and waited >= QUIET_COMMIT_SECONDS

    def commit(self) -> None:
        started, cpu = time.perf_counter(), time.thread_time()
        self._bulletin = revise(self._bulletin, self._agent, self.logic, self.outputs)
        checkpoint = Checkpoint(pack(self.logic.state), self.inbox.offsets, self._bulletin)
        written = self._committer.commit(self.outputs, checkpoint)
        self._cost, self._committed = time.thread_time() - cpu, time.monotonic()
        for output in self.outputs:
            self._observer.sent(self._agent, output)
        self.outputs, self.read = [], set()
        seconds = time.perf_counter() - started
        self._observer.checkpointed(self._agent, len(checkpoint.packed), written, seconds)
        self._observer.bulletin(self._agent, self._bulletin)


def _load(log: Log, agent: str, kind: Any) -> tuple[Checkpoint, Logic]:
    """The last checkpoint and the logic as it left it. In a new pipeline both are empty."""
    try:
        if checkpoint := read_checkpoint(log, agent):
            return checkpoint, kind(log.settings, unpack(checkpoint.packed, kind.State))
        if agent == "trainer":
            raise FormatError("there is none on the state topic")
        return Checkpoint(b"", {}), kind(log.settings)
    except FormatError as error:
        raise unreadable(agent, error) from None


def unreadable(agent: str, error: FormatError) -> LeafwatchError:
    return LeafwatchError(
        f"The {agent} cannot read its checkpoint: {str(error).rstrip('.')}. Run the release that "
        "wrote it, or start again with `leafwatch train --replace`."
    )

"""The one hook through which agents report what they do."""

from typing import TYPE_CHECKING, Literal

from leafwatch.models.classifier import Batch, Outcome
from leafwatch.models.model import Model
from leafwatch.schemas.bulletins import Bulletin

if TYPE_CHECKING:
    from leafwatch.agents.term import Logic

# "waiting" is a classifier with no model, or with a batch that the schema registry holds up.
Status = Literal["starting", "waiting", "standby", "active", "recovering", "stopped"]


class Observer:
    """Ignores every report. Subclasses are called on the agents' threads, and must be quick."""

    def status(self, agent: str, status: Status) -> None:
        """The agent's status has changed."""

    def alive(self, agent: str) -> None:
        """The agent's loop has turned, or is waiting for Kafka. Training holds this up."""

    def broker(self, reachable: bool) -> None:
        """The cluster has been probed, which happens every few seconds."""

    def lag(self, agent: str, lags: dict[tuple[str, int], int]) -> None:
        """Offsets left to read, by topic and partition, for all that the agent now reads."""

    def classified(self, batch: Batch, outcome: Outcome, model: Model, seconds: float) -> None:
        """A batch's predictions have been queued."""

    def serving(self, model: Model) -> None:
        """The classifier serves this model from now on."""

    def refused(self, version: int) -> None:
        """The classifier could not load a version, and keeps the one that it has."""

    def received(self, agent: str, message: object) -> None:
        """A single agent is about to handle a message."""

    def ticked(self, agent: str, logic: "Logic", seconds: float) -> None:
        """A single agent has caught up and ticked. Its state may be read during this call."""

    def sent(self, agent: str, message: object) -> None:
        """A message or a model, but no prediction, is queued; by a single agent, committed."""

    def bulletin(self, agent: str, bulletin: Bulletin | None) -> None:
        """Where a single agent stands, on taking over and after each commit. None ends its term."""

    def checkpointed(self, agent: str, size: int, written: int, seconds: float) -> None:
        """A state of `size` bytes has been committed, of which `written` were new."""

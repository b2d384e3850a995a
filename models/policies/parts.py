"""The parts that every method is built from, and what a method must do."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from leafwatch.models.answers import Answers
from leafwatch.models.change.accuracy import Audits
from leafwatch.models.change.baseline import Baseline
from leafwatch.models.change.pool import Pool
from leafwatch.models.learner.learner import Learner
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent, Incident, Window
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings


class Parts(msgspec.Struct):
    learner: Learner
    baseline: Baseline
    pool: Pool
    audits: Audits = msgspec.field(default_factory=Audits)
    # Why the next model is a rebuild, if it is one.
    rebuild: str | None = None

    def forget(self, before: float, affected: Callable[[Array], Array], why: str) -> None:
        self.learner.forget(before, affected)
        self.rebuild = f"rebuilt: {why}"


class Moment(NamedTuple):
    """What a method is told besides the news itself."""

    time: float
    classes: list[ClassName]
    settings: Settings


class Needs(NamedTuple):
    """How fast to buy labels, as multiples of the budget's rate."""

    audit: float
    learning: float = 0.0
    evidence: float = 0.0


class Method(msgspec.Struct, tag_field="policy"):
    """When to buy labels, and what to do with them. By default, nothing."""

    def needs(self, parts: Parts) -> Needs:
        return Needs(0.0)

    def on_event(self, event: Window | Incident, parts: Parts, now: Moment) -> list[DriftEvent]:
        return []

    def on_answers(self, answers: Answers, parts: Parts, now: Moment) -> list[DriftEvent]:
        return []

    def close_shift(self) -> None:
        """The monitor's shift incident, if one was open, is gone."""

    def retract(self, serials: Array, parts: Parts) -> None:
        parts.learner.retract(serials)

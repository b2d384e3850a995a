"""Splits the labels that the budget allows between audits and learning."""

from collections.abc import Callable

import msgspec

from leafwatch.models.learner.choice import Chooser
from leafwatch.models.picks import Pick
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.drift import DriftEvent
from leafwatch.schemas.settings import Settings


class Spending(msgspec.Struct):
    chooser: Chooser = msgspec.field(default_factory=Chooser)
    position: float = 0.0

    def hear(self, event: DriftEvent) -> None:
        pass

    def pick(
        self,
        candidates: Candidates,
        earned: float,
        available: int,
        taken: Callable[[str], bool],
        settings: Settings,
    ) -> list[Pick]:
        self.position += candidates.records
        self.chooser.offer(candidates)
        return self.chooser.choose(available, self.position, taken) if available else []

"""Splits the labels that the budget allows between audits and learning."""

import math
from collections.abc import Callable

import msgspec

from leafwatch.models.learner.choice import RESERVE, Chooser
from leafwatch.models.picks import Pick
from leafwatch.models.policies.auditor import Auditor
from leafwatch.schemas.candidates import Candidates
from leafwatch.schemas.drift import DriftEvent, Estimate, Suspicion
from leafwatch.schemas.settings import Settings

# Audits and learning until the trainer's first estimate, as multiples of the budget's rate.
FIRST_NEEDS = {"leafwatch": (0.25, 0.75), "static": (0.0, 0.0), "indirect": (0.0, 0.0)}
# Follow-ups come at most this many times as fast as the budget, so that they are not neighbours.
FOLLOW_UP_PACE = 4
MOST_FOLLOW_UPS = 12
MOST_BORROWED = 30


class Spending(msgspec.Struct):
    chooser: Chooser = msgspec.field(default_factory=Chooser)
    auditor: Auditor = msgspec.field(default_factory=Auditor)
    needs: tuple[float, float] | None = None
    # Labels that each purpose may still buy.
    audits: float = 0.0
    learning: float = 0.0
    follow_ups: int = 0
    # Follow-ups that ordinary audits have yet to make up for, by coming at half their rate.
    borrowed: float = 0.0

    def hear(self, event: DriftEvent) -> None:
        if isinstance(event, Estimate):
            self.needs = (event.audit_need, event.learning_need)
            # Follow-ups that found a change were no waste, and need not be made up for.
            self.borrowed *= event.evidence < 1
        elif isinstance(event, Suspicion):
            self.follow_ups = min(MOST_FOLLOW_UPS, self.follow_ups + event.labels)
            self.auditor.suspect(event)

    def pick(
        self,
        candidates: Candidates,
        earned: float,
        available: int,
        taken: Callable[[str], bool],
        settings: Settings,
    ) -> list[Pick]:
        """Choose at most `available` labels, now that the budget has `earned` more."""
        audit_need, learning_need = self.needs or FIRST_NEEDS.get(settings.policy, (1.0, 0.0))
        repaid = min(self.borrowed, audit_need * earned / 2)
        self.borrowed -= repaid
        wanted = audit_need * earned - repaid
        # What could not be bought in time lapses: it was a need of those records.
        self.audits = min(self.audits, 2.0) + wanted
        self.learning = min(self.learning, RESERVE) + learning_need * earned

        audits = min(int(self.audits), available)
        follow_ups = min(self.follow_ups, math.ceil(FOLLOW_UP_PACE * earned), available - audits)
        picks = []
        if audits or follow_ups:
            picks = self.auditor.pick(candidates, audits, wanted, follow_ups, taken, settings)
            self.audits -= audits
            self.follow_ups -= follow_ups
            self.borrowed = min(MOST_BORROWED, self.borrowed + follow_ups)

        if settings.policy == "leafwatch":
            self.chooser.offer(candidates)
            if count := min(int(self.learning), available - len(picks)):
                audited = {candidates.ids[pick.index] for pick in picks}
                chosen = self.chooser.choose(count, lambda i: i in audited or taken(i))
                self.learning -= len(chosen)
                picks += chosen
        return picks

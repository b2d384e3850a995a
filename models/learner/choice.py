"""Chooses the candidates whose labels teach the most."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from leafwatch.models.learner.predictor import REASONS
from leafwatch.models.picks import Pick
from leafwatch.schemas.candidates import Candidates


@dataclass
class Chooser:
    recent: list[Candidates] = field(default_factory=list)

    def offer(self, candidates: Candidates) -> None:
        self.recent = [*self.recent[-1:], candidates]

    def choose(self, count: int, position: float, taken: Callable[[str], bool]) -> list[Pick]:
        picks = [
            Pick(batch, int(i), REASONS[batch.reasons[i]], float(batch.usefulness[i]), None)
            for batch in self.recent
            for i in np.argsort(-batch.usefulness)
            if count and not taken(batch.ids[i])
        ]
        return sorted(picks, key=lambda pick: -pick.priority)[:count]

"""A test of the error rate on random labels, with one expected error for all records."""

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.change.caution import TOLERANCE
from leafwatch.models.change.concept_test import FLIPS, likelihood_ratios
from leafwatch.models.change.false_alarms import Meter
from leafwatch.models.policies.parts import Method, Moment, Needs, Parts
from leafwatch.models.policies.passive import everywhere
from leafwatch.models.policies.plain_verdict import plain_verdict
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent, Incident, Window

# After a rebuild, this many labels measure the new error rate.
WARM_UP = 100
KEPT = 1_000


class Direct(Method, tag="direct"):
    expected: float | None = None
    statistics: Array = msgspec.field(default_factory=lambda: np.zeros(len(FLIPS)))
    wrong: list[bool] = msgspec.field(default_factory=list)
    positions: list[float] = msgspec.field(default_factory=list)
    meter: Meter = msgspec.field(default_factory=Meter)
    shifted: bool = False

    def needs(self, parts: Parts) -> Needs:
        return Needs(1.0, evidence=float(self.statistics.mean()))

    def on_event(self, event: Window | Incident, parts: Parts, now: Moment) -> list[DriftEvent]:
        if isinstance(event, Incident) and event.cause == "shift":
            self.shifted = event.state != "closed"
        return []

    def close_shift(self) -> None:
        self.shifted = False

    def on_answers(self, answers: Answers, parts: Parts, now: Moment) -> list[DriftEvent]:
        parts.learner.learn(answers)
        asked, model = answers.asked, parts.baseline.test.model
        if not (count := int(asked.sum())):
            return []
        if self.meter.time is None:
            self.expected = float(model.opinion(parts.baseline.usual).error.mean())
        allowed = self.meter.read(parts.pool.position, now.time, count, now.settings)
        self.wrong += (answers.examples.decisions != answers.labels)[asked].tolist()
        self.positions += answers.examples.positions[asked].tolist()
        del self.wrong[:-KEPT], self.positions[:-KEPT]
        if (expected := self.expected) is None:
            self.expected = float(np.mean(self.wrong)) if len(self.wrong) >= WARM_UP else None
            return []
        wrong, error = np.array(self.wrong), np.array(expected + TOLERANCE)
        ratios = likelihood_ratios(wrong[:, None], error, FLIPS, model.guessing)
        for each in ratios[-count:]:
            self.statistics = np.minimum((self.statistics + allowed / count) * each, 1e100)
        if self.statistics.mean() < 1:
            return []
        onset = int(np.log(ratios[::-1, self.statistics.argmax()]).cumsum()[::-1].argmax())
        parts.forget(self.positions[onset], everywhere, "the error rate rose")
        self.expected, self.statistics, self.wrong, self.positions = None, 0 * FLIPS, [], []
        action = "Discounted all older labels, and rebuilt the model."
        return [
            plain_verdict("11" if self.shifted else "10", wrong[onset:], expected, now.time, action)
        ]

"""A shift and a change of concept, each followed from its first sign until it is the new normal."""

from typing import Literal, Self

import msgspec
import numpy as np

from leafwatch.models.change.baseline import Baseline
from leafwatch.models.change.drift_map import onset
from leafwatch.models.change.finding import Finding, Sign, sentence
from leafwatch.models.change.labelled import Labelled
from leafwatch.models.change.pool import Pool
from leafwatch.models.change.rules import Rule
from leafwatch.models.policies.parts import Moment, Parts
from leafwatch.schemas.drift import DriftEvent, Movement, Verdict

# A shift is called 01 after this many labels or this many windows.
FIRST_LABELS, FIRST_WINDOWS = 30, 4
# Labels that must show no change before shifted traffic becomes the reference.
CLEARING_LABELS = 300
# From an alarm to the new reference.
REPAIR_LABELS, REPAIR_WINDOWS = 120, 3
# After this many rounds the stream is restless: each takes twice the labels, and says less.
PLAIN_ROUNDS, MOST_DOUBLINGS = 2, 4
# A sign is given early only on this many labels since the alarm, and well clear of the line.
LABELS_FOR_A_SIGN, EARLY_MARGIN = 40, 0.2
# Fewer uniform candidates than this say little about traffic.
FEWEST_ROWS = 200
# The most answers that are weighed together, which is far more than the test remembers.
LOOK_BACK = 500


class Shift(msgspec.Struct):
    """The monitor's open incident, as the trainer follows it."""

    id: str
    # Where it was last reported, and the labels and windows since.
    since: float
    labels: int = 0
    windows: int = 0
    # Missing values and new categories, which the monitor counts exactly.
    features: list[Movement] = []
    told: bool = False

    @property
    def is_due(self) -> bool:
        return not self.told and (self.labels >= FIRST_LABELS or self.windows >= FIRST_WINDOWS)

    def warn(self, parts: Parts) -> None:
        """Have the concept test allow for this traffic."""
        if len(traffic := parts.pool.since(self.since, at_least=FEWEST_ROWS)):
            parts.baseline.test.allow_for(traffic)

    def is_cleared(self, pool: Pool) -> bool:
        waited = self.labels >= CLEARING_LABELS and self.windows >= 2 * FIRST_WINDOWS
        return waited and len(pool.since(self.since)) >= FEWEST_ROWS

    def verdict(self, parts: Parts, now: Moment, action: str) -> Verdict:
        baseline, self.told = parts.baseline, True
        answers = baseline.recent.take(baseline.recent.positions >= self.since)
        finding = Finding.of(baseline.test, answers, changed=False)
        picture = finding.picture(baseline, parts.pool.since(self.since), now.classes)
        picture.features[:0] = self.features
        summary = sentence("01", None, picture, finding.labels)
        facts = (picture.drift_rate, finding.labels, action)
        return Verdict(now.time, self.id, "01", None, summary, *facts, features=picture.features)

    def accept(self, parts: Parts, now: Moment, *, tell: bool) -> list[DriftEvent]:
        action = "No rebuild. Folded the labels in, and took this traffic as the new reference."
        verdicts: list[DriftEvent] = [self.verdict(parts, now, action)] if tell else []
        parts.baseline.renew(now.classes, now.settings, parts.pool.since(self.since))
        return verdicts


class Change(msgspec.Struct):
    """A change of concept. Alarms that follow soon after its repair are further rounds of it."""

    id: str
    onset: float
    round: int = 0
    shifted: bool = False
    sign: Sign | None = None
    finding: Finding = msgspec.field(default_factory=lambda: Finding([], np.zeros(0), 0))
    # Since the alarm, or since the repair once that is done.
    labels: int = 0
    windows: int = 0
    next_review: int = 0
    settled_at: float | None = None
    # The case and sign of its last verdict.
    told: str | None = None

    @classmethod
    def found(cls, baseline: Baseline, time: float, last: Self | None, shift: Shift | None) -> Self:
        test, answers = baseline.test, baseline.recent.take(slice(-LOOK_BACK, None))
        began = float(answers.positions[onset(test, test.judge(answers))])
        if last is None:
            return cls(f"change-{time:.0f}-{began:.0f}", began)
        return cls(last.id, began, last.round + 1, sign=last.sign if shift else None)

    @property
    def patience(self) -> int:
        return REPAIR_LABELS << min(max(self.round - PLAIN_ROUNDS + 1, 0), MOST_DOUBLINGS)

    def follow_ups(self, audits: int) -> int:
        """One for each audit at first. Then one for every second, which leaves the learner some."""
        return audits if self.labels < LABELS_FOR_A_SIGN else (audits + self.labels % 2) // 2

    def may_explain_a_shift(self, position: float) -> bool:
        """A shift that builds up slowly is seen some time after the change that came with it."""
        if self.settled_at is None or self.shifted:
            return True
        return position - self.settled_at < self.settled_at - self.onset

    def answers(self, baseline: Baseline) -> Labelled:
        since = np.flatnonzero(baseline.recent.positions >= self.onset)
        return baseline.recent.take(since[-LOOK_BACK:])

    def repair(self, shift: Shift | None, parts: Parts, now: Moment) -> list[DriftEvent]:
        """Map the change again whenever the labels have doubled, and at last move the baseline."""
        baseline = parts.baseline
        done = self.labels >= self.patience and self.windows >= REPAIR_WINDOWS
        if self.labels < self.next_review and not done:
            return []
        if self.told is None:
            parts.audits.keep(parts.audits.positions >= self.onset)
        self.next_review = 2 * self.labels + 15
        self.finding = Finding.of(baseline.test, self.answers(baseline), changed=True)
        if stale := self._stale:
            parts.forget(self.onset, baseline.meeting(stale), "the concept changed")
        else:
            # A wholly new rule leaves no one region stale. The learner tests all old labels.
            parts.learner.forget(self.onset, lambda rows: np.zeros(len(rows), bool))
        news = shift is not None and not shift.told
        if not done:
            return self.verdicts(shift, parts, now, always=news)
        self.settled_at, self.labels = parts.pool.position, 0
        verdicts = self.verdicts(shift, parts, now, always=news or self.round < PLAIN_ROUNDS)
        baseline.revise(self.onset, stale)
        # An open shift keeps its tree until further labels have cleared it.
        baseline.renew(now.classes, now.settings, None if shift else baseline.usual)
        if shift:
            shift.labels = 0
            shift.warn(parts)
        return verdicts

    def verdicts(
        self, shift: Shift | None, parts: Parts, now: Moment, *, always: bool = False
    ) -> list[DriftEvent]:
        """A verdict if the case or the sign has changed, or if `always`."""
        since = max(self.onset, shift.since) if shift else self.onset
        traffic = parts.pool.since(since, at_least=FEWEST_ROWS)
        picture = self.finding.picture(parts.baseline, traffic, now.classes)
        if shift:
            self.shifted = shift.told = True
        # Only the monitor allows for partitions that lag, so without its word nothing has moved.
        picture.features[:] = shift.features + picture.features if shift else []
        # Later rounds see only what the first one left over, so they keep its sign.
        if shift and not (self.round and self.sign):
            if self.settled_at is not None:
                self.sign = picture.sign(0.5) or self.sign
            elif self.labels >= LABELS_FOR_A_SIGN:
                self.sign = picture.sign(2, EARLY_MARGIN) or self.sign
        case: Literal["10", "11"] = "11" if self.shifted else "10"
        told, self.told = self.told, f"{case}{self.sign}"
        if told == self.told and not always:
            return []
        labels = self.finding.labels
        summary = sentence(case, self.sign, picture, labels)
        facts = (picture.drift_rate, labels, self._action(), picture.regions, picture.features)
        return [Verdict(now.time, self.id, case, self.sign, summary, *facts)]

    @property
    def _stale(self) -> list[Rule]:
        # The answers that raised the alarm lie close together, and say little of its extent.
        return self.finding.stale if self.labels or self.settled_at is not None else []

    def _action(self) -> str:
        if self._stale:
            done = "Discounted older labels in the changed regions, and rebuilt the model"
        else:
            done = "Folded the new labels in, and kept the old until a region proves mostly changed"
        if self.settled_at is None:
            return f"{done}. Buying labels as fast as the budget and its savings allow."
        return f"{done}. Further change is measured from here."

"""leafwatch's own policy, after Huang and Zhu (2011): buy a few labels and test for change."""

import math

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.change.false_alarms import CONCEPT_SHARE, Meter
from leafwatch.models.change.labelled import Labelled
from leafwatch.models.policies.episodes import LOOK_BACK, Change, Shift
from leafwatch.models.policies.parts import Method, Moment, Needs, Parts
from leafwatch.models.policies.suspicions import Alertness, explore, map_out
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent, Incident, Window

# Needs for audits and for learning, as multiples of the budget's rate.
CALM, SHIFTED, REPAIRING = (0.43, 0.0), (0.55, 0.35), (0.55, 1.5)
# Audits shrink to this when the learner has use for every label.
TRICKLE = 0.2
# The learner's gain from which labels are worth buying, and from which all of them are.
GAINS = (0.1, 0.5)
HUNGER_LABELS = 300
# A shift may go on growing, so the test allows for it again after this many windows.
SECOND_LOOKS = (4, 16)
# A short history makes a cautious reference, which is refitted after this many quiet labels.
GROWTH_LABELS = 300


class ActiveTesting(Method, tag="leafwatch"):
    shift: Shift | None = None
    change: Change | None = None
    # How much the learner has wanted labels in the long run, from 0 to 1.
    hunger: float = 1.0
    # The position at which the last window began.
    window_start: float = 0.0
    meter: Meter = msgspec.field(default_factory=Meter)
    alertness: Alertness = msgspec.field(default_factory=Alertness)

    def needs(self, parts: Parts) -> Needs:
        audit, learning = REPAIRING if self._repairing else SHIFTED if self.shift else CALM
        return Needs(
            audit + (TRICKLE - audit) * self.hunger,
            max(learning, _appetite(parts)),
            min(1.0, parts.baseline.test.level * CONCEPT_SHARE),
        )

    def on_event(self, event: Window | Incident, parts: Parts, now: Moment) -> list[DriftEvent]:
        if event.tree != parts.baseline.tree.reference.tree:
            return []
        self._update_hunger(parts, 0)
        if isinstance(event, Incident):
            return self._on_shift(event, parts, now)
        for episode in self._episodes:
            episode.windows += 1
        self.window_start = parts.pool.position - event.records
        if self.shift and self.shift.windows in SECOND_LOOKS:
            self.shift.warn(parts)
        return self._advance(parts, now)

    def on_answers(self, answers: Answers, parts: Parts, now: Moment) -> list[DriftEvent]:
        parts.learner.learn(answers)
        fresh = parts.baseline.add(Labelled.of_answers(answers))
        if not len(fresh):
            return []
        self._update_hunger(parts, len(fresh))
        for episode in self._episodes:
            episode.labels += len(fresh)
        # The cost of a batch grows with the regions, so a flood of answers is taken in pieces.
        pieces = [fresh.take(slice(i, i + LOOK_BACK)) for i in range(0, len(fresh), LOOK_BACK)]
        allowed = self.meter.read(parts.pool.position, now.time, len(fresh), now.settings)
        for piece in pieces:
            suspicions = self._weigh(piece, allowed * len(piece) / len(fresh), parts, now)
        return self._advance(parts, now) + suspicions

    def close_shift(self) -> None:
        self.shift = None

    def retract(self, serials: Array, parts: Parts) -> None:
        parts.learner.retract(serials)
        baseline, count = parts.baseline, len(parts.baseline.recent)
        baseline.known = baseline.known.without(serials)
        baseline.recent = baseline.recent.without(serials)
        if len(baseline.recent) < count:
            answers = baseline.recent.take(slice(-LOOK_BACK, None))
            baseline.test.statistics[:] = 0
            if len(answers):
                baseline.test.weigh(baseline.test.judge(answers), self.meter.unit * len(answers))

    @property
    def _episodes(self) -> list[Shift | Change]:
        return [each for each in (self.shift, self.change) if each]

    @property
    def _repairing(self) -> Change | None:
        return self.change if self.change and self.change.settled_at is None else None

    def _update_hunger(self, parts: Parts, labels: int) -> None:
        # Until the first answers, the learner's view of the history is all there is.
        step = 1 if self.meter.time is None else min(1, labels / HUNGER_LABELS)
        self.hunger += (_appetite(parts) - self.hunger) * step

    def _weigh(
        self, answers: Labelled, allowed: float, parts: Parts, now: Moment
    ) -> list[DriftEvent]:
        """Test the answers, raise the alarm if they call for it, and say where to ask next."""
        test = parts.baseline.test
        evidence, before = test.judge(answers), test.level + allowed
        test.weigh(evidence, allowed)
        if not self._repairing and test.level * CONCEPT_SHARE >= 1:
            self.change = Change.found(parts.baseline, now.time, self.change, self.shift)
        audits = int((~np.isnan(answers.chances)).sum())
        # A hungry learner needs the labels more than a quicker verdict does.
        eagerness = 1 - 0.75 * self.hunger
        if change := self._repairing:
            labels = change.follow_ups(audits) if self.hunger < 0.5 else 0
            return [map_out(test, labels, now.time)] if labels else []
        self.alertness.adjust(test, audits, self.meter.unit, eagerness)
        surprise = eagerness * math.log((test.level + 1e-300) / (before + 1e-300))
        return self.alertness.follow_up(test, evidence, surprise, audits, now.time)

    def _on_shift(self, incident: Incident, parts: Parts, now: Moment) -> list[DriftEvent]:
        if incident.state == "closed":
            self.close_shift()
            return []
        self.shift = Shift(incident.id, self.window_start, features=incident.features)
        self.shift.warn(parts)
        if self.change and not self.change.may_explain_a_shift(parts.pool.position):
            self.change = None
        if repairing := self._repairing:
            repairing.next_review = 0
            return self._advance(parts, now)
        if self.change:
            return self.change.verdicts(self.shift, parts, now, always=True)
        return [explore(parts.baseline.tree, parts.pool, now.time)] if self.hunger < 0.5 else []

    def _advance(self, parts: Parts, now: Moment) -> list[DriftEvent]:
        """Take whatever step the labels and windows so far allow."""
        shift, change, baseline = self.shift, self.change, parts.baseline
        if change and self._repairing:
            if change.answers(baseline):
                return change.repair(shift, parts, now)
            # Every answer that spoke for the change has been taken back.
            self.change = None
        elif change and not shift and change.labels > 2 * change.patience:
            self.change = None
        if self.alertness.is_raised(baseline.test):
            return []
        if shift and shift.is_cleared(parts.pool):
            self.shift = None
            return shift.accept(parts, now, tell=not self.change)
        if shift and shift.is_due and not self.change:
            action = "No rebuild. Checking it with more labels, within the budget."
            return [shift.verdict(parts, now, action)]
        if len(baseline.recent) >= max(GROWTH_LABELS, len(baseline.known) / 2):
            baseline.renew(now.classes, now.settings)
            if shift:
                shift.warn(parts)
        return []


def _appetite(parts: Parts) -> float:
    return float(np.interp(parts.learner.gain, GAINS, (0, 1)))

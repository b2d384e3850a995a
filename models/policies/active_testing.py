"""leafwatch's own policy, after Huang and Zhu (2011): buy a few labels and test for change."""

import msgspec
import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.change.drift_map import onset
from leafwatch.models.change.false_alarms import CONCEPT_SHARE, allowance
from leafwatch.models.change.finding import Finding
from leafwatch.models.change.labelled import Labelled
from leafwatch.models.policies import suspicions
from leafwatch.models.policies.episodes import FEWEST_ROWS, Change, Shift
from leafwatch.models.policies.parts import Method, Moment, Needs, Parts
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent, Incident, Window

# Labels from an alarm to the new reference. Each further round takes twice as many, up to a limit.
REPAIR_LABELS, REPAIR_WINDOWS = 120, 3
MOST_DOUBLINGS = 4
# Labels that must show no change before shifted traffic becomes the reference.
CLEARING_LABELS = 300
# A shift is called 01 after this many labels or windows.
FIRST_LABELS, FIRST_WINDOWS = 30, 4
# The test looks back over this many answers, which is far more than it remembers.
LOOK_BACK = 500
# The learner's gain from which labels are worth buying, and from which all of them are.
GAINS = (0.1, 0.5)


class ActiveTesting(Method, tag="leafwatch"):
    shift: Shift | None = None
    change: Change | None = None
    # How much the learner has wanted labels in the long run, from 0 to 1.
    hunger: float = 0.0
    # The position and time of the last answers, and the usual allowance of one.
    weighed: tuple[float, float] | None = None
    unit: float = 0.0
    # The position at which the last window began.
    window_start: float = 0.0
    alertness: suspicions.Alertness = msgspec.field(default_factory=suspicions.Alertness)

    def needs(self, parts: Parts) -> Needs:
        audit, learning = 0.4, _appetite(parts)
        if self._repairing:
            audit, learning = 0.7, max(learning, 1.5 / (1 + self._repairing.round))
        elif self.shift:
            audit, learning = 0.55, max(learning, 0.35)
        audit += (0.2 - audit) * self.hunger
        return Needs(audit, learning, min(1.0, parts.baseline.test.level * CONCEPT_SHARE))

    def on_event(self, event: Window | Incident, parts: Parts, now: Moment) -> list[DriftEvent]:
        if event.tree != parts.baseline.tree.reference.tree:
            return []
        if isinstance(event, Incident):
            return self._on_shift(event, parts, now)
        for episode in filter(None, (self.shift, self.change)):
            episode.windows += 1
        self.window_start = parts.pool.position - event.records
        return self._advance(parts, now)

    def on_answers(self, answers: Answers, parts: Parts, now: Moment) -> list[DriftEvent]:
        parts.learner.learn(answers)
        fresh = parts.baseline.add(Labelled.of_answers(answers))
        if not len(fresh):
            return []
        test = parts.baseline.test
        test.weigh(test.judge(fresh), self._allowance(len(fresh), parts, now))
        self.hunger += (_appetite(parts) - self.hunger) * min(1, len(fresh) / 300)
        for episode in filter(None, (self.shift, self.change)):
            episode.labels += len(fresh)
        if not self._repairing and test.level * CONCEPT_SHARE >= 1:
            self._alarm(parts, now)
        audits = int((~np.isnan(fresh.chances)).sum())
        return self._advance(parts, now) + self._follow_up(audits, parts, now)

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
            baseline.test.weigh(baseline.test.judge(answers), self.unit * len(answers))

    @property
    def _repairing(self) -> Change | None:
        return self.change if self.change and self.change.settled_at is None else None

    def _is_suspicious(self, parts: Parts) -> bool:
        return parts.baseline.test.level > self.alertness.line > 0

    def _allowance(self, labels: int, parts: Parts, now: Moment) -> float:
        position, time = self.weighed or (0.0, now.time)
        self.weighed = (parts.pool.position, max(time, now.time))
        records, seconds = self.weighed[0] - position, self.weighed[1] - time
        allowed = allowance(records, seconds, labels, now.settings)
        self.unit += (allowed / labels - self.unit) * (min(1, labels / 100) if self.unit else 1)
        return allowed

    def _follow_up(self, audits: int, parts: Parts, now: Moment) -> list[DriftEvent]:
        if not audits:
            return []
        if self._repairing:
            return suspicions.map_out(parts.baseline.test, audits * (self.hunger < 0.5), now.time)
        self.alertness.adjust(parts.baseline.test.level, audits, self.unit, self.hunger)
        if self._is_suspicious(parts):
            return suspicions.confirm(parts.baseline.test, 2 * audits, now.time)
        return []

    def _on_shift(self, incident: Incident, parts: Parts, now: Moment) -> list[DriftEvent]:
        if incident.cause != "shift":
            return []
        if incident.state == "closed":
            self.close_shift()
            return []
        self.shift = Shift(incident.id, self.window_start, features=incident.features)
        change = self.change
        if change and change.settled_at is not None and not change.shifted:
            # A shift that builds up slowly is seen after the change that came with it.
            lately = parts.pool.position - change.settled_at < change.settled_at - change.onset
            self.change = change = change if lately else None
        if change:
            return [*change.verdicts(self.shift, parts, now, always=True)]
        return suspicions.explore(parts.baseline.tree, parts.pool, now.time) * (self.hunger < 0.5)

    def _alarm(self, parts: Parts, now: Moment) -> None:
        test, answers = parts.baseline.test, parts.baseline.recent.take(slice(-LOOK_BACK, None))
        began = float(answers.positions[onset(test, test.judge(answers))])
        finding = Finding([], np.zeros(0), 0)
        if self.change:
            old = self.change
            self.change = Change(old.id, began, finding, old.round + 1)
            self.change.shifted, self.change.sign = (
                old.shifted and bool(self.shift),
                old.sign if self.shift else None,
            )
        else:
            self.change = Change(f"change-{now.time:.0f}-{began:.0f}", began, finding)

    def _advance(self, parts: Parts, now: Moment) -> list[DriftEvent]:
        """Take whatever step the labels and windows so far allow."""
        if change := self._repairing:
            return self._repair(change, parts, now)
        shift, baseline = self.shift, parts.baseline
        if self.change and not shift and self.change.labels > 2 * _repair_labels(self.change):
            self.change = None
        if self._is_suspicious(parts):
            return []
        if shift and shift.labels >= CLEARING_LABELS:
            return self._accept(shift, parts, now)
        waited = shift and (shift.labels >= FIRST_LABELS or shift.windows >= FIRST_WINDOWS)
        if shift and waited and not shift.told and not self.change:
            return [shift.verdict(parts, now, "No rebuild. Buying more labels where traffic grew.")]
        if len(baseline.recent) >= max(CLEARING_LABELS, len(baseline.known) / 2):
            # A short history makes a cautious reference, and these labels showed no change.
            baseline.renew(now.classes, now.settings)
        return []

    def _repair(self, change: Change, parts: Parts, now: Moment) -> list[DriftEvent]:
        baseline = parts.baseline
        done = change.labels >= _repair_labels(change) and change.windows >= REPAIR_WINDOWS
        if change.labels < change.next_review and not done:
            return []
        answers = baseline.recent.take(baseline.recent.positions >= change.onset)
        if not len(answers):
            # Every answer that spoke for the change has been taken back.
            self.change = None
            return []
        change.next_review = 2 * change.labels + 15
        change.finding = Finding.of(
            baseline.test, answers.take(slice(-LOOK_BACK, None)), changed=True
        )
        if stale := change.finding.stale:
            parts.forget(
                change.onset, lambda rows: baseline.meeting(stale, rows), "the concept changed"
            )
        if change.told is None:
            parts.audits.keep(parts.audits.positions >= change.onset)
        if done:
            change.settled_at = parts.pool.position
        verdicts = change.verdicts(self.shift, parts, now, always=done and not change.round)
        if done:
            change.labels = 0
            baseline.discard(change.onset, stale)
            # An open shift keeps its tree until labels have cleared it.
            baseline.renew(now.classes, now.settings, None if self.shift else baseline.usual)
            if self.shift:
                self.shift.labels = 0
        return [*verdicts]

    def _accept(self, shift: Shift, parts: Parts, now: Moment) -> list[DriftEvent]:
        if len(traffic := parts.pool.since(shift.since)) < FEWEST_ROWS:
            return []
        action = "No rebuild. Folded the labels in, and took this traffic as the new reference."
        verdicts: list[DriftEvent] = [] if self.change else [shift.verdict(parts, now, action)]
        parts.baseline.renew(now.classes, now.settings, traffic)
        self.shift = None
        return verdicts

    @classmethod
    def start(cls, parts: Parts) -> "ActiveTesting":
        return cls(hunger=_appetite(parts))


def _appetite(parts: Parts) -> float:
    return float(np.interp(parts.learner.gain, GAINS, (0, 1)))


def _repair_labels(change: Change) -> int:
    return REPAIR_LABELS << min(change.round, MOST_DOUBLINGS)

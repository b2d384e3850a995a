"""A shift and a change of concept, each followed from its first sign until it is the new normal."""

from typing import Literal

import msgspec

from leafwatch.models.change.finding import Finding, Sign, sentence
from leafwatch.models.policies.parts import Moment, Parts
from leafwatch.schemas.drift import Movement, Verdict

# A sign is given early only on this many labels since the alarm, and well clear of the line.
LABELS_FOR_A_SIGN = 40
EARLY_MARGIN = 0.2
# Fewer uniform candidates than this say little about traffic.
FEWEST_ROWS = 200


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

    def verdict(self, parts: Parts, now: Moment, action: str) -> Verdict:
        baseline = parts.baseline
        answers = baseline.recent.take(baseline.recent.positions >= self.since)
        finding = Finding.of(baseline.test, answers, changed=False)
        picture = finding.picture(baseline, parts.pool.since(self.since), now.classes)
        picture.features[:0] = self.features
        self.told = True
        summary = sentence("01", None, picture, finding.labels)
        rate = picture.drift_rate
        return Verdict(
            now.time,
            self.id,
            "01",
            None,
            summary,
            rate,
            finding.labels,
            action,
            [],
            picture.features,
        )


class Change(msgspec.Struct):
    """A change of concept. Alarms that follow soon after a rebuild are further rounds of it."""

    id: str
    onset: float
    finding: Finding
    round: int = 0
    # Since the alarm, or since the rebuild once there has been one.
    labels: int = 0
    windows: int = 0
    next_review: int = 0
    settled_at: float | None = None
    shifted: bool = False
    sign: Sign | None = None
    told: str | None = None

    def verdicts(
        self, shift: Shift | None, parts: Parts, now: Moment, *, always: bool = False
    ) -> list[Verdict]:
        """A verdict if the case or the sign has changed, or if `always`."""
        self.shifted = self.shifted or shift is not None
        since = max(self.onset, shift.since) if shift else self.onset
        since = min(since, parts.pool.positions[parts.pool.newest(FEWEST_ROWS)].min(initial=since))
        picture = self.finding.picture(parts.baseline, parts.pool.since(since), now.classes)
        picture.features[:0] = shift.features if shift else []
        # Later rounds see only what the first one left over, so they keep its sign.
        if shift and not (self.round and self.sign):
            if self.settled_at is not None:
                self.sign = picture.sign(0.5) or self.sign
            elif self.labels >= LABELS_FOR_A_SIGN:
                self.sign = picture.sign(2, EARLY_MARGIN) or self.sign
        told, self.told = self.told, f"{self.shifted}{self.sign}"
        if told == self.told and not always:
            return []
        if shift:
            shift.told = True
        case: Literal["10", "11"] = "11" if self.shifted else "10"
        return [
            Verdict(
                now.time,
                self.id,
                case,
                self.sign,
                sentence(case, self.sign, picture, self.finding.labels),
                picture.drift_rate,
                self.finding.labels,
                self._action(),
                picture.regions,
                picture.features,
            )
        ]

    def _action(self) -> str:
        if self.finding.stale:
            done = "Discounted the older labels in the changed regions and rebuilt the model"
        else:
            done = (
                "Kept all labels, since most are still right in every region, and folded in the new"
            )
        if self.settled_at is None:
            return f"{done}. Buying labels faster, from savings."
        return f"{done}. Further change is measured from here."

"""How much more labels would still improve the model."""

import msgspec
import numpy as np

from leafwatch.models.learner.context import widen
from leafwatch.models.learner.fitting.lessons import Lessons
from leafwatch.models.learner.predictor import Predictor
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples

# Up to this many labels, more always help. If rare classes matter, each needs its own share.
PLENTY, PLENTY_OF_A_CLASS = 4_500, 300
# The earlier model that the serving one is compared with is replaced after this many audits.
RENEWAL = 1_000
_FADING = 0.997
_STRETCHES = 20
_RESTLESS = 0.01


class Gain(msgspec.Struct):
    """The highest of three signs, each from 0 to 1."""

    # Labels are few.
    shortage: float = 1.0
    # The history did not keep still, so the stream is unlikely to.
    restlessness: float = 0.0
    # On audits, the serving model beats an earlier one: fading sums of its lead and the square.
    lead: float = 0.0
    lead_squares: float = 0.0
    earlier: Predictor | None = None
    audits: int = 0

    @property
    def level(self) -> float:
        errors = self.lead / np.sqrt(self.lead_squares + 0.05)
        return float(np.clip(max(self.shortage, self.restlessness, errors - 2), 0, 1))

    def survey(self, history: Lessons, importances: Array) -> None:
        """See how far the inputs that matter, and the class shares, wandered in the history."""
        stretch = np.arange(len(history.labels)) * _STRETCHES // len(history.labels)
        used = np.argsort(-importances)[:32]
        inputs = _wander(history.inputs[:, used], stretch, history.mass) @ importances[used]
        common = np.argsort(-np.bincount(history.labels))[:8]
        shares = _wander(np.equal.outer(history.labels, common), stretch, history.mass).mean()
        self.restlessness = float(max(inputs, shares) / _RESTLESS - 0.5)

    def audit(self, examples: Examples, labels: Array) -> None:
        """Only audits are fair: other labels are bought where the serving model is in doubt."""
        if self.earlier is None or not len(labels):
            return
        lead = _loss(self.earlier.believe(examples), labels) - _loss(examples.probabilities, labels)
        fading = _FADING ** len(labels)
        self.lead = self.lead * fading + float(lead.sum())
        self.lead_squares = self.lead_squares * fading**2 + float(lead @ lead)
        self.audits += len(labels)

    def review(self, predictor: Predictor, counts: Array, rare_classes_matter: bool) -> None:
        """Take note of a new model, made from `counts` believed labels of each class."""
        shortage = PLENTY / max(1, counts.sum())
        if rare_classes_matter:
            shortage = max(shortage, PLENTY_OF_A_CLASS / max(1, counts.min()))
        self.shortage = float(shortage**2)
        if self.earlier is None or self.audits >= RENEWAL:
            # By now the audits can speak for themselves.
            self.restlessness = min(1.0, self.restlessness) / (2 if self.audits else 1)
            self.earlier, self.audits = predictor, 0


def _wander(values: Array, stretch: Array, mass: Array) -> Array:
    """The share of each column's variance that lies between stretches, beyond chance."""
    centred = (values - np.average(values, axis=0, weights=mass)) * mass[:, None]
    members = np.equal.outer(np.arange(_STRETCHES), stretch).astype(np.float32)
    between = ((members @ centred) ** 2).sum(0) / ((centred**2).sum(0) + 1e-3)
    result: Array = np.maximum(0, between - 1) * _STRETCHES / len(values)
    return result


def _loss(probabilities: Array, labels: Array) -> Array:
    """The Brier score of each row."""
    classes = max(probabilities.shape[1], int(labels.max()) + 1)
    misses = widen(probabilities, classes) - np.equal.outer(labels, np.arange(classes))
    result: Array = (misses**2).sum(1)
    return result

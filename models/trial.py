"""Comparing the newest model with an earlier one, on labels that neither has seen."""

import math

import msgspec

from leafwatch.models.answers import Answers
from leafwatch.models.learner.predictor import Predictor

# A CUSUM over the labels on which just one of the two is right. Queries seek out the serving
# model's weak spots, so the earlier model wins some 60% of these by selection alone; the newest
# is clearly worse when it wins 90%, at odds of 1,000 to 1.
_EARLIER_WINS = math.log(0.9 / 0.6)
_NEWEST_WINS = math.log(0.1 / 0.4)
_CLEARLY_WORSE = math.log(1_000)
# After this many labels without doubt, the newest model becomes the one to beat.
_TRIAL_LABELS = 100


class Built(msgspec.Struct):
    predictor: Predictor
    # How many of the pipeline's classes it knows.
    classes: int
    # The version under which it first served.
    version: int


class Trial(msgspec.Struct):
    newest: Built
    earlier: Built
    doubt: float = 0.0
    labels: int = 0
    # Whether the earlier model is serving in place of the newest.
    rolled_back: bool = False

    def enter(self, built: Built, milestone: bool) -> None:
        if not self.doubt and not self.rolled_back and (milestone or self.labels >= _TRIAL_LABELS):
            self.earlier, self.labels = self.newest, 0
        self.newest = built

    def roll_back(self, to: Built) -> None:
        self.earlier, self.doubt, self.labels, self.rolled_back = to, _CLEARLY_WORSE, 0, True

    def resume(self) -> None:
        self.doubt, self.labels, self.rolled_back = 0.0, 0, False

    def weigh(self, answers: Answers) -> None:
        """Score both on answers that are about to be learned, and decide which should serve."""
        newest = self.newest.predictor.decide(answers.examples) == answers.labels
        earlier = self.earlier.predictor.decide(answers.examples) == answers.labels
        self.labels += int(answers.asked.sum())
        for earlier_won in earlier[answers.asked & (newest != earlier)].tolist():
            step = _EARLIER_WINS if earlier_won else _NEWEST_WINS
            self.doubt = min(_CLEARLY_WORSE, max(0.0, self.doubt + step))
        if self.doubt >= _CLEARLY_WORSE and not self.rolled_back:
            self.roll_back(self.earlier)
        elif self.rolled_back and (not self.doubt or self.labels >= 2 * _TRIAL_LABELS):
            self.resume()

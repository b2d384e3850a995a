"""Keeps all the experts trained, doing only as much work as the new labels call for."""

import msgspec
import numpy as np

from leafwatch.models.learner.fitting.discriminant import fit_discriminant
from leafwatch.models.learner.fitting.forests import FEWEST_TREES, RECENT_TREES, STEADY_TREES, Grove
from leafwatch.models.learner.fitting.kernel import fit_kernel
from leafwatch.models.learner.fitting.lessons import Lessons
from leafwatch.models.learner.fitting.networks import Network, join_networks
from leafwatch.models.learner.serving.encoding import Encoding
from leafwatch.models.learner.serving.experts import Experts
from leafwatch.schemas.arrays import Array

TREES_A_LABEL = 1.5
STEPS_A_LABEL = 6
# Trees times labels that a build may grow while a stream waits for it. The rest follow later.
STEADY_WORK = 250_000
# Hidden units, how fast labels fade, and weight decay.
PLAIN, CONTEXT, LOGISTIC = (48, 1.0, 0.3), (48, 0.5, 0.3), (0, 1.0, 1.0)


class School(msgspec.Struct):
    networks: list[Network]
    # [2, inputs]: the means and deviations by which networks see their inputs.
    standard: Array
    steady: Grove = msgspec.field(default_factory=Grove)
    recent: Grove = msgspec.field(default_factory=Grove)
    # Trees of the steady forest that new labels have made due.
    owed: float = 0.0

    @classmethod
    def start(cls, encoding: Encoding, random: np.random.Generator) -> "School":
        networks = [
            Network.start(encoding.plain_width, *PLAIN, random),
            Network.start(encoding.width, *CONTEXT, random),
            Network.start(encoding.width, *LOGISTIC, random),
        ]
        return cls(networks, np.zeros((0, encoding.width), np.float32))

    def renew_steady(self) -> None:
        self.owed = STEADY_TREES

    def steady_trees_due(self, news: int | None, labels: int, hurried: bool) -> int:
        """The steady forest is renewed about once for each tenth by which the labels grow."""
        if news is None:
            self.steady.trees, self.owed = [], STEADY_TREES
        else:
            self.owed = min(STEADY_TREES, self.owed + STEADY_TREES * 7 * news / labels)
        most = max(FEWEST_TREES, STEADY_WORK // labels) if hurried else STEADY_TREES
        due = min(most, int(self.owed)) if self.owed >= 3 else 0
        self.owed -= due
        return due

    def teach(
        self, lessons: Lessons, news: int | None, weights: Array, random: np.random.Generator
    ) -> Experts:
        """Catch up with that many new labels, or with None relearn everything.

        `weights` are the experts' in the blend.
        """
        inputs = lessons.inputs
        moments = np.stack([inputs[-1_000:].mean(0), inputs[-1_000:].std(0)])
        if news is None:
            trees, steps = RECENT_TREES, int(np.clip(len(inputs) // 4, 300, 1_500))
            self.standard = moments
        else:
            trees = min(RECENT_TREES // 2, round(TREES_A_LABEL * news))
            steps = min(48, STEPS_A_LABEL * news)
            self.standard += np.float32(0.05) * (moments - self.standard)
        self.recent.regrow_recent(lessons, trees, random)
        centres, scales = self.standard[0], 1 / np.maximum(self.standard[1], np.float32(0.5))
        standardised = (inputs - centres) * scales
        for network in self.networks:
            network.train(standardised, lessons, steps, random)
        layers = [network.averaged() for network in self.networks]
        layers.append(fit_discriminant(standardised, lessons, self.recent.importances))
        return Experts(
            [self.steady.forest(weights[0]), self.recent.forest(weights[1])],
            fit_kernel(lessons, self.recent.importances),
            join_networks(layers, centres, scales),
        )

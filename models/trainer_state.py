"""All that the trainer stores, and whether compiled loops may safely run on it."""

import msgspec
import numpy as np

from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.change.trees import Trees
from leafwatch.models.features import Features
from leafwatch.models.intake import Intake
from leafwatch.models.learner.learner import Learner
from leafwatch.models.learner.predictor import Predictor
from leafwatch.models.learner.serving.forest import Forest
from leafwatch.models.policies.policy import Policy
from leafwatch.models.record_clock import RecordClock
from leafwatch.models.releases import Releases
from leafwatch.models.shapes import check_shapes, parts_of
from leafwatch.models.trial import Built
from leafwatch.schemas.errors import FormatError
from leafwatch.schemas.settings.standing import Standing


class TrainerState(msgspec.Struct):
    features: Features
    standing: Standing
    intake: Intake
    policy: Policy
    releases: Releases
    clock: RecordClock = msgspec.field(default_factory=RecordClock)
    # Where on the clock the history ended. The policy counts positions from there.
    epoch: int = 0
    # How many records each partition's last uniform candidates stood for, apiece.
    weights: dict[int, float] = {}
    accuracy: float | None = None
    # The id of the open incident, while builds fail.
    failure: str | None = None

    def lengths(self) -> dict[str, int]:
        """The axes that `shapes` names."""
        features, encoding = len(self.features.columns), self.policy.parts.learner.encoding
        return {
            "F": features,
            "F+2": features + 2,
            "I": encoding.width,
            "C": encoding.width - encoding.context_start,
            "K": len(self.intake.classes.names),
        }

    def check(self) -> None:
        """Raise `FormatError` unless the arrays agree. Compiled loops check no index."""
        try:
            self._check()
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            raise FormatError(f"its arrays do not fit together ({type(error).__name__})") from error

    def _check(self) -> None:
        learner, features = self.policy.parts.learner, len(self.features.columns)
        learner.encoding.check(features)
        lengths = self.lengths()
        check_shapes(self, lengths)
        _check_learner(learner, lengths["K"])
        for part in parts_of(self):
            if isinstance(part, Trees | LeafTree):
                part.check(features)
            elif isinstance(part, Predictor):
                part.check(features, len(part.costs))
            elif isinstance(part, Built):
                _require(len(part.predictor.costs) == part.classes <= lengths["K"], "classes")


def _check_learner(learner: Learner, classes: int) -> None:
    encoding, school, memory = learner.encoding, learner.school, learner.memory
    for taught in (memory.taught, memory.formerly):
        _require(((taught >= -1) & (taught < classes)).all(), "labels")
    _require(len(memory) and memory.mass.min() > 0, "labels")
    # The next build lays the inputs out by these counts, and keeps the trees.
    _require(np.array_equal(learner.counts.columns, encoding.categories.columns), "categories")
    if len(learner.counts.columns):
        renewed = msgspec.structs.replace(encoding, categories=learner.counts.table())
        renewed.check(memory.rows.shape[1])
        _require(renewed.width == encoding.width, "categories")
    for grove in (school.steady, school.recent):
        _require(len(grove.importances) <= encoding.width, "forests")
        if grove.trees:
            Forest.of(grove.trees).check(encoding.width, classes)
    for network in school.networks:
        stored = network.state.shape[1]
        _require(0 < network.width <= encoding.width, "networks")
        _require(0 <= network.units * (network.width + 1) <= stored, "networks")


def _require(condition: object, part: str) -> None:
    if not condition:
        raise FormatError(f"its {part} do not fit the rest")

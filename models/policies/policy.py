"""What the trainer does with windows and answers."""

import msgspec
import numpy as np
from sklearn.tree import DecisionTreeClassifier

from leafwatch.models.answers import Answers
from leafwatch.models.change.growing import Design
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.features import Features
from leafwatch.models.learner.learner import Learner
from leafwatch.models.learner.predictor import Predictor
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent, Incident, Window
from leafwatch.schemas.examples import Examples
from leafwatch.schemas.histograms import Reference
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings


class Build(msgspec.Struct):
    predictor: Predictor
    tree: LeafTree
    reason: str
    milestone: bool = False


class Policy(msgspec.Struct):
    learner: Learner
    tree: LeafTree

    def observe(self, pool: Examples, settings: Settings) -> None:
        self.learner.observe(pool)

    def on_event(
        self, event: Window | Incident, classes: list[ClassName], settings: Settings
    ) -> list[DriftEvent]:
        return []

    def on_answers(
        self, answers: Answers, time: float, classes: list[ClassName], settings: Settings
    ) -> list[DriftEvent]:
        self.learner.learn(answers)
        return []

    def retract(self, serials: Array) -> None:
        self.learner.retract(serials)

    def build(self, classes: list[ClassName], settings: Settings) -> Build | None:
        predictor = self.learner.build(classes, settings)
        return predictor and Build(predictor, self.tree, "fold in")


def start_policy(
    rows: Array, labels: Array, features: Features, classes: list[ClassName], settings: Settings, first_tree: int = 1
) -> Policy:
    design = Design(rows[-20_000:], features.categorical)
    fitted = DecisionTreeClassifier(max_leaf_nodes=32, min_samples_leaf=20, random_state=0)
    splits = design.trees([fitted.fit(design.matrix(rows[-20_000:]), labels[-20_000:])])
    shares = np.bincount(splits.descend(rows)[0], minlength=splits.size) / len(rows)
    none = np.zeros(rows.shape[1])
    reference = Reference(first_tree, shares, 0 * shares, len(rows), features.names, none, none)
    learner = Learner.start(rows, labels, features.categorical, classes, settings)
    return Policy(learner, LeafTree(splits, reference))

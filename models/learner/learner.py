"""Learns from the history and from answers, and builds predictors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from leafwatch.models.answers import Answers
from leafwatch.models.learner.costs import mistake_costs
from leafwatch.models.learner.predictor import Predictor
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import Examples
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings

KEPT = 3_000


@dataclass
class Learner:
    rows: Array
    labels: Array
    positions: Array
    weights: Array
    serials: Array
    changes: int = KEPT

    @classmethod
    def start(
        cls,
        rows: Array,
        labels: Array,
        categorical: Array,
        classes: list[ClassName],
        settings: Settings,
    ) -> Self:
        n = min(len(rows), KEPT)
        return cls(rows[-n:], labels[-n:], np.arange(-n, 0.0), np.ones(n), np.full(n, -1))

    @property
    def gain(self) -> float:
        return 1.0

    def observe(self, pool: Examples) -> None:
        pass

    def learn(self, answers: Answers) -> None:
        self.rows = np.concatenate([self.rows, answers.examples.rows])[-KEPT:]
        self.labels = np.r_[self.labels, answers.labels][-KEPT:]
        self.positions = np.r_[self.positions, answers.examples.positions][-KEPT:]
        self.weights = np.r_[self.weights, np.ones(len(answers))][-KEPT:]
        self.serials = np.r_[self.serials, answers.serials][-KEPT:]
        self.changes += len(answers)

    def retract(self, serials: Array) -> None:
        self.weights[np.isin(self.serials, serials)] = 0
        self.changes = KEPT

    def forget(self, before: float, affected: Callable[[Array], Array]) -> None:
        self.weights[(self.positions < before) & affected(self.rows)] *= 0.02
        self.changes = KEPT

    def labelled(self) -> tuple[Array, Array, Array, Array]:
        kept = self.weights > 0
        return self.rows[kept], self.labels[kept], self.positions[kept], self.weights[kept]

    def build(self, classes: list[ClassName], settings: Settings) -> Predictor | None:
        if self.changes < 20:
            return None
        self.changes = 0
        rows, labels, _, weights = self.labelled()
        forest = ExtraTreesClassifier(20, max_features=0.4, min_samples_leaf=2, random_state=0)
        forest.fit(np.nan_to_num(rows, nan=-1e30), labels, weights)
        trees = [tree.tree_ for tree in forest.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        links = np.concatenate(
            [
                np.c_[t.feature, t.children_left + root, t.children_right + root]
                * (t.children_left >= 0)[:, None]
                - (t.children_left < 0)[:, None]
                for t, root in zip(trees, roots, strict=True)
            ]
        ).astype(np.int32)
        shares = np.zeros((len(links), len(classes)), np.float32)
        shares[:, forest.classes_] = np.concatenate([t.value[:, 0] for t in trees])
        cuts = np.concatenate([t.threshold for t in trees]).astype(np.float32)
        counts = np.bincount(labels, minlength=len(classes))
        costs = mistake_costs(settings, classes, counts / counts.sum()).astype(np.float32)
        return Predictor(roots.astype(np.int32), links, cuts, shares, costs)

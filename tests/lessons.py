"""Drives the learner alone, with arrays in place of messages."""

import numpy as np

from leafwatch.models.answers import Answers
from leafwatch.models.learner.context import Context
from leafwatch.models.learner.learner import Learner
from leafwatch.schemas.settings import Settings


def points(count, seed=0, width=4):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


def first_sign(rows):
    return (rows[:, 0] > 0).astype(np.int32)


def everywhere(rows):
    return np.ones(len(rows), bool)


class Classroom:
    """A learner, its newest predictor, and one partition's context."""

    def __init__(self, rows, labels, categorical=(), **settings):
        self.settings = Settings(**settings)
        self.classes = list(range(labels.max() + 1))
        mask = np.isin(np.arange(rows.shape[1]), categorical)
        self.learner = Learner.start(rows, labels, mask, self.classes, self.settings)
        self.context, self.position, self.serial = Context(), 0.0, 0
        self.predictor = None
        self.build()

    def build(self):
        built = self.learner.build(self.classes, self.settings)
        self.predictor = built or self.predictor
        return built

    def see(self, rows):
        """Stream the rows past the predictor, and into the pool."""
        positions = self.position + np.arange(len(rows))
        self.position += len(rows)
        seen = self.predictor.score(rows, self.context).examples(np.arange(len(rows)), positions)
        self.learner.observe(seen)
        return seen

    def tell(self, rows, labels, batch=10, asked=True, audits=False):
        """Stream the rows and answer for each. Returns the answers' serial numbers."""
        first = self.serial
        for start in range(0, len(rows), batch):
            seen, told = self.see(rows[start : start + batch]), labels[start : start + batch]
            serials = self.serial + np.arange(len(told))
            self.serial += len(told)
            self.classes = list(range(max(len(self.classes), told.max() + 1)))
            chances = np.full(len(told), 0.01 if audits else np.nan)
            self.learner.learn(Answers(serials, seen, told, np.full(len(told), asked), chances))
            self.build()
        return np.arange(first, self.serial)

    def score(self, rows):
        return self.predictor.score(rows, Context())

    def accuracy(self, rows, labels):
        return np.mean(self.score(rows).decisions == labels)

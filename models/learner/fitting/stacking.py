"""Weighs and calibrates the experts by what they said before each label came."""

import msgspec
import numpy as np
from scipy.optimize import nnls

from leafwatch.models.learner.context import widen
from leafwatch.models.learner.serving.blend import Blend, evidence
from leafwatch.models.learner.serving.experts import EXPERTS, SHARES
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.examples import stack_padded

REMEMBERED = 800
# After this many later labels, one counts for about a third.
WEIGHT_AGE, CALIBRATION_AGE = 40.0, 100.0
# How many labels' worth of evidence it takes to move each part away from its prior.
WEIGHT_PULL = 2.5
POWER_PULL = np.array([6.0, 12.0, 3.0])
BIAS_PULL = 10.0
# A class's absence from the last few records is never taken as a sign that it is due.
LEAST_POWERS = np.array([0.3, 0.0, -2.0])
# Rows of history are neighbours, and tell less than labels from all over the stream.
HELD_OUT_WORTH = 0.1
PRIOR = np.array([0.25, 0.15, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1], np.float32)

f32 = np.float32


def _plain_blend() -> Blend:
    return Blend(PRIOR / PRIOR.sum(), np.array([1.15, 0, 0], f32), np.zeros(0, f32))


class Stack(msgspec.Struct):
    # What the end of the history suggests, and what it and the latest labels do.
    prior: Blend = msgspec.field(default_factory=_plain_blend)
    blend: Blend = msgspec.field(default_factory=_plain_blend)
    # The latest labels that were asked for, oldest first, with the votes that they met.
    votes: Array = msgspec.field(default_factory=lambda: np.zeros((0, SHARES.stop, 0), f32))
    labels: Array = msgspec.field(default_factory=lambda: np.zeros(0, np.int32))
    serials: Array = msgspec.field(default_factory=lambda: np.zeros(0, np.int64))

    def rehearse(self, votes: Array, labels: Array) -> None:
        """Set the prior from votes on the end of the history, cast by experts that lacked it."""
        worth = np.full(len(labels), HELD_OUT_WORTH)
        for _ in range(4):
            self.blend = _refit(self.blend, self.prior, votes, labels, worth, worth)
        self.prior = self.blend

    def add(self, votes: Array, labels: Array, serials: Array) -> None:
        # A class that no expert knew yet says nothing about which of them is better.
        known = labels < votes.shape[2]
        self.votes = stack_padded([self.votes, votes[known]])[-REMEMBERED:]
        self.labels = np.concatenate([self.labels, labels[known]])[-REMEMBERED:]
        self.serials = np.concatenate([self.serials, serials[known]])[-REMEMBERED:]

    def drop(self, serials: Array) -> None:
        kept = ~np.isin(self.serials, serials)
        self.votes, self.labels = self.votes[kept], self.labels[kept]
        self.serials = self.serials[kept]

    def fit(self, classes: int) -> Blend:
        # A label that every expert got right tells nothing about them, so it ages no others.
        said = self.votes[np.arange(len(self.labels)), : len(EXPERTS), self.labels]
        steps = np.minimum(1, 3 * (1 - said.mean(1)))
        ages = steps.sum() - np.cumsum(steps)
        recent, lasting = (1 + ages / WEIGHT_AGE) ** -1.5, (1 + ages / CALIBRATION_AGE) ** -1.5
        votes = widen(self.votes, classes)
        self.blend = _refit(self.blend, self.prior, votes, self.labels, recent, lasting)
        return self.blend


def _refit(
    start: Blend, prior: Blend, votes: Array, labels: Array, recent: Array, lasting: Array
) -> Blend:
    classes = votes.shape[2]
    start, prior = (Blend(b.weights, b.powers, widen(b.biases, classes)) for b in (start, prior))
    if not len(labels):
        return prior
    votes = np.ascontiguousarray(votes.transpose(1, 2, 0))
    truth = np.equal.outer(np.arange(classes), labels)
    start.weights = _weigh(votes[: len(EXPERTS)], truth, recent, prior.weights)
    terms = evidence(start.mix(votes), votes[SHARES])
    for _ in range(2):
        start.powers = _step_powers(start, prior, terms, truth, lasting)
    said = start.calibrate(terms)
    slope = (said - truth) @ lasting + BIAS_PULL * (start.biases - prior.biases)
    curve = (said * (1 - said)) @ lasting + BIAS_PULL
    start.biases = (start.biases - 0.5 * np.clip(slope / curve, -1, 1)).astype(f32)
    return start


def _weigh(votes: Array, truth: Array, worth: Array, prior: Array) -> Array:
    """The mixture with the least squared error, pulled towards `prior`."""
    errors = ((votes - truth) * np.sqrt(worth).astype(f32)).reshape(len(votes), -1)
    # A heavy penalty on their sum keeps the weights a mixture.
    heavy = 100 * (1 + worth.sum())
    curve = (errors @ errors.T).astype(float) + np.eye(len(votes)) * WEIGHT_PULL + heavy
    weights = _least_positive(curve, WEIGHT_PULL * prior.astype(float) + heavy)
    result: Array = (weights / weights.sum()).astype(f32)
    return result


def _step_powers(blend: Blend, prior: Blend, terms: Array, truth: Array, worth: Array) -> Array:
    """One damped Newton step on the log loss."""
    said = blend.calibrate(terms)
    centred = terms - (terms * said).sum(1, keepdims=True)
    slope = POWER_PULL * (blend.powers - prior.powers) - (centred * truth).sum(1) @ worth
    spread = (centred * np.sqrt(said * worth)).reshape(len(terms), -1)
    curve = spread @ spread.T + np.diag(POWER_PULL)
    aim = _least_positive(curve, curve @ (blend.powers - LEAST_POWERS) - slope) + LEAST_POWERS
    step = aim - blend.powers
    result: Array = (blend.powers + step / max(1.25, 3 * np.abs(step).max())).astype(f32)
    return result


def _least_positive(curve: Array, pull: Array) -> Array:
    """The x >= 0 that minimises x·curve·x / 2 − pull·x."""
    root = np.linalg.cholesky(curve)
    result: Array = nnls(root.T, np.linalg.solve(root, pull))[0]
    return result

"""Trains small networks a few steps at a time, on labels replayed by recency."""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.context import widen
from leafwatch.models.learner.fitting.lessons import Lessons, rarity
from leafwatch.models.learner.serving.exponentials import softmax
from leafwatch.models.learner.serving.networks import Networks
from leafwatch.schemas.arrays import Array

BATCH, RATE = 48, 0.01
# Noise on the inputs, and an average of the weights over steps, both guard against overfitting.
NOISE, AVERAGING = 0.1, 0.08

f32 = np.float32


class Layers(msgspec.Struct):
    """logits = direct · x + second · relu(hidden · x), where x ends with a constant 1."""

    hidden: Array
    direct: Array
    second: Array


class Network(msgspec.Struct):
    """One hidden layer beside a linear term. With no hidden units it is logistic regression."""

    width: int
    units: int
    # How fast labels fade, and how strongly weights are pulled to zero.
    power: float
    decay: float
    # Rows: the weights, their running average, and Adam's two moments.
    state: Array
    steps: int = 0

    @classmethod
    def start(
        cls, width: int, units: int, power: float, decay: float, random: np.random.Generator
    ) -> "Network":
        state = np.zeros((4, (width + 1) * units), f32)
        state[:2] = random.normal(0, (width + 1) ** -0.5, state.shape[1])
        return cls(width, units, power, decay, state)

    def train(
        self, inputs: Array, lessons: Lessons, steps: int, random: np.random.Generator
    ) -> None:
        """Take `steps` of Adam on standardised `inputs`."""
        size = (self.width + 1) * self.units + lessons.classes * (self.width + 1 + self.units)
        self.state = widen(self.state, size)
        fading = lessons.weights(self.power)
        decay = f32(self.decay / np.minimum(fading, lessons.mass).sum())
        boosts = rarity(lessons.labels, fading)
        ladder = np.cumsum(fading * boosts, dtype=float)
        drawn = np.searchsorted(ladder, random.random((steps, BATCH)) * ladder[-1])
        # Rare classes are drawn more often and count for less, which only steadies the gradient.
        counts = (ladder[-1] / fading.sum() / BATCH / boosts).astype(f32)
        noise = f32(NOISE) * random.standard_normal(BATCH * self.width + 512, f32)
        shifts = random.integers(512, size=steps)
        batches = (inputs, lessons.labels, counts, drawn, noise, shifts)
        _descend(self.state, self.width, self.units, decay, self.steps, batches)
        self.steps += steps

    def averaged(self) -> Layers:
        """Classes come last in the state, so that new ones only extend it."""
        row, split = self.state[1], (self.width + 1) * self.units
        by_class = row[split:].reshape(-1, self.width + 1 + self.units)
        hidden = row[:split].reshape(self.units, self.width + 1)
        return Layers(hidden, by_class[:, : self.width + 1], by_class[:, self.width + 1 :])


@compiled
def _descend(
    state: Array, width: int, units: int, decay: f32, taken: int, batches: tuple[Array, ...]
) -> None:
    inputs, labels, counts, drawn, noise, shifts = batches
    split, span = (width + 1) * units, width + 1 + units
    gradient = np.empty(state.shape[1], f32)
    first, first_slope = (
        state[0, :split].reshape(units, width + 1),
        gradient[:split].reshape(units, width + 1),
    )
    last, last_slope = state[0, split:].reshape(-1, span), gradient[split:].reshape(-1, span)
    # What the last layer sees of a batch: the inputs, a constant, and the hidden units.
    seen = np.ones((span, BATCH), f32)
    x, hidden = seen[: width + 1], seen[width + 1 :]
    for step in range(len(drawn)):
        for i in range(BATCH):
            row, jitter = inputs[drawn[step, i]], noise[shifts[step] + i * width :]
            for j in range(width):
                x[j, i] = row[j] + jitter[j]
        np.dot(first, x, hidden)
        for unit in range(units):
            for i in range(BATCH):
                hidden[unit, i] = max(hidden[unit, i], f32(0))
        errors = softmax(np.dot(last, seen), len(last))
        for i in range(BATCH):
            errors[labels[drawn[step, i]], i] -= 1
            for k in range(len(errors)):
                errors[k, i] *= counts[drawn[step, i]]
        np.dot(errors, seen.T, last_slope)
        blame = np.dot(last.T, errors)[width + 1 :]
        for unit in range(units):
            for i in range(BATCH):
                blame[unit, i] *= f32(hidden[unit, i] > 0)
        np.dot(blame, x.T, first_slope)
        _adam(state, gradient, decay, f32(max(0.01, 1 / (taken + step + 1))))


@compiled
def _adam(state: Array, gradient: Array, decay: f32, pace: f32) -> None:
    weights, average, momentum, squares = state[0], state[1], state[2], state[3]
    for j in range(len(gradient)):
        # The offsets keep unused weights from decaying into slow, denormal numbers.
        slope = gradient[j] + decay * (weights[j] - f32(1e-8))
        momentum[j] += f32(0.3) * (slope - momentum[j] + f32(1e-20))
        squares[j] += pace * (slope * slope - squares[j] + f32(1e-20))
        weights[j] -= f32(RATE) * momentum[j] / (np.sqrt(squares[j]) + f32(1e-4))
        average[j] += f32(AVERAGING) * (weights[j] - average[j])


def join_networks(parts: list[Layers], centres: Array, scales: Array) -> Networks:
    """One set of matrices that runs all the `parts` on inputs that are not standardised."""
    blocks = [part.direct for part in parts] + [part.hidden for part in parts]
    first = np.concatenate([widen(block[:, :-1], len(scales)) for block in blocks]) * scales
    biases = np.concatenate([block[:, -1] for block in blocks]) - first @ centres
    ends = np.cumsum([0, *(len(part.hidden) for part in parts)])
    second = np.zeros((len(parts), len(parts[0].second), ends[-1]), f32)
    for index, part in enumerate(parts):
        second[index, :, ends[index] : ends[index + 1]] = part.second
    return Networks(first.astype(f32), biases.astype(f32)[:, None], np.concatenate(second))

"""Trains small networks a few steps at a time, on labels replayed by recency."""

import msgspec
import numpy as np
from scipy.linalg import block_diag

from leafwatch.models.learner.context import widen
from leafwatch.models.learner.fitting.lessons import Lessons, rarity
from leafwatch.models.learner.serving.networks import Networks, softmax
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

    def layers(self, row: Array) -> Layers:
        """Views of a row of the state. Classes come last, so that new ones only extend it."""
        split = (self.width + 1) * self.units
        by_class = row[split:].reshape(-1, self.width + 1 + self.units)
        hidden = row[:split].reshape(self.units, self.width + 1)
        return Layers(hidden, by_class[:, : self.width + 1], by_class[:, self.width + 1 :])

    def train(
        self, inputs: Array, lessons: Lessons, steps: int, random: np.random.Generator
    ) -> None:
        """Take `steps` of Adam on standardised `inputs`."""
        size = (self.width + 1) * self.units + lessons.classes * (self.width + 1 + self.units)
        self.state = widen(self.state, size)
        weights, average, momentum, squares = self.state
        gradient = np.empty_like(weights)
        now, slope = self.layers(weights), self.layers(gradient)
        fading = lessons.weights(self.power)
        decay = f32(self.decay / np.minimum(fading, lessons.mass).sum())
        boosts = rarity(lessons.labels, fading)
        ladder = np.cumsum(fading * boosts, dtype=float)
        drawn = np.searchsorted(ladder, random.random((steps, BATCH)) * ladder[-1])
        # Rare classes are drawn more often and count for less, which only steadies the gradient.
        counts = (ladder[-1] / fading.sum() / BATCH / boosts).astype(f32)
        noise = f32(NOISE) * random.standard_normal(BATCH * self.width + 512, f32)
        x, each = np.ones((BATCH, self.width + 1), f32), np.arange(BATCH)
        for batch, shift in zip(drawn, random.integers(512, size=steps), strict=True):
            jitter = noise[shift : shift + BATCH * self.width].reshape(BATCH, -1)
            np.add(inputs[batch, : self.width], jitter, out=x[:, :-1])
            hidden = np.maximum(now.hidden @ x.T, 0)
            errors = softmax(now.direct @ x.T + now.second @ hidden, 0)
            errors[lessons.labels[batch], each] -= 1
            errors *= counts[batch]
            slope.direct[:], slope.second[:] = errors @ x, errors @ hidden.T
            slope.hidden[:] = (now.second.T @ errors * (hidden > 0)) @ x
            # The offset keeps unused weights from decaying into slow, denormal numbers.
            gradient += decay * (weights - f32(1e-8))
            self.steps += 1
            momentum += f32(0.3) * (gradient - momentum + f32(1e-20))
            squares += f32(max(0.01, 1 / self.steps)) * (gradient * gradient - squares + f32(1e-20))
            weights -= f32(RATE) * momentum / (np.sqrt(squares) + f32(1e-4))
            average += f32(AVERAGING) * (weights - average)

    def averaged(self) -> Layers:
        return self.layers(self.state[1])


def join_networks(parts: list[Layers], centres: Array, scales: Array) -> Networks:
    """One set of matrices that runs all the `parts` on inputs that are not standardised."""
    blocks = [part.direct for part in parts] + [part.hidden for part in parts]
    first = np.concatenate([widen(block[:, :-1], len(scales)) for block in blocks]) * scales
    biases = np.concatenate([block[:, -1] for block in blocks]) - first @ centres
    second = block_diag(*(part.second for part in parts))
    return Networks(first.astype(f32), biases.astype(f32)[:, None], second.astype(f32))

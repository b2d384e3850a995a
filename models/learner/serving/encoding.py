"""Turns rows into the inputs of experts.

Inputs are, in order: squashed numbers, marks of missing numbers, category indicators, category
leanings, and each moving number's distance from its moving average. The last two depend on when
the record came, so they travel with it as its context.
"""

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled
from leafwatch.models.learner.context import Context
from leafwatch.models.learner.serving.categories import Categories
from leafwatch.models.learner.serving.checks import require, require_array, require_indices
from leafwatch.schemas.arrays import Array

# Moving averages span about 50 records, and the deviations from them about 100.
MEAN_RATE = 2 / 51
DEVIATION_RATE = 2 / 101

f32 = np.float32


@compiled
def _squash(rows: Array, columns: Array, centres: Array, scales: Array, inputs: Array) -> None:
    """Nearly asinh, which tames heavy tails. A missing number becomes the centre."""
    for i in range(len(rows)):
        out = inputs[i]
        for j in range(len(columns)):
            out[j] = rows[i, np.uint32(columns[j])]
        for j in range(len(columns)):
            value = (out[j] - centres[j]) * scales[j]
            size = min(abs(value), f32(1e6)) if value == value else f32(0)
            # A float's bits are close to its logarithm, and unlike log() this vectorises.
            bits = f32(size + np.sqrt(size * size + f32(1))).view(np.int32)
            fraction = f32(bits & 0x7FFFFF) * f32(2**-23)
            log2 = f32((bits >> 23) - 127) + fraction * (f32(1.3466) - f32(0.3466) * fraction)
            out[j] = log2 * (f32(-0.6931) if value < 0 else f32(0.6931))


@compiled
def _follow(inputs: Array, levels: Array, seen: int, pace: float) -> None:
    """Move the averages along the first inputs, and write the distances from them in the last."""
    means, deviations = levels[0], levels[1]
    for i in range(len(inputs)):
        start = min(1.0, pace) / (seen + i + 1)
        mean_rate = f32(max(pace * MEAN_RATE, start))
        deviation_rate = f32(max(pace * DEVIATION_RATE, start))
        values, out = inputs[i], inputs[i, inputs.shape[1] - len(means) :]
        for j in range(len(means)):
            # The tiny terms keep a constant feature's averages from becoming denormal, and slow.
            means[j] += mean_rate * (values[j] - means[j] + f32(1e-12))
            gap = values[j] - means[j]
            deviations[j] += deviation_rate * (abs(gap) - deviations[j] + f32(1e-12))
            gap /= f32(1.25) * deviations[j] + f32(0.01)
            out[j] = f32(2) * gap / (f32(1) + np.sqrt(f32(1) + abs(gap)))


class Encoding(msgspec.Struct):
    # The numeric columns. The first `moving` of them have moving averages.
    numbers: Array
    moving: int
    centres: Array
    scales: Array
    # Numeric columns that had gaps in the history.
    gappy: Array
    categories: Categories

    @property
    def context_start(self) -> int:
        return len(self.numbers) + len(self.gappy) + self.categories.slot_count

    @property
    def plain_width(self) -> int:
        """How many inputs do not depend on the records that came just before."""
        return self.context_start + self.categories.leaning_count

    @property
    def width(self) -> int:
        return self.plain_width + self.moving

    def encode(self, rows: Array, context: Context) -> Array:
        """The inputs for the next rows of a stream, whose moving averages follow them."""
        inputs = self._timeless(rows, lean=True)
        _follow(inputs, context.levels, context.records, context.pace)
        return inputs

    def restore(self, rows: Array, context: Array) -> Array:
        """The inputs for rows that were encoded earlier."""
        inputs = self._timeless(rows, lean=False)
        inputs[:, self.context_start :] = context
        return inputs

    def check(self, features: int) -> None:
        require_indices(self.numbers, None, features, "encoding")
        require_indices(self.gappy, None, features, "encoding")
        require(0 <= self.moving <= len(self.numbers), "encoding")
        require_array(self.centres, f32, (len(self.numbers),), "encoding")
        require_array(self.scales, f32, (len(self.numbers),), "encoding")
        self.categories.check(features)
        # A tree's node names its input in 16 bits.
        require(self.width <= 1 << 16, "encoding")

    def _timeless(self, rows: Array, lean: bool) -> Array:
        rows = np.ascontiguousarray(rows)
        inputs = np.zeros((len(rows), self.width), f32)
        _squash(rows, self.numbers, self.centres, self.scales, inputs)
        first_slot = len(self.numbers) + len(self.gappy)
        if len(self.gappy):
            inputs[:, len(self.numbers) : first_slot] = np.isnan(rows[:, self.gappy])
        self.categories.mark(rows, inputs, first_slot, lean)
        return inputs

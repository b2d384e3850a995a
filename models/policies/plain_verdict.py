"""The verdicts of the methods that watch only the error rate."""

import math
from typing import Literal

from leafwatch.models.change.phrases import percent
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Interval, Verdict


def plain_verdict(
    case: Literal["01", "10", "11"], wrong: Array, expected: float, time: float, action: str
) -> Verdict:
    """They take the rise in the error rate for the drift rate."""
    error = float(wrong.mean())
    reach = 1.96 * math.sqrt(error * (1 - error) / len(wrong))
    rate = Interval(*(min(1.0, max(0.0, error - expected + by)) for by in (0, -reach, reach)))
    summary = f"The error rate is {percent(error)}, where {percent(expected)} was expected."
    return Verdict(time, f"change-{time:.0f}", case, None, summary, rate, len(wrong), action)

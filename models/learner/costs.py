"""What each kind of mistake costs."""

import numpy as np

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings


def mistake_costs(settings: Settings, classes: list[ClassName], class_shares: Array) -> Array:
    """The cost of each [true, predicted] pair."""
    costs = 1 - np.eye(len(classes))
    if settings.metric != "accuracy":
        costs /= len(classes) * np.maximum(class_shares, 1e-4)[:, None]
    return costs

"""What each kind of mistake costs."""

import numpy as np

from leafwatch.schemas.arrays import Array
from leafwatch.schemas.message import ClassName, class_text
from leafwatch.schemas.settings import Settings


def mistake_costs(
    settings: Settings, classes: list[ClassName], class_shares: Array, f1: Array | float = 0.7
) -> Array:
    """The cost of each [true, predicted] pair. `f1` is each class's present F1 score."""
    count = len(classes)
    costs = np.ones((count, count))
    # No class is taken to be so rare that a trace of probability would decide for it.
    scarcity = 1 / (count * np.maximum(class_shares, 1e-3 / count))
    if settings.metric == "balanced":
        costs *= scarcity[:, None]
    elif settings.metric == "f1":
        # The slope of the mean F1: a mistake loses one class a hit and gives another a false alarm.
        costs *= ((2 - f1) * scarcity)[:, None] / 2 + f1 * scarcity / 2
    places = {class_text(name): place for place, name in enumerate(classes)}
    for mistake, cost in settings.costs.items():
        true, _, predicted = mistake.partition(">")
        if true in places and predicted in places:
            costs[places[true], places[predicted]] *= cost
    np.fill_diagonal(costs, 0)
    return costs

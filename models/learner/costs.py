"""What each kind of mistake costs."""

import numpy as np

from leafwatch.models.classes import Classes
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import LeafwatchError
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
    for mistake, cost in settings.costs.items():
        if (pair := _pair(mistake, classes)) is not None:
            costs[pair] *= cost
    np.fill_diagonal(costs, 0)
    return costs


def check_costs(settings: Settings, classes: list[ClassName]) -> None:
    """Refuse a cost that would have no effect, since it is most likely misspelled."""
    for mistake in settings.costs:
        pair = _pair(mistake, classes)
        if pair is None or pair[0] == pair[1]:
            raise LeafwatchError(
                f'The cost "{mistake}" names no mistake. Write TRUE>PREDICTED=COST with two '
                f"different classes of the history: {', '.join(map(class_text, classes[:20]))}."
            )


def _pair(mistake: str, classes: list[ClassName]) -> tuple[int, int] | None:
    """The two classes in TRUE>PREDICTED, whose names may themselves hold a ">"."""
    parts, known = mistake.split(">"), Classes(classes)
    for cut in range(1, len(parts)):
        true, predicted = (known.find(">".join(side)) for side in (parts[:cut], parts[cut:]))
        if true is not None and predicted is not None:
            return true, predicted
    return None

"""Which features differ most between the usual records and the recent ones."""

import numpy as np

from leafwatch.models.change import phrases
from leafwatch.models.change.leaf_statistics import effect
from leafwatch.models.change.rules import PREDICTED, value_in_words
from leafwatch.models.features import Features
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Movement
from leafwatch.schemas.message import ClassName

MOST = 5
_RANKS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
Found = tuple[float, Movement]


def movements(
    usual: Array, recent: Array, features: Features, classes: list[ClassName]
) -> list[Movement]:
    """Compare two uniform samples of extended rows. The largest movement comes first."""
    if not len(recent):
        return []
    found = []
    for index, column in enumerate(features.columns):
        before, now = (rows[:, index][~np.isnan(rows[:, index])] for rows in (usual, recent))
        if len(before) and len(now):
            compare = _category if column.kind == "category" else _number
            found.append(compare(before, now, features, index))
    size, code, share, now_share = _commonest_change(usual[:, PREDICTED], recent[:, PREDICTED])
    found.append((size, phrases.class_share(str(classes[int(code)]), share, now_share)))
    # Four standard errors, since the largest of many comparisons is taken.
    least = max(0.1, 4 * np.sqrt(1 / len(usual) + 1 / len(recent)))
    return [each for size, each in sorted(found, key=lambda f: -f[0])[:MOST] if size > least]


def _number(before: Array, now: Array, features: Features, index: int) -> Found:
    name, cuts = features.columns[index].name, np.quantile(before, _RANKS, method="lower")
    shares = [(values[:, None] > cuts).mean(0) for values in (before, now)]
    sizes = np.abs(effect(*shares))
    medians = [float(np.quantile(values, 0.5, method="lower")) for values in (before, now)]
    if sizes[_RANKS.index(0.5)] > 0.7 * sizes.max() and medians[0] != medians[1]:
        old, new = (value_in_words(median, features, index) for median in medians)
        summary = f"the median of {name} went from {old} to {new}"
        return sizes.max(), Movement(name, "median", medians[0], medians[1], summary)
    cut = sizes.argmax()
    text = f"> {value_in_words(cuts[cut], features, index)}"
    return sizes[cut], _share(name, text, text, shares[0][cut], shares[1][cut])


def _category(before: Array, now: Array, features: Features, index: int) -> Found:
    size, code, share, now_share = _commonest_change(before, now)
    if (text := features.category_name(index, code)) is None:
        # The monitor reports new categories, whose text only the classifiers know.
        size, text = 0.0, ""
    return size, _share(features.columns[index].name, f"= {text}", text, share, now_share)


def _commonest_change(before: Array, now: Array) -> tuple[float, float, float, float]:
    """The size of the largest change in a value's share, the value, and its two shares."""
    codes, which = np.unique(np.concatenate([before, now]), return_inverse=True)
    old, new = (
        np.bincount(part, minlength=len(codes)) / len(part)
        for part in np.split(which, [len(before)])
    )
    # Growth wins a tie, as between two classes.
    sizes = np.abs(effect(new, old)) + 1e-9 * (new > old)
    best = sizes.argmax()
    return float(sizes[best]), float(codes[best]), float(old[best]), float(new[best])


def _share(name: str, test: str, value: str, before: float, now: float) -> Movement:
    summary = (
        f"{name} {test} went from {phrases.percent(before)} to {phrases.percent(now)} of records"
    )
    return Movement(name, "share", float(before), float(now), summary, [value])

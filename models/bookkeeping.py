"""Recognises row numbers, ids, timestamps and free text, whose future values no model has seen.

Being sorted or distinct is never enough: a history may be sorted by a feature, and measurements
rarely repeat. Each rule needs a second sign.
"""

import re

import numpy as np

from leafwatch.schemas.arrays import Array

ROW_NUMBER = "a row number or counter"
ID = "an id: its values do not repeat"
TIMESTAMP = "a timestamp"
FREE_TEXT = "free text: sentences that seldom repeat"

_FEWEST = 10
_ID_NAME = re.compile(r"(^| )(id|uuid|guid|key|seq|sequence|serial|no|nr|number)$|^id ")
_ROW_NAME = re.compile(r"(row|line|record)( ?(id|no|num|number))?|index|idx|offset|id|unnamed 0")
_CLOCK_NAME = re.compile(
    r"(^| )(timestamp|ts|datetime|epoch|at|created|updated|(event|unix|log) time)"
    r"( (s|ms|us|ns|utc))?$|^(time|date)$"
)
_TIME_NAME = re.compile(r"(^| )(date|week|year)$|^(t|step|tick|day|time (s|ms)|elapsed.*)$")
_TIME_WORD = re.compile(r"(^| )(time|dt|stamp|seconds|clock)$")
# Seconds since 1970 of the years 2001 and 2100.
_EPOCH = (1e9, 4.1e9)
_YEAR = 365 * 86_400


def judge_numbers(name: str, positions: Array, values: Array) -> str | None:
    """Why a column of numbers, seen at these rows, is no feature. None if it is one."""
    if len(values) < _FEWEST or not np.ptp(values):
        return None
    words = _words(name)
    distinct = len(np.unique(values)) / len(values)
    whole = bool((values == np.round(values)).all())
    ordered = _follows_rows(values)
    if _is_epoch(values) and (ordered or _CLOCK_NAME.search(words) or "time" in words.split()):
        return TIMESTAMP
    if ordered and (_CLOCK_NAME.search(words) or (_TIME_NAME.search(words) and distinct > 0.1)):
        return TIMESTAMP
    # A clock keeps its pace. A sorted measurement slows where its values are common.
    if ordered and _TIME_WORD.search(words) and abs(np.corrcoef(positions, values)[0, 1]) > 0.995:
        return TIMESTAMP
    # The gaps between sorted measurements vary at least as much as their mean.
    steps = np.diff(values) / np.diff(positions)
    if steps.std() < abs(steps.mean()) * (0.6 if len(steps) >= 100 else 1e-6):
        return ROW_NUMBER
    if whole and distinct > 0.9 and _ROW_NAME.fullmatch(words):
        return ROW_NUMBER if ordered else ID
    if whole and distinct > 0.98 and (_ID_NAME.search(words) or _avoids_ties(values)):
        return ID
    return None


def judge_dates(name: str, days: Array) -> str | None:
    """A date is a feature only if it is about the subject, as a birthday is, not about the row."""
    recent = np.ptp(days) < 2 * 365
    return TIMESTAMP if recent or _follows_rows(days) or _CLOCK_NAME.search(_words(name)) else None


def judge_texts(name: str, count: int, distinct: set[str]) -> str | None:
    """Why a column with `count` texts, of which these differ, is no category."""
    if count < 2 * _FEWEST:
        return None
    if len(distinct) > 0.4 * count and np.median([len(text.split()) for text in distinct]) >= 5:
        return FREE_TEXT
    # A few repeats among thousands of rows already show a category with many values.
    least = 0.98 if _ID_NAME.search(_words(name)) else 0.998
    return ID if len(distinct) >= least * count else None


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _follows_rows(values: Array) -> bool:
    """Whether values rise or fall with the rows, allowing for some that arrive out of order."""
    lag = max(1, len(values) // 10)
    changes = values[lag:] - values[:-lag]
    rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
    return min(rises, falls) <= 0.02 * max(rises, falls)


def _is_epoch(values: Array) -> bool:
    for unit in (1, 1e3, 1e6, 1e9):
        low, high = np.quantile(values, [0.01, 0.99]) / unit
        if _EPOCH[0] <= low and high <= _EPOCH[1] and high - low < 10 * _YEAR:
            return True
    return False


def _avoids_ties(values: Array) -> bool:
    """Whether whole numbers repeat far less than any measurement with their range must."""
    ties = len(values) - len(np.unique(values))
    fewest_expected = len(values) ** 2 / (2 * (np.ptp(values) + 1))
    return bool(fewest_expected > 12 * (ties + 1))

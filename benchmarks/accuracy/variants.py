"""leafwatch's backtest, as it ships or with one part switched off."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy.streams import Stream
from leafwatch.backtesting.result import Result
from leafwatch.backtesting.run import run_backtest
from leafwatch.models.learner.choice import Chooser
from leafwatch.models.picks import Pick
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.settings import Settings

WRONG_ANSWERS = 0.1


def _nothing(*arguments: object) -> None:
    return None


def _choose_at_random(chooser: Chooser, count: int, taken: Callable[[str], bool]) -> list[Pick]:
    newest = chooser.held[-1]
    order = np.random.default_rng(newest.start).permutation(np.flatnonzero(newest.uniform))
    free = [int(index) for index in order if not taken(newest.ids[index])]
    return [Pick(newest, index, "random", 0.0, None) for index in free[:count]]


_NO_GUESSES = {"change.spread_labels": lambda *given: (np.zeros(0, int), np.zeros(0, int), 0.0)}
# What each variant replaces in leafwatch.models.learner.
VARIANTS: dict[str, dict[str, Any]] = {
    "leafwatch": {},
    "wrong answers": {},
    "random labels": {"choice.Chooser.choose": _choose_at_random},
    "no unlabelled data": {
        "serving.encoding._follow": _nothing,
        "serving.blend._follow_shares": _nothing,
        **_NO_GUESSES,
    },
    "verdicts ignored": {"learner.Learner.forget": _nothing},
    "no label spreading": _NO_GUESSES,
    "no revision": {"change.revise": lambda inputs, *given: np.full(len(inputs), -1)},
    "no recall": {"change.recognise": _nothing},
}


def backtest(variant: str, stream: Stream, settings: Settings) -> Result:
    rows = stream.read()
    classes = list(dict.fromkeys(label for label in rows.labels if label is not None))

    def answer(row: int, label: ClassName) -> ClassName:
        random = np.random.default_rng([settings.seed, row])
        if variant != "wrong answers" or random.random() >= WRONG_ANSWERS:
            return label
        others = [other for other in classes if other != label]
        return others[random.integers(len(others))]

    with ExitStack() as patches:
        for name, replacement in VARIANTS[variant].items():
            patches.enter_context(patch(f"leafwatch.models.learner.{name}", replacement))
        return run_backtest(
            [rows], settings, history=stream.history, label_delay=stream.delay, labeller=answer
        )

"""Backtesting a live pipeline's past."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from leafwatch.backtesting.result import Result
from leafwatch.backtesting.run import Row, Run
from leafwatch.files import Rows
from leafwatch.loop import Loop
from leafwatch.models.history import read_history
from leafwatch.replaying.comparison import compare
from leafwatch.replaying.feeder import Outgoing
from leafwatch.replaying.recording import Recording
from leafwatch.schemas.settings import Settings


def backtest_recording(
    past: Iterable[Rows],
    recording: Recording,
    settings: Settings,
    rate: float | None,
    progress: Callable[[int], None],
) -> tuple[Result, dict[str, Any]]:
    """Backtest on the labels that production was given, since nobody can answer other queries."""
    history = read_history(past, settings)
    loop = Loop(history, dataclasses.replace(settings, budget=0.0), rate or recording.rate, 0)
    run = Run(loop, 0, lambda row, label: None)

    def rows() -> Iterator[Row]:
        for item in recording.play(loop.first_model):
            if isinstance(item, Outgoing):
                yield item.value or b"", item.label
            else:
                run.given.append(item)

    result = run.play(rows(), history.left_out, progress)
    return result, compare(
        recording, result.classes, result.truth, result.decisions, result.verdicts
    )

"""Backtesting a frame."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from leafwatch.api.published import PublishedModel
from leafwatch.api.tables import Frame, Records, frame_like, one_type, rows_of
from leafwatch.backtesting.result import Result
from leafwatch.backtesting.run import run_backtest
from leafwatch.schemas.drift import DriftEvent, Estimate, Verdict, Window
from leafwatch.schemas.settings.pace import BACKTEST_HISTORY, BACKTEST_RATE
from leafwatch.schemas.settings.sources import load_settings


def backtest(
    records: Records,
    label: str,
    *,
    history: int = BACKTEST_HISTORY,
    label_delay: int = 0,
    rate: float = BACKTEST_RATE,
    **settings: Any,
) -> "Backtest":
    """Run the whole loop over labelled records in their order, as `leafwatch backtest` does.

    Any setting may be given by name, such as `budget=0.02` or `metric="f1"`.
    """
    rows, chosen = rows_of(records, label), load_settings(settings)
    result = run_backtest(rows, chosen, history=history, label_delay=label_delay, rate=rate)
    return Backtest(result, frame_like(records, {}, slice(None)))


@dataclass(frozen=True, repr=False)
class Backtest:
    """A backtest's result. Its frames are pandas ones if the records were, and else polars."""

    _result: Result
    # With no columns: it only gives the kind of frame, and the index.
    _like: Frame

    def __repr__(self) -> str:
        records = len(self._result.truth)
        return f"Backtest(records={records}, labels={self.labels}, accuracy={self.accuracy})"

    @property
    def accuracy(self) -> float | None:
        return self._result.accuracy

    @property
    def labels(self) -> int:
        """How many labels were bought."""
        return len(self._result.queries)

    @property
    def summary(self) -> dict[str, Any]:
        """What `leafwatch backtest --json` prints."""
        return self._result.summary()

    @property
    def model(self) -> PublishedModel:
        """The model that was serving at the end."""
        return PublishedModel(self._result.model)

    @property
    def predictions(self) -> Frame:
        """One row for each record after the history."""
        result = self._result
        names = [*one_type(result.classes), None]
        rows = range(result.first_row, result.first_row + len(result.truth))
        queries = {row: (newest, reason) for row, newest, reason in result.queries}
        asked = [queries.get(row, (None, None)) for row in rows]
        columns: dict[str, list[Any]] = {
            "row": list(rows),
            "prediction": [names[index] for index in result.decisions.tolist()],
            "confidence": result.confidences.tolist(),
            "label": [names[index] for index in result.truth.tolist()],
            "frozen": [names[index] for index in result.frozen.tolist()],
            "queried_at": [newest for newest, _ in asked],
            "reason": [reason for _, reason in asked],
        }
        return frame_like(self._like, columns, slice(rows.start, rows.stop))

    @property
    def classes(self) -> Frame:
        """Records, precision, recall and F1 of each class."""
        scores = self.summary["classes"]
        columns = {name: [each[name] for each in scores] for name in scores[0]}
        return frame_like(self._like, columns | {"class": one_type(columns["class"])})

    @property
    def windows(self) -> Frame:
        return self._events(Window)

    @property
    def estimates(self) -> Frame:
        return self._events(Estimate)

    @property
    def verdicts(self) -> Frame:
        return self._events(Verdict)

    def report(self, path: str | PathLike[str], title: str = "Backtest") -> None:
        """Write the charts and verdicts as one HTML file."""
        from leafwatch.report.page import write_report

        write_report(Path(path), title, [self._result])

    def _events(self, kind: type[DriftEvent]) -> Frame:
        events = [
            {"row": row, **msgspec.to_builtins(event)}
            for row, event in self._result.events
            if isinstance(event, kind)
        ]
        names = ["row", *(name for name in kind.__struct_fields__ if name != "v")]
        return frame_like(self._like, {name: [e.get(name) for e in events] for name in names})

"""What a backtest saw, and the files it is saved in."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from leafwatch.backtesting.scores import accuracy, calibration, per_class
from leafwatch.models.features import Features
from leafwatch.models.model import Model
from leafwatch.schemas.arrays import Array, to_wire
from leafwatch.schemas.cards import Card
from leafwatch.schemas.drift import DriftEvent, Estimate, Verdict, Watched
from leafwatch.schemas.message import ClassName, encode
from leafwatch.schemas.settings import Settings
from leafwatch.spreadsheets import cell


@dataclass
class Result:
    """The arrays have one entry for each row after the history; -1 stands for no class."""

    first_row: int
    rate: float
    settings: Settings
    features: Features
    # Rows of the history that could not be used, by reason.
    left_out: dict[str, int]
    classes: list[ClassName]
    truth: Array
    decisions: Array
    confidences: Array
    # What the first model would have said.
    frozen: Array
    # The row asked about, the newest row at that moment, and why.
    queries: list[tuple[int, int, str]]
    # Labels that came from a recorded pipeline.
    given: int
    # Each of these comes with the newest row at the moment it was emitted.
    events: list[tuple[int, DriftEvent]]
    cards: list[tuple[int, Card]]
    # Rows that could not be classified, and why.
    dead_letters: list[tuple[int, str]]
    # The model that was serving at the end.
    model: Model

    @property
    def accuracy(self) -> float | None:
        return accuracy(self.truth, self.decisions)

    @property
    def verdicts(self) -> list[tuple[int, Verdict]]:
        return [(row, event) for row, event in self.events if isinstance(event, Verdict)]

    @property
    def watched(self) -> Watched | None:
        """The last word on the model that the records carry."""
        estimates = (event for _, event in reversed(self.events) if isinstance(event, Estimate))
        return next((estimate.watched for estimate in estimates if estimate.watched), None)

    def summary(self) -> dict[str, Any]:
        classes = per_class(self.truth, self.decisions, self.classes)
        recalls = [each["recall"] for each in classes if each["records"]]
        return {
            "policy": self.settings.policy,
            "budget": self.settings.budget,
            "records": len(self.truth),
            "labels": len(self.queries) + self.given,
            "accuracy": self.accuracy,
            "frozen_accuracy": accuracy(self.truth, self.frozen),
            "balanced_accuracy": float(np.mean(recalls)) if recalls else None,
            "calibration": calibration(self.truth, self.decisions, self.confidences),
            "classes": classes,
            "models": len(self.cards),
            "verdicts": [_with_row(row, verdict) for row, verdict in self.verdicts],
            "watched": msgspec.to_builtins(self.watched),
            "dead_letters": len(self.dead_letters),
            "unlabelled": int((self.truth < 0).sum()),
            "history_left_out": self.left_out,
            "ignored_columns": self.features.ignored,
        }

    def write_predictions(self, path: Path) -> None:
        names = [*map(cell, self.classes), ""]
        queried_at = {row: newest for row, newest, _ in self.queries}
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(("row", "prediction", "confidence", "queried_at"))
            said = zip(self.decisions.tolist(), self.confidences.tolist(), strict=True)
            writer.writerows(
                (row, names[decision], confidence if decision >= 0 else "", queried_at.get(row))
                for row, (decision, confidence) in enumerate(said, self.first_row)
            )

    def write_events(self, path: Path) -> None:
        path.write_bytes(b"".join(encode(_with_row(*each)) + b"\n" for each in self.events))


def _with_row(row: int, event: DriftEvent) -> dict[str, Any]:
    return {"row": row, **msgspec.to_builtins(event, enc_hook=to_wire)}

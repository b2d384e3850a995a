"""The loop inside the user's own process, with their own source of labels."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from leafwatch.api.published import PublishedModel
from leafwatch.api.tables import Frame, Records, frame_like, one_type, rows_of
from leafwatch.files.spelling import Spelling
from leafwatch.loop import Loop
from leafwatch.models.history import read_history
from leafwatch.models.trainer import Output
from leafwatch.schemas.drift import DriftEvent, Verdict
from leafwatch.schemas.message import ClassName, decode, encode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings.pace import BACKTEST_RATE
from leafwatch.schemas.settings.sources import load_settings

# Given a query and its record, the class, or None to answer later or never.
Labeller = Callable[[Query, dict[str, Any]], ClassName | None]
_KEPT = 10_000


class Pipeline:
    """Classifies records, asks `labeller` about a few, and learns from the answers.

    Its clock advances by a second for every `rate` records. Any setting may be given by name.
    """

    def __init__(
        self,
        history: Records,
        label: str,
        labeller: Labeller,
        *,
        rate: float = BACKTEST_RATE,
        **settings: Any,
    ) -> None:
        chosen = load_settings(settings)
        self._loop = Loop(read_history(rows_of(history, label), chosen), chosen, rate, 0)
        self._spelling = Spelling(self._loop.first_model.features)
        self._labeller = labeller
        self._open_queries: deque[Query] = deque()
        self._answers: list[Label] = []
        # The newest of each, with the oldest first.
        self.events: deque[DriftEvent] = deque(maxlen=_KEPT)
        self.verdicts: deque[Verdict] = deque(maxlen=_KEPT)
        self.dead_letters: deque[DeadLetter] = deque(maxlen=_KEPT)

    @property
    def model(self) -> PublishedModel:
        return PublishedModel(self._loop.classifier.model)

    def classify(self, records: Records) -> Frame:
        """A frame of `row`, `prediction` and `confidence`. A dead letter has no prediction."""
        loop, first = self._loop, self._loop.row
        decisions, confidences = [], []
        for chunk in self._spelling.mend(rows_of(records, None)):
            start = 0
            while start < len(chunk.values):
                values = chunk.values[start : start + loop.round - loop.records % loop.round]
                classified = loop.classify(values)
                decisions += classified.decisions.tolist()
                confidences += classified.confidences.tolist()
                start += len(values)
                if loop.records % loop.round == 0:
                    self._end_round()
        self._note(loop.drain())
        names = [*one_type(loop.trainer.classes), None]
        columns: dict[str, list[Any]] = {
            "row": list(range(first, loop.row)),
            "prediction": [names[index] for index in decisions],
            "confidence": confidences,
        }
        return frame_like(records, columns, slice(None))

    def answer(
        self, record_id: str | int, label: ClassName | None, record: Mapping[str, Any] | None = None
    ) -> None:
        """Answer a query late, correct an answer, or with its `record` label one unasked."""
        # As on the labels topic, which also turns numpy's scalars into Python's.
        message = {"id": record_id, "label": label, "record": record}
        self._answers.append(decode(encode(message), Label))

    def _end_round(self) -> None:
        self._note(self._loop.ask())
        # If the labeller raises, its query is asked again in the next round.
        while self._open_queries:
            query = self._open_queries[0]
            if (label := self._labeller(query, msgspec.json.decode(query.record))) is not None:
                self.answer(query.id, label)
            self._open_queries.popleft()
        answers, self._answers = self._answers, []
        self._note(self._loop.learn(answers))

    def _note(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if isinstance(output, Query):
                self._open_queries.append(output)
            elif isinstance(output, DeadLetter):
                self.dead_letters.append(output)
            elif isinstance(output, DriftEvent):
                self.events.append(output)
                if isinstance(output, Verdict):
                    self.verdicts.append(output)

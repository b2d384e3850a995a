"""Playing a labelled stream through the loop, and answering its queries."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np

from leafwatch.backtesting.result import Result
from leafwatch.files import Rows
from leafwatch.loop import Loop
from leafwatch.models.classes import Classes
from leafwatch.models.history import read_history
from leafwatch.models.learner.context import Context
from leafwatch.models.model import Model
from leafwatch.models.trainer import Output
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import DriftEvent
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.queries import Label, Query
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.pace import BACKTEST_HISTORY, BACKTEST_RATE

Row = tuple[bytes, ClassName | None]
# Given a row's number and its class, what the labeller says. None is no answer.
Labeller = Callable[[int, ClassName], ClassName | None]
_CHUNK = 5_000


def run_backtest(
    chunks: Iterable[Rows],
    settings: Settings,
    *,
    history: int = BACKTEST_HISTORY,
    label_delay: int = 0,
    rate: float = BACKTEST_RATE,
    labeller: Labeller = lambda row, label: label,
    progress: Callable[[int], None] = lambda rows: None,
) -> Result:
    """Train on the first `history` rows, then stream the rest at `rate` records a second."""
    rows = chain.from_iterable(zip(chunk.values, chunk.labels, strict=True) for chunk in chunks)
    past = read_history(_chunked(islice(rows, history), _CHUNK), settings)
    if (following := next(rows, None)) is None:
        raise LeafwatchError(
            f"No rows are left after the history: there are no more than {history:,} in all. "
            "Set a smaller --history, or a larger --limit."
        )
    run = Run(Loop(past, settings, rate, history), label_delay, labeller)
    return run.play(chain([following], rows), past.left_out, progress)


def _chunked(rows: Iterator[Row], size: int) -> Iterator[Rows]:
    while chunk := list(islice(rows, size)):
        yield Rows([value for value, _ in chunk], [label for _, label in chunk])


class Run:
    """Holds the true classes, which reach the loop only as answers that have come due."""

    def __init__(self, loop: Loop, delay: int, labeller: Labeller) -> None:
        self.loop = loop
        # Queries and labels from elsewhere, which the trainer gets when this round ends.
        self.given: list[Query | Label] = []
        self._given = 0
        self._delay, self._labeller = delay, labeller
        self._first_row = loop.row
        self._truth: list[ClassName | None] = []
        self._spellings: dict[tuple[type, ClassName | None], ClassName | None] = {}
        self._due: deque[tuple[int, int, str]] = deque()
        self._frozen_context = Context()
        self._unfrozen: list[tuple[Array, Array]] = []
        self._parts: dict[str, list[Array]] = {"decisions": [], "confidences": [], "frozen": []}
        self._queries: list[tuple[int, int, str]] = []
        self._events: list[tuple[int, DriftEvent]] = []
        self._cards = [(loop.row - 1, loop.first_model.card)]
        self._dead_letters: list[tuple[int, str]] = []

    def play(
        self, rows: Iterator[Row], left_out: dict[str, int], progress: Callable[[int], None]
    ) -> Result:
        for step in _chunked(rows, self.loop.round):
            self._play_round(step)
            progress(self.loop.row)
        return self._finish(left_out)

    def _play_round(self, step: Rows) -> None:
        # One object for each spelling, however long the file is.
        self._truth += [self._spellings.setdefault((type(c), c), c) for c in step.labels]
        classified = self.loop.classify(step.values)
        self._parts["decisions"].append(classified.decisions)
        self._parts["confidences"].append(classified.confidences)
        self._unfrozen.append((classified.rows, classified.decisions >= 0))
        if len(self._unfrozen) * self.loop.round >= _CHUNK:
            self._score_frozen()
        if len(step.values) == self.loop.round:
            self._note(self.loop.ask())
            given, self.given = self.given, []
            self._given += sum(isinstance(each, Label) for each in given)
            self._note(self.loop.learn([*given, *self._answers()]))

    def _finish(self, left_out: dict[str, int]) -> Result:
        self._score_frozen()
        # Let the last window close. No answer could be used any more, so queries do not count.
        settings = self.loop.settings
        for halves in range(5):
            later = settings.window_seconds + halves * settings.idle_seconds / 2
            self._note(out for out in self.loop.ask(later) if not isinstance(out, Query))
        classes = Classes(list(self.loop.trainer.classes))
        indices = {key: -1 if c is None else classes.add(c) for key, c in self._spellings.items()}
        return Result(
            first_row=self._first_row,
            rate=self.loop.rate,
            settings=self.loop.settings,
            features=self.loop.first_model.features,
            left_out=left_out,
            classes=classes.names,
            truth=np.array([indices[type(c), c] for c in self._truth], np.int32),
            decisions=np.concatenate(self._parts["decisions"]),
            confidences=np.concatenate(self._parts["confidences"]),
            frozen=np.concatenate(self._parts["frozen"]),
            queries=self._queries,
            given=self._given,
            events=self._events,
            cards=self._cards,
            dead_letters=self._dead_letters,
            model=self.loop.classifier.model,
        )

    def _answers(self) -> Iterator[Label]:
        while self._due and self._due[0][0] < self.loop.row:
            _, row, record_id = self._due.popleft()
            truth = self._truth[row - self._first_row]
            if truth is not None and (answer := self._labeller(row, truth)) is not None:
                yield Label(record_id, answer)

    def _note(self, outputs: Iterable[Output]) -> None:
        newest = self.loop.row - 1
        for output in outputs:
            if isinstance(output, Query):
                row = self.loop.row_of(output.origin)
                self._queries.append((row, newest, output.reason))
                self._due.append((newest + self._delay, row, output.id))
            elif isinstance(output, DriftEvent):
                self._events.append((newest, output))
            elif isinstance(output, Model):
                self._cards.append((newest, output.card))
            elif isinstance(output, DeadLetter) and output.origin is not None:
                self._dead_letters.append((self.loop.row_of(output.origin), output.reason))

    def _score_frozen(self) -> None:
        """What the first model would have said, had it never been replaced."""
        if self._unfrozen:
            rows, kept = (np.concatenate(column) for column in zip(*self._unfrozen, strict=True))
            frozen = np.full(len(rows), -1, np.int32)
            predictor = self.loop.first_model.predictor
            frozen[kept] = predictor.score(rows[kept], self._frozen_context).decisions
            self._parts["frozen"].append(frozen)
            self._unfrozen = []

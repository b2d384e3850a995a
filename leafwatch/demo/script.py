"""The demo's stream: the paper's cases, one after another."""

from dataclasses import dataclass, replace

import numpy as np

from leafwatch.files import Rows
from leafwatch.models.history import History, read_history
from leafwatch.models.learner.context import Context
from leafwatch.models.model import Model
from leafwatch.models.records import RecordReader
from leafwatch.scenarios import Stage, Truth, generate
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.settings import Settings

HISTORY = 10_000
BUDGET = 0.02
_RATES = (200, 4_000)

MEANINGS = {
    "00": "nothing changes",
    "10": "the concept changes, the traffic does not",
    "01": "the traffic changes, the concept does not",
    "11+": "both change, and traffic moves towards the new concept",
}
_STAGES = (
    Stage("00", 13_000),
    Stage("10", 29_000, drift_rate=0.2),
    Stage("01", 29_000),
    Stage("11+", 29_000, drift_rate=0.15, category=1),
)
RECORDS = sum(stage.records for stage in _STAGES)


@dataclass
class Script:
    history: History
    rows: Rows
    # The stages after the history, with rows counted from its end.
    stages: list[tuple[range, Truth]]
    rate: float

    def stage_at(self, record: int) -> Truth:
        return next((truth for rows, truth in self.stages if record in rows), self.stages[-1][1])

    def right_if_frozen(self, model: Model) -> Array:
        """For each record, whether `model` would have been right had it never been replaced."""
        rows = RecordReader(model.features, Settings()).read(self.rows.values).rows
        decisions = model.predictor.score(rows, Context()).decisions
        right: Array = np.array(model.classes)[decisions] == np.array(self.rows.labels)
        return right


def write_script(seconds: float, seed: int) -> Script:
    rate = float(np.clip(RECORDS / seconds, *_RATES))
    stages = [
        replace(stage, records=max(1, round(stage.records * rate * seconds / RECORDS)))
        for stage in _STAGES
    ]
    stream = generate("payments", [Stage("00", HISTORY), *stages], seed)
    past = Rows(stream.values(0, HISTORY), [*stream.labels[:HISTORY]])
    return Script(
        read_history([past], Settings()),
        Rows(stream.values(HISTORY), [*stream.labels[HISTORY:]]),
        [(range(t.start - HISTORY, t.end - HISTORY), t) for t in stream.truths[1:]],
        rate,
    )

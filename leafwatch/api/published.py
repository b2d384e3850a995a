"""A published model, used as a scikit-learn classifier is."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from leafwatch.api.tables import Records, one_type, rows_of
from leafwatch.files.spelling import Spelling
from leafwatch.models.learner.context import Context
from leafwatch.models.model import Model
from leafwatch.models.records import RecordReader
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import load_settings


class PublishedModel:
    """Records are taken as a stream in order, since the model uses their moving averages.

    Each call starts that stream afresh, unless it is told to `resume` the call before.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._reader = RecordReader(model.features, model.standing.under(Settings()))
        self._spelling = Spelling(model.features)
        self._context = Context()
        self.version = model.version
        self.classes_ = np.array(one_type(model.classes))
        self.feature_names_in_ = np.array(model.features.names)

    def __repr__(self) -> str:
        return f"PublishedModel(version={self.version}, classes={self.classes_.tolist()})"

    def __reduce__(self) -> tuple[Any, ...]:
        """So that joblib and multiprocessing can send it to their workers."""
        return _from_bytes, (self._model.to_bytes(), self._context)

    def predict(self, records: Records, *, resume: bool = False) -> Array:
        """Each record's class, chosen under the pipeline's metric or costs."""
        names: Array = self.classes_[self._score(records, resume)[0]]
        return names

    def predict_proba(self, records: Records, *, resume: bool = False) -> Array:
        """A row for each record, and a column for each of `classes_`."""
        return self._score(records, resume)[1]

    def _score(self, records: Records, resume: bool) -> tuple[Array, Array]:
        self._context = self._context if resume else Context()
        decisions, probabilities = [np.empty(0, int)], [np.empty((0, len(self.classes_)))]
        for chunk in self._spelling.mend(rows_of(records, None)):
            decoded = self._reader.read([*chunk.values])
            if decoded.rejects:
                index, reason = decoded.rejects[0]
                row = sum(map(len, decisions)) + index
                raise LeafwatchError(f"Cannot classify record {row}: {reason}.")
            scores = self._model.predictor.score(decoded.rows, self._context)
            decisions.append(scores.decisions)
            probabilities.append(scores.probabilities)
        return np.concatenate(decisions), np.concatenate(probabilities)


def _from_bytes(data: bytes, context: Context) -> PublishedModel:
    published = PublishedModel(Model.from_bytes(data))
    published._context = context
    return published


def load_model(
    file: str | PathLike[str] | None = None, *, version: int | None = None, **settings: Any
) -> PublishedModel:
    """Load an exported `file`, or from Kafka the serving model or a retained `version`.

    Settings such as `bootstrap` and `pipeline` are given by name, or found as commands find them.
    """
    if file is not None:
        if version is not None or "pipeline" in settings:
            raise LeafwatchError("A file holds one model. Pass it, or else a pipeline and version.")
        if not Path(file).exists():
            raise LeafwatchError(
                f"There is no file {file}. Name an exported one, or load from Kafka with pipeline=."
            )
        from leafwatch.control.model_files import read_model

        return PublishedModel(read_model(Path(file)))
    from leafwatch.agents.kafka.cluster import require_topics
    from leafwatch.agents.kafka.log import Log
    from leafwatch.agents.model_store import ModelStore

    chosen = load_settings(settings)
    require_topics(chosen, ["models"])
    with Log(chosen) as log:
        return PublishedModel(ModelStore(log).load(version))

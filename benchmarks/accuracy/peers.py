"""Other learners, given random labels under the same budget and delay."""

import json
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from river.forest import ARFClassifier
from sklearn.ensemble import RandomForestClassifier

from benchmarks.accuracy.streams import Stream
from leafwatch.schemas.arrays import Array

# The refitted forest looks for new labels this often, in rows, and wants this many.
REFIT_ROWS, REFIT_LABELS = 400, 8


def _table(stream: Stream) -> tuple[Array, Array]:
    rows = stream.read()
    frame = pd.DataFrame(map(json.loads, rows.values))
    for name in frame:
        try:
            frame[name] = pd.to_numeric(frame[name])
        except ValueError:
            frame[name] = pd.factorize(frame[name])[0]
    frame = frame.fillna(frame[: stream.history].median()).fillna(0)
    return frame.to_numpy(np.float32), np.array(rows.labels)


def _asked(stream: Stream, rows: int, budget: float, seed: int) -> Array:
    draws = np.random.default_rng(seed).random(rows - stream.history)
    return stream.history + np.flatnonzero(draws < budget)


def frozen_forest(stream: Stream, budget: float, seed: int) -> Array:
    inputs, labels = _table(stream)
    forest = RandomForestClassifier(random_state=seed)
    forest.fit(inputs[: stream.history], labels[: stream.history])
    return np.asarray(forest.predict(inputs[stream.history :]))


def refitted_forest(stream: Stream, budget: float, seed: int, window: int) -> Array:
    inputs, labels = _table(stream)
    asked, fitted, said = _asked(stream, len(labels), budget, seed), 0, []
    forest = RandomForestClassifier(50, random_state=seed)
    for now in range(stream.history, len(labels), REFIT_ROWS):
        known = np.r_[: stream.history, asked[asked + stream.delay < now]]
        if len(known) >= fitted + REFIT_LABELS:
            fitted = len(known)
            forest.fit(inputs[known[-window:]], labels[known[-window:]])
        said.append(forest.predict(inputs[now : now + REFIT_ROWS]))
    return np.concatenate(said)


def adaptive_forest(stream: Stream, budget: float, seed: int) -> Array:
    inputs, labels = _table(stream)
    asked = set(_asked(stream, len(labels), budget, seed).tolist())
    forest, said = ARFClassifier(seed=seed), []

    def record(row: int) -> dict[int, float]:
        return dict(enumerate(inputs[row].tolist()))

    for row in range(stream.history):
        forest.learn_one(record(row), labels[row].item())
    for row in range(stream.history, len(labels)):
        said.append(forest.predict_one(record(row)))
        if (answered := row - stream.delay) in asked:
            forest.learn_one(record(answered), labels[answered].item())
    return np.array(said)


PEERS: dict[str, Callable[[Stream, float, int], Array]] = {
    "frozen forest": frozen_forest,
    "forest, last 200": partial(refitted_forest, window=200),
    "forest, last 2,000": partial(refitted_forest, window=2_000),
    "River ARF": adaptive_forest,
}

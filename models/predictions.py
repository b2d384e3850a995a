"""Naming a batch's records, and writing their predictions as JSON."""

import functools
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from leafwatch.models.compiling import compiled, inlined
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.message import ClassName, class_text, encode
from leafwatch.schemas.predictions import Prediction

DECIMALS = 4
_encode_lines = msgspec.json.Encoder().encode_lines
# Marks a blank in a form. JSON itself never holds this byte.
_BLANK = b"\0"
_MOST_DIGITS = 19


@dataclass
class Names:
    """What the records of one partition are called."""

    # "topic:partition:"
    prefix: str
    offsets: Array
    # For each record its id, or None if its origin serves. None if that holds for them all.
    given: list[str | None] | None

    def origins(self, chosen: Array | slice = slice(None)) -> list[str]:
        prefix = self.prefix
        return [f"{prefix}{offset}" for offset in self.offsets[chosen].tolist()]

    def ids(self, chosen: Array) -> list[str]:
        origins = self.origins(chosen)
        if self.given is None:
            return origins
        return [self.given[i] or origin for i, origin in zip(chosen.tolist(), origins, strict=True)]


class PredictionWriter:
    """Writes the predictions of one model."""

    def __init__(self, classes: list[ClassName], version: int) -> None:
        self._classes, self._version = classes, version
        blank: Any = msgspec.Raw(_BLANK)
        form = encode(Prediction(blank, blank, blank, version))
        self._start, before, after, end = form.split(_BLANK)
        self._middles = _table([b'"' + before + encode(name) + after for name in classes])
        self._end = np.frombuffer(end, np.uint8)

    def write(
        self, names: Names, decisions: Array, confidences: Array, probabilities: Array | None
    ) -> list[bytes]:
        if names.given is None and probabilities is None:
            return self._fill_in(names, decisions, confidences)
        origins = names.origins()
        pairs = zip(names.given or (), origins, strict=False)
        columns: list[Any] = [
            [given or origin for given, origin in pairs] or origins,
            map(self._classes.__getitem__, decisions.tolist()),
            confidences.tolist(),
            repeat(self._version),
            origins if names.given else repeat(msgspec.UNSET),
        ]
        if probabilities is not None:
            keys = list(map(class_text, self._classes))
            shares = probabilities.astype(np.float64).round(DECIMALS).tolist()
            columns.append(dict(zip(keys, row, strict=True)) for row in shares)
        return _encode_lines(list(map(Prediction, *columns))).split(b"\n")[:-1]

    def _fill_in(self, names: Names, decisions: Array, confidences: Array) -> list[bytes]:
        """The same bytes from a form, which is five times as fast as an object for each record."""
        start = np.frombuffer(self._start + encode(names.prefix)[:-1], np.uint8)
        steps = np.rint(np.fmin(confidences, 1) * 10**DECIMALS).astype(np.int64)
        middles, numbers = self._middles, _confidence_table()
        width = len(start) + _MOST_DIGITS + middles.shape[1] + numbers.shape[1] + len(self._end)
        lines = np.zeros((len(steps), width), np.uint8)
        _fill(lines, start, names.offsets, middles, decisions, numbers, steps, self._end)
        written: list[bytes] = lines.view(f"S{width}").ravel().tolist()
        return written


def _table(texts: list[bytes]) -> Array:
    """A line of bytes for each text, padded with zeros."""
    return np.array(texts).view(np.uint8).reshape(len(texts), -1)


@functools.cache
def _confidence_table() -> Array:
    return _table([encode(step / 10**DECIMALS) for step in range(10**DECIMALS + 1)])


@inlined
def _append(line: Array, at: int, text: Array) -> int:
    """Copy `text`, and return where it ends without its padding."""
    length = 0
    for index in range(len(text)):
        line[np.uint64(at + index)] = text[index]
        length += text[index] != 0
    return at + length


@compiled
def _fill(
    lines: Array,
    start: Array,
    offsets: Array,
    middles: Array,
    decisions: Array,
    numbers: Array,
    steps: Array,
    end: Array,
) -> None:
    for row in range(len(lines)):
        line, rest = lines[row], np.uint64(offsets[row])
        at = first = _append(line, 0, start)
        while at == first or rest:
            line[at], rest = 48 + rest % np.uint64(10), rest // np.uint64(10)
            at += 1
        for swap in range((at - first) // 2):
            line[first + swap], line[at - 1 - swap] = line[at - 1 - swap], line[first + swap]
        at = _append(line, at, middles[decisions[row]])
        _append(line, _append(line, at, numbers[steps[row]]), end)
